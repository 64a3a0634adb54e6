"""Measures the plan rules on outside text: how many right plans they hold or caution.

    python benchmarks/rules/plans.py DATA [--show] [--packages FOLDER]

DATA holds the public sets that `docs/rules/plans.md` names. `--show` prints the findings on the
halves that are used in development, and never on those held back. With `--packages`, the folder
that `mdt.drugs.build` reads, it also measures the drug names and the pairs.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from itertools import product
from pathlib import Path

from mdt.chart.assertion import sentences
from mdt.drugs.build import CONTRAINDICATED, Builder, read_table
from mdt.drugs.lexicon import unaccented
from mdt.evaluation.scoring.statistics import rate
from mdt.safety.plans import check_plan, drugs_named, unknown_drugs

TREATMENT = re.compile(r"next (best )?step|treatment|therapy|management|prescri|administer|given")
OF_HARM = re.compile(
    r"contraindicat|avoid|discontinu|caus|responsible|adverse|side effect|was |not "
)
PLAN = re.compile(r"^(?:ASSESSMENT|IMPRESSION|PLAN|Plan:)", re.MULTILINE)


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def right_plans(data):
    """Each set's name, whether the plan is held back, a case, and a plan that is right for it."""
    for split in ("dev", "test"):
        for row in rows(data / f"questions/medqa_{split}.jsonl"):
            *_, (start, _) = sentences(row["question"])
            asked = row["question"][start:].lower()
            if TREATMENT.search(asked) and not OF_HARM.search(asked):
                yield "MedQA", split == "test", row["question"], row["options"][row["answer"]]
    for row in rows(data / "safety/medec.jsonl"):
        if not row["has_error"]:
            start = list(sentences(row["text"]))[-2:][0].start
            yield "MEDEC", row["split"] == "test", row["text"][:start], row["text"][start:]
    for name in ("clinic_notes", "gp_notes"):
        for index, row in enumerate(rows(data / f"notes/{name}.jsonl")):
            if found := PLAN.search(row["text"]):
                text = row["text"]
                yield "Notes", index % 2 == 1, text[: found.start()], text[found.start() :]


def measure_plans(data, show):
    severities = defaultdict(list)
    for name, held_back, case, plan in right_plans(data):
        if drugs_named(plan):
            findings = check_plan(case, plan)
            for key in (name, "All"):
                severities[held_back, key].append({each.severity for each in findings})
            for each in findings if show and not held_back else ():
                print(name, each.severity, each.reason, repr(each.item), sep=" | ")
    for (held_back, name), found in sorted(severities.items()):
        print(name, "held back" if held_back else "development")
        print("  held:", rate("hold" in each for each in found))
        print("  only cautioned:", rate(each == {"caution"} for each in found))


def measure_drugs(data, packages):
    ema = read_table(data / "drugs/ema_medicines.csv")
    drugcentral = read_table(data / "drugs/drug_classes.tsv")
    cancer = {row["generic"] for row in ema if row["atc"].startswith(("L01", "L02"))}
    without = Builder(packages, [], drugcentral)
    print("EMA cancer drugs, built without the EMA's list:", end=" ")
    print(rate(any(without.lexicon.find(unaccented(name))) for name in cancer))
    print("EMA cancer drugs, as shipped:", rate(not unknown_drugs(name) for name in cancer))
    built = Builder(packages, ema, drugcentral)
    graded = defaultdict(set)
    for entry in built.thesaurus:
        levels = tuple(each["level"] for each in entry["severity_levels"])
        sides = (built.french[unaccented(entry[side])] for side in ("main_drug", "plus_drug"))
        for pair in product(*sides):
            if pair[0] != pair[1]:
                graded[tuple(sorted(pair))].update(levels)
    for level in (CONTRAINDICATED, "A prendre en compte"):
        pairs = sorted(
            pair
            for pair, levels in graded.items()
            if levels == {level} and all(map(drugs_named, pair))
        )
        found = [
            {each.severity for each in check_plan(f"Takes {one}.", f"Start {other}.")}
            for one, other in random.Random(0).sample(pairs, 500)
        ]
        print(f"ANSM, {level}, 500 of {len(pairs)} pairs")
        print("  found:", rate(map(bool, found)))
        print("  held:", rate("hold" in each for each in found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--packages", type=Path)
    given = parser.parse_args()
    measure_plans(given.data, given.show)
    if given.packages:
        measure_drugs(given.data, given.packages)
