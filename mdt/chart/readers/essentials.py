"""Finds what a record says of allergies and current medicines, so that no digest can lose it."""

import re
from collections.abc import Iterator

_MEDICINES = r"medications?|medicines?|meds|drugs?|prescriptions?|rx|dhx?"
_TOPIC = (
    rf"(?:{_MEDICINES}|allerg(?:y|ies|ens?)|intolerances?|sensitivities|ADRs?"
    r"|adverse (?:drug )?reactions?|current (?:treatment|therapy))"
)
_QUALIFIER = (
    r"current|home|regular|active|outpatient|inpatient|discharge|admission|usual|repeat|other|new"
    r"|scheduled|prn|known|drug|food|present|list|history|chart|name|status|on|at|and|of|to|prior"
    r"|taking|reactions?"
)
_TITLE = (
    rf"(?:(?:{_QUALIFIER})[ /&-]+){{0,3}}{_TOPIC}(?:[ /&]+(?:{_QUALIFIER}|{_TOPIC})){{0,4}}"
    r"(?: ?\([^()\n]{0,60}\))?"
)
_ENDED = r"(?:stopped|discontinued|previous|past|former|ceased)"

_HEADING = re.compile(rf"(?i)[\W\d]{{0,8}}{_TITLE}[\s*_]*(?:[:|\t]|[-–—] |$)(?P<rest>.*)")
_ENDED_HEADING = re.compile(
    rf"(?i)\W*(?:{_ENDED}(?: (?:{_MEDICINES})| or not taken)?|(?:{_MEDICINES}) {_ENDED})\W*$"
)
_OTHER_SECTION = re.compile(
    r"(?i)#|\W*(?:(?:past|social|family|medical|surgical|physical) )*"
    r"(?:history|exam(?:ination)?|review of systems|vital(?:s| signs)|results|investigations"
    r"|assessment|impression|plan)(?: and plan)?\W*(?::|$)"
)
_SUBHEADING = re.compile(r"(?i)\W*(?:scheduled|regular|prn|as (?:needed|required)|continuous)\b")
_LEAD_IN = re.compile(r"(?i)\b(?:allergic|takes|taking|is on|medications|medicines)\b[^.]{0,60}:$")
_FIELD = re.compile(r"[*_]*\w[\w /&]{0,40}[*_]*:")
_LABEL = re.compile(rf"(?i)\b(?P<ended>{_ENDED} )?{_TITLE}[*_]*:")
_ITEM = re.compile(r"[-•·–|]|\* |\d+[.)] ")

_ALLERGY = re.compile(
    r"(?i)allerg(?:y|ies|ic|ens?)\b|\bNK[DF]?A\b|anaphyla|angio-?o?edema|hypersensitiv|\bintoleran"
    r"|adverse (?:drug )?reaction|\bADRs?\b|\breact(?:ion|ed|s)\s+to\b|stevens.johnson"
    r"|\b(?:rash|hives|urticaria)\s+(?:with|to|after|from)\b|\b(?:not|n't|cannot) tolerate\b"
)
_TAKEN = re.compile(
    r"(?i)\b(?:takes|taking|(?:is|are|remains?|currently|still|been|now|continues?|maintained"
    r"|established)\s+on)\s+(?!(?:the|an?|his|her|their|room|day|hold|part|care|place|time)\b)\w"
    rf"|\b(?:{_MEDICINES})\s+(?:includes?|are|consists?)\b(?! current)"
    r"|\b(?:anticoagulated|immunosuppressed)\b"
    r"|\b(?:on|continue|uses)\s+(?:insulin|aspirin|digoxin|lithium|methotrexate|[a-z]{2,20}(?:arin"
    r"|aban|gatran|grel|olol|pril|sartan|statin|pine|formin|flozin|semide|azole|[sldr]one|mab|nib"
    r"|cillin|mycin|oxine))\b"
)
# An amount of a drug, and not a concentration in the blood.
_DOSE = re.compile(
    r"(?i)\d ?(?:mg|mcg|[µμu]g|micrograms?|milligrams?|g|units?|iu|puffs?)\b(?! ?/ ?[dm]?l\b)"
)
_RESULT = re.compile(r"(?i)\d ?(?:[mµμunp]?(?:mol|g|eq|i?u)/d?l|mm ?Hg|bpm|°C|x ?10\^?\d+/l)\b")
_IN_USE = re.compile(
    r"(?i)\b(?:daily|nightly|weekly|(?:a|per) day|od|bd|bid|tds|tid|qds|qid|qhs|nocte|mane|prn"
    r"|q\d+h|every|on|continues?|using|uses|start(?:ed)?|commenced|increased?|reduced?)\b"
)

# A line that a PDF or an editor wrapped is read with its continuation.
_LINE = re.compile(
    r"(?:(?:[^\r\n]{50,}+(?<![.!?:])|[^\r\n]*+(?:(?<= to)|(?<= on)|(?<= and)|(?<=,)))\r?\n"
    r"(?=\w)(?![^\n]{0,40}[:|]|\d+[.)] )){0,12}+[^\n]*\n?"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.)(?<!\b[DM][rs]\.)\s+")
# Where text runs on with no full stop, this much on each side of the telling words is kept.
_REACH = 200
# A list of bare names, with no bullets or doses, is taken to end after this many lines.
_BARE_LINES = 30


def essentials(text: str) -> list[str]:
    """Exact passages, in the record's order. Of a repeat the last is kept, as the most recent."""
    latest: dict[str, str] = {}
    for passage in _passages(_LINE.findall(text)):
        key = " ".join(re.findall(r"\w+", passage.casefold()))
        latest.pop(key, None)
        latest[key] = passage.strip()
    return list(latest.values())


def is_about_allergy(passage: str) -> bool:
    return bool(_ALLERGY.search(passage) or re.match(r"(?i)\W*sensitivities", passage))


def _passages(lines: list[str]) -> Iterator[str]:
    at = 0
    while at < len(lines):
        line, end = lines[at].strip(), at + 1
        heading = _HEADING.match(line)
        if heading and not _is_prose(line):
            end = _section_end(lines, at, answered=bool(heading["rest"].strip("*_ ")))
            yield "".join(lines[at:end])
        elif _ENDED_HEADING.match(line):
            # Without its heading, a line from here would pass for a current medicine.
            end = _section_end(lines, at, answered=False)
            yield from filter(_ALLERGY.search, lines[at:end])
        elif _LEAD_IN.search(line, len(line) - 80):
            end = _section_end(lines, at, answered=False)
            *before, lead_in = _SENTENCE_END.split(lines[at].rstrip())
            yield from (passage for sentence in before for passage in _statements(sentence))
            yield lines[at][lines[at].rfind(lead_in) :] + "".join(lines[at + 1 : end])
        else:
            yield from _statements(line)
        at = end


def _is_prose(line: str) -> bool:
    """A whole note run into one line, as opposed to one field of it."""
    return len(line) > 2 * _REACH and bool(re.search(r"\. \w[\w ]{0,40}:", line))


def _section_end(lines: list[str], heading: int, answered: bool) -> int:
    """Where the list under a heading ends. `answered` says that it began on the heading's line."""
    end, bare, bulleted = heading + 1, 0, False
    for at in range(heading + 1, len(lines)):
        if not (line := lines[at].strip()):
            continue
        first = not answered and end == heading + 1
        if _starts_section(line) and not (first and "|" in line):
            break
        if _RESULT.search(line) and not (_DOSE.search(line) or _ALLERGY.search(line) or first):
            break
        dosed = _DOSE.search(line) and len(line) < _REACH
        if not (first or dosed or _ITEM.match(line) or _SUBHEADING.match(line)):
            bare += 1
            titled = line.rstrip("*_").endswith(":") or (answered and _FIELD.match(line))
            just_a_name = len(line.split()) <= 3 and not line.isupper() and not answered
            if titled or bare > _BARE_LINES or (at > end and (bulleted or not just_a_name)):
                break
            if bulleted and line.endswith("."):
                continue  # A remark, which is kept only if the list goes on after it.
        end, bulleted = at + 1, bulleted or bool(_ITEM.match(line))
    return end


def _starts_section(line: str) -> bool:
    return any(kind.match(line) for kind in (_HEADING, _ENDED_HEADING, _OTHER_SECTION))


def _statements(line: str) -> Iterator[str]:
    """Sentences of running text, such as "She takes …" or "… meds: …" and the doses after it."""
    listing = False
    for sentence in _SENTENCE_END.split(line):
        label = _LABEL.search(sentence)
        if label:
            listing = not label["ended"] or bool(_ALLERGY.search(sentence, label.start()))
            yield from _around_cues(sentence[: label.start()])
            sentence = sentence[label.start() :]
        elif not (listing := listing and bool(_DOSE.search(sentence))):
            yield from _around_cues(sentence)
        if listing:
            yield sentence


def _around_cues(sentence: str) -> Iterator[str]:
    cues = [*_ALLERGY.finditer(sentence), *_TAKEN.finditer(sentence)]
    for dose in _DOSE.finditer(sentence):
        if _IN_USE.search(sentence, max(dose.start() - 40, 0), dose.end() + 40):
            cues.append(dose)
    spans: list[list[int]] = []
    for cue in sorted(cues, key=re.Match.start):
        start, end = max(cue.start() - _REACH, 0), cue.end() + _REACH
        # Whole words only: half of "125 mg" is another dose.
        start = sentence.rfind(" ", max(start - 40, 0), start) + 1 or (start if start > 40 else 0)
        end = max(sentence.find(" ", end, end + 40), 0) or end + 40
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return (sentence[start:end] for start, end in spans)
