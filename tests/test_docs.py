"""The manual's examples run, and what it points to exists."""

import asyncio
import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main

from mdt.app.choices import Choices
from mdt.cli import app
from mdt.safety.rules import Rules
from mdt.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SITE_RULES = {"emergencies.md": "emergencies.toml", "plans.md": "renal.toml"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(language):
    fenced = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    found = ((page, code) for page in PAGES for code in fenced.findall(page.read_text()))
    return [pytest.param(page, code, id=page.name) for page, code in found]


@pytest.mark.parametrize(("page", "code"), examples("python"))
async def test_python_examples_run(model, page, code):
    site = {"MDT_MODEL": "scripted", "OPENAI_BASE_URL": model.url}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, env=os.environ | site
    )
    assert await process.wait() == 0


@pytest.mark.parametrize(("page", "code"), examples("toml"))
def test_settings_and_rules_in_examples_are_accepted(page, code, tmp_path):
    if page.name in SITE_RULES:
        (tmp_path / SITE_RULES[page.name]).write_text(code)
        Rules(tmp_path).warm_up()
    else:
        choices = Choices(Settings(**tomllib.loads(code)))
        assert choices.pool
        assert all(role.model for role in choices.models.roles.values())


async def test_the_readmes_case_runs(mdt):
    [arguments] = re.findall(r"^mdt (consult .*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    ran = await mdt(*(ROOT / word if "/" in word else word for word in arguments.split()), "--json")

    assert (ran.json["status"], ran.json["unread"]) == ("agreed", {})


@every_page
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^|`)mdt ([a-z][^`\n#|]*)", page.read_text(), re.MULTILINE):
        command, words = typer.main.get_command(app), line.split()
        while words and hasattr(command, "commands") and words[0][0].isalpha():
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts} | {"--help"}
        assert set(re.findall(r"--[a-z-]+", line)) <= known, line


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_each_hazard_names_tests_that_exist():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/safety.md").read_text())
    source = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))

    assert named
    assert [name for name in named if f"def {name}(" not in source] == []
