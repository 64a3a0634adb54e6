"""Loading the bundled rule files, with a site's own laid over them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from mdt.case.values import Problem, Severity
from mdt.chart.conditions import IN_WORDS, Bounded, Condition, Conditions
from mdt.chart.observations import measures
from mdt.drugs import DATA
from mdt.drugs.doses import ROUTES, Amount, Unit, parse_amount
from mdt.drugs.formulary import Drug, Formulary, Pair, published_pairs
from mdt.toml_files import read_toml

E = TypeVar("E", bound=BaseModel)

_KINDS = {
    "interactions": "interaction",
    "pregnancy": "pregnancy",
    "renal": "renal",
    "children": "paediatric_dose",
    "diseases": "contraindication",
}


def _amounts(written: Any) -> tuple[Amount, ...]:
    return tuple(map(parse_amount, written if isinstance(written, list) else [written]))


Amounts = Annotated[tuple[Amount, ...], PlainValidator(_amounts)]
Names = Annotated[frozenset[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Text = Annotated[str, Field(min_length=1)]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Group(Entry):
    """A drug, a product that `contains` several, or a class with `members`."""

    names: tuple[str, ...] = ()
    contains: tuple[str, ...] = ()
    members: tuple[str, ...] = ()


class Cited(Entry):
    """A rule that can make a finding. One that states no severity holds the step."""

    severity: Severity = "hold"
    source: Text
    checked: bool = False


class CrossAllergy(Cited):
    allergy_to: Names
    drugs: Names
    severe_only: bool = False


class Rule(Cited, Bounded):
    """Holds for an order of one of `drugs` when every other field that it sets holds."""

    drugs: Names
    others: Names = Field(frozenset(), alias="with")
    has: Names = frozenset()
    route: Names = frozenset()
    day_above: Amounts = ()
    unless_case: Names = frozenset()
    unless_plan: Names = frozenset()
    unless_adjusted: bool = False
    if_unknown: bool = False
    even_topical: bool = False
    lingers: bool = False
    danger: Text


class PublishedRule(Rule):
    """A pair of the thesaurus."""


class Ceiling(Cited):
    drug: str
    route: Names = frozenset()
    has: Names = frozenset()
    unless_case: Names = frozenset()
    dose: Amounts = ()
    day: Amounts = ()
    child_dose: Amounts = ()
    child_day: Amounts = ()
    rate: Amounts = ()
    fastest: Amounts = ()
    weekly: bool = False
    never_in: frozenset[Unit] = frozenset()


class Rulebook:
    """Every rule, checked to name only drugs, conditions, results and routes that exist."""

    def __init__(self, site: Path | None) -> None:
        if site:
            _check_file_names(site)
        self._folders = [DATA, site] if site else [DATA]
        products, classes = self._load("combinations", Group), self._load("classes", Group)
        drugs = self._load("drugs", Group)
        groups = drugs | products | classes
        counts = Counter([*drugs, *products, *classes])
        if twice := next((name for name in counts if counts[name] > 1), None):
            raise Problem(
                f"{twice!r} is in two of drugs.toml, combinations.toml and classes.toml. "
                "Put the site's entry in the file that has the bundled one."
            )
        self.conditions = Conditions(self._load("conditions", Condition))
        self.allergies = self._load("allergies", CrossAllergy)
        self.ceilings = self._load("doses", Ceiling)
        rules = {file: self._load(file, Rule) for file in _KINDS}
        self.formulary = Formulary(
            {name: group.names for name, group in groups.items()},
            {name: group.contains for name, group in products.items()},
            {name: group.members for name, group in classes.items()},
        )
        self._check(
            self.formulary.names,
            combinations=products,
            classes=classes,
            conditions=self.conditions.by_name,
            allergies=self.allergies,
            doses=self.ceilings,
            **rules,
        )
        self._rules = [
            (kind, rule) for file, kind in _KINDS.items() for rule in rules[file].values()
        ]
        self._about: dict[Drug, list[tuple[str, Rule]]] = {}

    def about(self, drug: Drug) -> list[tuple[str, Rule]]:
        """The rules that name the drug, each with its kind of finding, and then the thesaurus's."""
        if drug not in self._about:
            published = [
                ("interaction", _from_thesaurus(pair))
                for pair in published_pairs()
                if drug.kinds & pair.drugs or drug.kinds & pair.others
            ]
            ours = [(k, r) for k, r in self._rules if drug.kinds & (r.drugs | r.others)]
            self._about[drug] = ours + published
        return self._about[drug]

    def has_own_rule(self, one: Drug, other: Drug) -> bool:
        """Whether the rule files speak of the pair, in which case the thesaurus is not asked."""
        return any(
            rule.drugs & first.kinds and rule.others & second.kinds
            for _, rule in self.about(one)
            if not (isinstance(rule, PublishedRule) or rule.has or rule.measures)
            for first, second in ((one, other), (other, one))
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
                if isinstance(entry, Cited) and path.parent == DATA and not entry.checked:
                    entry = entry.model_copy(update={"source": f"{entry.source} (unchecked)"})
                if shape is Group and name in entries:
                    entry = shape(
                        **{key: getattr(entries[name], key) + more for key, more in entry}
                    )
                entries[name] = entry
        return entries

    def _check(self, drugs: Collection[str], **files: Mapping[str, BaseModel]) -> None:
        results = {*measures(), "clearance", *IN_WORDS}
        known: list[tuple[str, Collection[str], str]] = [
            (
                "drug drugs others allergy_to members contains",
                drugs,
                "a drug or class in the rules",
            ),
            ("has unless_case", self.conditions.by_name, "a condition in conditions.toml"),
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


def _from_thesaurus(pair: Pair) -> Rule:
    return PublishedRule.model_construct(
        drugs=pair.drugs,
        others=pair.others,
        unless_adjusted=not pair.hold,
        danger=pair.danger,
        severity="hold" if pair.hold else "caution",
        source="ANSM, Thésaurus des interactions médicamenteuses, 20 October 2020",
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
    ours = [path.name for path in DATA.glob("*.toml")]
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
    data = read_toml(path) if path.exists() else {}
    if path.stem == "drugs":
        return {name: {"names": names} for name, names in data.items()}
    if path.stem == "doses":
        shared = {key: data.pop(key) for key in ("source", "severity") if key in data}
        return {
            name: {"drug": name} | shared | entry if isinstance(entry, dict) else entry
            for name, entry in data.items()
        }
    return data
