"""What an experiment leaves behind: a row for each question, its figures, and one HTML page."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mdt.case.values import Problem
from mdt.evaluation.harness.experiment import Findings
from mdt.evaluation.harness.outcomes import Result
from mdt.evaluation.report import plots, words


def as_json(findings: Findings) -> dict[str, Any]:
    """All the findings, with the first arm's figures at the top level."""
    whole = findings.model_dump(mode="json")
    first: dict[str, Any] = whole["arms"][0]
    return {**first, **first["rates"], **whole}


def write(folder: Path, findings: Findings, results: Sequence[Result]) -> dict[str, Path]:
    rows = (
        {"arm": result.name, "model": result.model, "id": row.id}
        | row.model_dump(mode="json", exclude={"lesson", "replies", "marks"})
        for result in results
        for row in result.rows
    )
    return save(folder, findings.experiment, page(findings), rows, as_json(findings))


def page(findings: Findings) -> str:
    return render(
        "page.html",
        **dict(findings),
        findings=findings,
        labels=words.labels(findings),
        headlines=list(words.headlines(findings)),
        warnings=list(warnings(findings)),
    )


def warnings(findings: Findings) -> Iterable[str]:
    arms = findings.arms
    return words.warnings(sum(arm.unfinished for arm in arms), [arm.model for arm in arms])


def save(
    folder: Path, experiment: str, page: str, rows: Iterable[object], figures: object
) -> dict[str, Path]:
    """Writes an experiment's three files, and returns each one's path by its name."""
    texts = {
        ("report", "html"): page,
        ("rows", "jsonl"): "".join(f"{json.dumps(row)}\n" for row in rows),
        ("figures", "json"): json.dumps(figures, indent=2),
    }
    files = {}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for (name, suffix), text in texts.items():
            files[name] = folder / f"{experiment}-{name}.{suffix}"
            files[name].write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise Problem(f"{folder} cannot hold results: {error.strerror}. Set --out.") from None
    return files


def render(template: str, **shown: object) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for show in (words.percent, words.points, words.amount, words.signed):
        templates.filters[show.__name__] = show
    return templates.get_template(template).render(**shown, words=words, plots=plots)
