"""The app package, as `mdt teams package` writes it."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest
from PIL import Image

from mdt.bot.teams.inbound import Reply
from mdt.bot.teams.interactions import command_in
from mdt.bot.teams.package import catalogue_version
from tests.standins.teams import CLIENT_ID, SECRET

SITE = "--organisation", 'St "Elsewhere" $1 Trust', "--website", "https://trust.example/mdt"


async def test_the_package_has_the_sites_ids_and_the_icons_that_teams_wants(mdt):
    site = {"TEAMS_CLIENT_ID": CLIENT_ID.upper(), "TEAMS_CLIENT_SECRET": SECRET}
    ran = await mdt("teams", "package", *SITE, "--json", **site)

    with ZipFile(ran.json["file"]) as package:
        text = package.read("manifest.json").decode()
        manifest = json.loads(text)
        icons = {
            use: Image.open(package.open(name)).size for use, name in manifest["icons"].items()
        }
    [bot] = manifest["bots"]
    assert manifest["id"] == bot["botId"] == manifest["webApplicationInfo"]["id"] == CLIENT_ID
    assert manifest["developer"]["name"] == SITE[1]
    assert icons == {"color": (192, 192), "outline": (32, 32)}
    assert "${" not in text and SECRET not in text
    assert re.fullmatch(r"[1-9]\d*\.\d+\.\d+", manifest["version"])
    menu = [command["title"] for command in bot["commandLists"][0]["commands"]]
    assert {"new-case", "attach", "list", "lessons", "digest", "help"} <= set(menu)
    assert [command_in(Reply("1", name, mention=True), False, False) for name in menu] == menu


def test_the_packages_version_is_one_that_the_catalogue_takes_and_grows_with_ours():
    ours = "0.1.0", "0.2", "0.10.3.dev4+g1a2b", "1.0.0rc1", "1.2.3.4"
    assert [*map(catalogue_version, ours)] == ["1.1.0", "1.2.0", "1.10.3", "2.0.0", "2.2.3"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (("--client-id", "my-bot"), "a GUID"),
        (("--website", "trust.example"), "https://"),
        (("--organisation", "x" * 33), "32 characters"),
        (("--output", "kept.zip"), "File exists"),
    ],
)
async def test_a_mistake_is_named_and_nothing_is_written_or_overwritten(mdt, mistake, message):
    Path("kept.zip").write_text("kept")
    ran = await mdt("teams", "package", *SITE, "--client-id", CLIENT_ID, *mistake)

    assert ran.code == 2 and message in ran.err
    assert {file.name: file.read_text() for file in Path().glob("*.zip")} == {"kept.zip": "kept"}
