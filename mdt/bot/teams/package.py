"""The app package that a Teams administrator uploads: the manifest and two icons, zipped."""

import io
import json
import re
import textwrap
from importlib.metadata import version
from importlib.resources import files
from zipfile import ZipFile

from mdt.bot.handlers.lookups import HELP
from mdt.bot.teams import Json
from mdt.case.values import Problem

# The manifest schema's limits.
LONGEST_NAME, LONGEST_ADDRESS, LONGEST_DESCRIPTION, MAX_COMMANDS = 32, 2048, 128, 10


def app_package(client_id: str, organisation: str, website: str) -> bytes:
    if not 0 < len(organisation) <= LONGEST_NAME:
        raise Problem(f"Teams takes an organisation's name of 1 to {LONGEST_NAME} characters.")
    if not re.fullmatch(r"https://[^\s/]\S*", website, re.I) or len(website) > LONGEST_ADDRESS:
        raise Problem("Give the website as an address that starts with https://.")
    site = {
        "client_id": client_id,
        "organisation": organisation,
        "website": website,
        "version": catalogue_version(version("mdt-assistant")),
    }
    folder, package = files("mdt.bot.teams") / "app", io.BytesIO()
    template = (folder / "manifest.json").read_text("utf-8")
    filled = re.sub(r"\$\{(\w+)\}", lambda name: json.dumps(site[name[1]])[1:-1], template)
    manifest = json.loads(filled)
    manifest["bots"][0]["commandLists"][0]["commands"] = _menu()
    with ZipFile(package, "w") as zipped:
        zipped.writestr("manifest.json", json.dumps(manifest, indent=2))
        for icon in ("color.png", "outline.png"):
            zipped.writestr(icon, (folder / icon).read_bytes())
    return package.getvalue()


def catalogue_version(ours: str) -> str:
    """Returns our version as three numbers, the first raised by one: Teams refuses any below 1."""
    release = re.split(r"[^0-9.]", ours)[0].strip(".")
    major, minor, patch = [*map(int, release.split(".")), 0, 0][:3]
    return f"{major + 1}.{minor}.{patch}"


def _menu() -> list[Json]:
    """Returns the commands that Teams suggests: its own two, and those that head a row of help."""
    menu = {
        "help": "What the team can do.",
        "attach": "In a case's thread: add files that you sent to MDT.",
    }
    for row in HELP.sections:
        if command := re.match(r"/mdt ([\w-]+)", row.head):
            menu.setdefault(command[1], textwrap.shorten(row.text, LONGEST_DESCRIPTION))
    return [{"title": name, "description": text} for name, text in menu.items()][:MAX_COMMANDS]
