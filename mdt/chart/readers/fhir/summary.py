"""Set a chart out under headings, and say what was left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from mdt.case.values import Problem
from mdt.chart.readers.fhir.bundle import Bundle
from mdt.chart.readers.fhir.entries import Entry, Heading, entry, statuses
from mdt.chart.readers.fhir.values import Json, joined


def fhir_lines(roots: list[Json]) -> Iterator[str]:
    bundle = Bundle(roots)
    # A Medication is read through the request or statement that refers to it.
    referred_to = {
        id(bundle.follow(resource, resource["medicationReference"]))
        for resource in bundle.resources
        if "medicationReference" in resource
    }
    sections: dict[Heading, list[Entry]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    for resource in bundle.resources:
        if "entered-in-error" in statuses(resource) or id(resource) in referred_to:
            continue
        if not (found := entry(resource, bundle)):
            left_out[re.sub(r"(?<=[a-z])(?=[A-Z])", " ", resource["resourceType"]).lower()] += 1
        elif found.text:
            sections[found.heading].append(found)
        if "presentedForm" in resource:
            left_out["attached report"] += 1
    if not sections:
        raise Problem(
            "It is FHIR, but holds no problems, medicines, allergies or results. "
            "Export the patient's summary, or paste the text."
        )
    for heading in filter(sections.get, Heading):
        yield f"\n{heading}:"
        yield from _by_date(dict.fromkeys(sections[heading]))
    if left_out:
        yield "\nNot read: " + joined(*(f"{n} {kind}" for kind, n in sorted(left_out.items())))
    if bundle.has_more_pages:
        yield "\nThis is one page of a longer export. The other pages were not attached."


def _by_date(entries: Iterable[Entry]) -> Iterator[str]:
    shown = None
    for item in sorted(entries, key=lambda item: item.when or "", reverse=True):
        if item.when != shown:
            yield f"{item.when or 'Undated'}:"
            shown = item.when
        yield f"- {item.text}"
