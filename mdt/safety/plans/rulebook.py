"""Loading the bundled rule files, with a site's own laid over them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from mdt.case.values import Problem
from mdt.chart.observations import measures
from mdt.safety.plans.dosing import ROUTES
from mdt.safety.plans.formulary import Formulary
from mdt.safety.plans.lexicon import Lexicon
from mdt.safety.plans.rules import Ceiling, Condition, CrossAllergy, Entry, Group, Rule
from mdt.safety.rule_files import read_rules

E = TypeVar("E", bound=Entry)

_BUNDLED = Path(__file__).with_name("data")
_KINDS = {
    "interactions": "interaction",
    "pregnancy": "pregnancy",
    "renal": "renal",
    "children": "paediatric_dose",
    "diseases": "contraindication",
}


class Rulebook:
    """Every rule, checked to name only drugs, conditions, results and routes that exist."""

    def __init__(self, site: Path | None) -> None:
        if site:
            _check_file_names(site)
        self._folders = [_BUNDLED, site] if site else [_BUNDLED]
        products, classes = self._load("combinations", Group), self._load("classes", Group)
        drugs = self._load("drugs", Group)
        groups = drugs | products | classes
        counts = Counter([*drugs, *products, *classes])
        if twice := next((name for name in counts if counts[name] > 1), None):
            raise Problem(
                f"{twice!r} is in two of drugs.toml, combinations.toml and classes.toml. "
                "Put the site's entry in the file that has the bundled one."
            )
        self.conditions = self._load("conditions", Condition)
        self.allergies = self._load("allergies", CrossAllergy)
        self.ceilings = self._load("doses", Ceiling)
        rules = {file: self._load(file, Rule) for file in _KINDS}
        self._check(
            groups,
            combinations=products,
            classes=classes,
            conditions=self.conditions,
            allergies=self.allergies,
            doses=self.ceilings,
            **rules,
        )
        self.rules = [
            (kind, rule) for file, kind in _KINDS.items() for rule in rules[file].values()
        ]
        self.formulary = Formulary(
            {name: group.names for name, group in groups.items()},
            {name: group.contains for name, group in products.items()},
            {name: group.members for name, group in classes.items()},
        )
        self.condition_words = Lexicon(
            (words, (name, words))
            for name, condition in self.conditions.items()
            for words in (name, *condition.words, *condition.ended_by)
        )

    def _load(self, file: str, shape: type[E]) -> dict[str, E]:
        """A site's entry replaces ours, except that it adds to a list of names or members."""
        entries: dict[str, E] = {}
        for path in (folder / f"{file}.toml" for folder in self._folders):
            for name, fields in _tables(path).items():
                try:
                    entry = shape.model_validate(fields)
                except ValidationError as error:
                    fault = error.errors()[0]
                    where = ".".join([name, *map(str, fault["loc"])])
                    raise Problem(f"{path}: {where}: {fault['msg']}. Correct the entry.") from error
                if shape is Group and name in entries:
                    entry = shape(
                        **{key: getattr(entries[name], key) + more for key, more in entry}
                    )
                entries[name] = entry
        return entries

    def _check(self, drugs: Collection[str], **files: Mapping[str, Entry]) -> None:
        results = {*measures(), "clearance", "gestation", "ejection_fraction"}
        known: list[tuple[str, Collection[str], str]] = [
            (
                "drug drugs others allergy_to members contains",
                drugs,
                "a drug or class in the rules",
            ),
            ("has unless_case", self.conditions, "a condition in conditions.toml"),
            ("below at_least implies", results, "a result that can be read from a case"),
            ("route", ROUTES, f"one of the routes ({', '.join(sorted(ROUTES))})"),
        ]
        fields = {field: (names, what) for listed, names, what in known for field in listed.split()}
        for file, entries in files.items():
            for name, entry in entries.items():
                for field in entry.model_fields_set & fields.keys():
                    names, what = fields[field]
                    if unknown := _unknown(getattr(entry, field), names):
                        raise Problem(
                            f"{self._folders[-1] / file}.toml: {name}: {unknown[0]!r} is not "
                            f"{what}. Correct the spelling, or add it."
                        )


def rulebook(site: Path | None = None) -> Rulebook:
    """The rules, read again whenever a file of the site's changes."""
    if site is None:
        return _rulebook(None, ())
    try:
        files = [(path.name, path.stat()) for path in site.iterdir() if path.suffix == ".toml"]
    except OSError as error:
        raise Problem(f"Cannot read the site's rules: {error}. Check the folder.") from error
    return _rulebook(site, tuple((name, s.st_mtime_ns, s.st_size) for name, s in files))


@lru_cache(maxsize=4)
def _rulebook(site: Path | None, _versions: object) -> Rulebook:
    return Rulebook(site)


def _check_file_names(site: Path) -> None:
    """The folder may hold other files, but a misspelt rule file must not pass unread."""
    ours = [path.name for path in _BUNDLED.glob("*.toml")]
    for path in site.glob("*.toml"):
        close = get_close_matches(path.name.lower(), ours, n=1, cutoff=0.85)
        if close and path.name not in ours:
            raise Problem(f"{path} would not be read. Rename it {close[0]}.")


def _unknown(named: str | Iterable[str], known: Collection[str]) -> list[str]:
    return sorted(
        name for name in ([named] if isinstance(named, str) else named) if name not in known
    )


def _tables(path: Path) -> dict[str, Any]:
    """The file's entries, with its shorthand written out."""
    data = read_rules(path) if path.exists() else {}
    if path.stem == "drugs":
        return {name: {"names": names} for name, names in data.items()}
    if path.stem == "doses":
        shared = {"source": data.pop("source")} if "source" in data else {}
        return {
            name: {"drug": name} | shared | entry if isinstance(entry, dict) else entry
            for name, entry in data.items()
        }
    return data
