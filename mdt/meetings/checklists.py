"""A site's checklists, and how a case stands on one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from mdt.case.events import ChecklistItem, ModelCalled
from mdt.case.outputs import Readiness
from mdt.case.quotes import find_quote
from mdt.case.state import Case, Listing
from mdt.case.topics import Topic
from mdt.case.values import Problem, Value
from mdt.toml_files import read_toml

FILE = "checklists.toml"
MAX_ITEMS = 20
MAX_CHECKLISTS = 50


class _Written(Value):
    model_config = ConfigDict(extra="forbid")

    source: str = ""
    extends: str | None = None
    items: tuple[ChecklistItem, ...] = ()


def checklists(site: Path | None) -> dict[str, tuple[ChecklistItem, ...]]:
    """The bundled checklists and the site's own, by name. Raises Problem for a bad file."""
    own = site / FILE if site and (site / FILE).exists() else None
    tables = read_toml(Path(__file__).with_name(FILE)) | (read_toml(own) if own else {})
    try:
        written = TypeAdapter(dict[str, _Written]).validate_python(tables)
    except ValidationError as error:
        first = error.errors()[0]
        raise Problem(f"{own}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    if len(written) > MAX_CHECKLISTS:
        raise Problem(f"{own}: a site can have {MAX_CHECKLISTS} checklists.")
    found: dict[str, tuple[ChecklistItem, ...]] = {}
    for name, checklist in written.items():
        if checklist.extends and checklist.extends not in found:
            raise Problem(f"{own}: {name} extends {checklist.extends}, which is not above it.")
        items = (*found.get(checklist.extends or "", ()), *checklist.items)
        found[name] = tuple({item.name.casefold(): item for item in items}.values())
        if len(found[name]) > MAX_ITEMS:
            raise Problem(f"{own}: {name} has over {MAX_ITEMS} items.")
    return found


@dataclass(frozen=True)
class Checked:
    """One item of a checklist. Unless it is missing, it has a quotation and that one's source."""

    name: str
    status: Literal["met", "pending", "missing"]
    quote: str = ""
    source: str = ""


def _checks(case: Case, listing: Listing) -> list[ModelCalled]:
    """The calls that were made for this listing, newest first."""
    calls = case.calls_on(Topic("checklist", str(listing.position)))
    return sorted(calls, key=lambda call: call.revision)[::-1]


def last_check(case: Case, listing: Listing) -> ModelCalled | None:
    """The latest call that gave an answer."""
    return next((c for c in _checks(case, listing) if isinstance(c.result, Readiness)), None)


def check_failed(case: Case, listing: Listing) -> bool:
    """Whether the latest call gave no answer."""
    return any(not isinstance(c.result, Readiness) for c in _checks(case, listing)[:1])


def readiness(case: Case, listing: Listing) -> list[Checked] | None:
    """Each item of the listing's checklist, or None until the model has read the case.

    An item whose quotation is in none of the case's sources is missing, whatever the model said.
    """
    if not listing.listed.checklist:
        return []
    if not (call := last_check(case, listing)):
        return None
    assert isinstance(call.result, Readiness)
    sources, checked = _sources(case), []
    for item in listing.listed.checklist:
        claims = (
            Checked(item.name, found.status, found.quote, name)
            for found in call.result.items
            if found.item == item.name and found.status != "missing"
            for name, text in sources
            if find_quote(found.quote, text)
        )
        checked.append(next(claims, Checked(item.name, "missing")))
    return checked


def _sources(case: Case) -> list[tuple[str, str]]:
    """The name and the masked text of each source of facts, newest first."""
    opened = case.opened
    typed = (text for text in (opened.typed_title, opened.background, opened.question) if text)
    records = (case.records.get(upload.ref) for upload in case.uploads(case.revision))
    found = [
        *(("the referral", text) for text in typed),
        *((record.name, record.text) for record in records if record and record.text),
        *((m.posted.by.name, m.posted.text) for m in case.thread(case.revision) if m.is_fact),
    ]
    return [(name, text.clean) for name, text in reversed(found)]
