"""The names and classes that come from published data."""

import csv
import tomllib
from pathlib import Path

import pytest

from mdt.drugs.formulary import published, published_pairs
from mdt.safety.plans import check_plan, drugs_named, unknown_drugs
from mdt.safety.plans.rulebook import rulebook

LISTS = tomllib.loads(Path(__file__).with_name("lists.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("text", "drugs"),
    [
        ("Kisqali, Opdivo and Marcumar", ["ribociclib", "nivolumab", "phenprocoumon"]),
        ("trastuzumab deruxtecan", ["trastuzumab deruxtecan"]),
        ("Emend 125 mg", ["aprepitant"]),
        ("Please emend the note. Kirsty rang about her iron, glucose 9 and calcium 9 mg/dL.", []),
        ("atorvastatin calcium 80 mg", ["atorvastatin"]),
    ],
)
def test_a_brand_is_known_and_an_everyday_word_is_no_drug(text, drugs):
    assert drugs_named(text) == drugs


def test_an_everyday_word_is_a_drug_where_only_drugs_are_listed():
    assert unknown_drugs("oxygen, iron, potassium") == []


@pytest.mark.parametrize(
    ("case", "plan"),
    [
        ("Allergic to penicillin", "Start mezlocillin"),
        ("Allergic to amlodipine", "Start Twynsta"),
        ("12 weeks pregnant", "Start Twynsta"),
    ],
)
def test_a_rule_for_a_class_covers_its_published_members_and_products(case, plan):
    assert [finding.severity for finding in check_plan(case, plan)] == ["hold"]


def test_the_tables_name_only_drugs_and_classes_that_exist():
    named = {name for row in published("drugs") for name in f"{row[1]};{row[2]}".split(";")}
    named |= {name for pair in published_pairs() for name in pair.drugs | pair.others}
    assert named - {""} <= rulebook().formulary.names


def test_every_cancer_drug_of_the_ema_is_known(samples):
    with (samples / "data/drugs/ema_medicines.csv").open(encoding="utf-8") as file:
        cancer = {row["generic"] for row in csv.DictReader(file) if row["atc"].startswith("L01")}
    assert cancer
    assert [name for name in cancer if unknown_drugs(name)] == []


def test_the_commonest_drugs_are_known():
    assert unknown_drugs(", ".join(LISTS["common_drugs"])) == []


@pytest.mark.parametrize(("pairs", "flagged"), [("high_priority", True), ("low_priority", False)])
def test_only_a_pair_that_matters_is_flagged(pairs, flagged):
    def is_flagged(pair):
        taken, started = pair.split(" + ")
        return bool(check_plan(f"Takes {taken}.", f"Start {started}."))

    assert [pair for pair in LISTS[pairs] if is_flagged(pair) != flagged] == []
