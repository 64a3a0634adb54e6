"""What an experiment leaves behind: a row for each question, its figures, and one HTML page."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mdt.case.values import Problem
from mdt.evaluation.harness.experiment import Findings
from mdt.evaluation.harness.outcomes import Result
from mdt.evaluation.report import plots, words


def as_json(findings: Findings) -> dict[str, Any]:
    """The first arm's figures stand at the top, so that one method needs no digging."""
    whole = findings.model_dump(mode="json")
    first: dict[str, Any] = whole["arms"][0]
    return {**first, **first["rates"], **whole}


def write(folder: Path, findings: Findings, results: Sequence[Result]) -> dict[str, Path]:
    rows = (
        {"arm": result.name, "model": result.model, "id": row.id}
        | row.model_dump(mode="json", exclude={"lesson"})
        for result in results
        for row in result.rows
    )
    texts = {
        ("report", "html"): page(findings),
        ("rows", "jsonl"): "".join(f"{json.dumps(row)}\n" for row in rows),
        ("figures", "json"): json.dumps(as_json(findings), indent=2),
    }
    files = {}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for (name, suffix), text in texts.items():
            files[name] = folder / f"{findings.experiment}-{name}.{suffix}"
            files[name].write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise Problem(f"{folder} cannot hold results: {error.strerror}. Set --out.") from None
    return files


def page(findings: Findings) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": words.percent, "points": words.points, "amount": words.amount}
    return templates.get_template("page.html").render(
        **dict(findings), findings=findings, labels=words.labels(findings), words=words, plots=plots
    )
