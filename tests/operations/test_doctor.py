"""`mdt doctor` finds each fault, says how to fix it, and changes nothing."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from mdt.operations.doctor import examine_site
from mdt.operations.doctor.slack import SCOPES
from tests.standins.loopback import free_port, on_loopback
from tests.standins.model import completion, error
from tests.standins.slack import APP_TOKEN, BOT_TOKEN, SlackStandIn
from tests.standins.slack_chat import SlackChat
from tests.standins.teams_chat import TeamsChat

KEY = "sk-4f9c1e77d2"


class Granting(SlackStandIn):
    """Slack lists a token's scopes in a header of every reply."""

    scopes = SCOPES

    async def _api(self, request):
        reply = await super()._api(request)
        reply.headers["X-OAuth-Scopes"] = ",".join(self.scopes)
        return reply


@pytest.fixture
async def site(model, monkeypatch):
    """A site with nothing wrong. Gives its Slack."""

    async def embeddings(request):
        texts = enumerate((await request.json())["input"])
        return web.json_response({"data": [{"index": n, "embedding": [3, 4]} for n, _ in texts]})

    async with Granting().serving() as api, on_loopback(web.post("/embeddings", embeddings)) as url:
        for name, value in {
            "MDT_MODEL": "scripted",
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": KEY,
            "MDT_EMBEDDING": json.dumps({"model": "vectors", "base_url": url}),
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "MDT_SLACK_API_URL": api.url,
            "MDT_PORT": str(free_port()),
        }.items():
            monkeypatch.setenv(name, value)
        yield api


async def faults():
    """What is not well, by status and name, with what the doctor says of it."""
    found = [check for check in await examine_site(download=False) if check.status != "ok"]
    assert all(check.fix for check in found)
    return {f"{check.status} {check.name}": f"{check.detail} {check.fix}" for check in found}


async def test_a_sound_site_passes_and_nothing_is_made_or_posted(site, mdt, tmp_path):
    ran = await mdt("doctor", "--json")

    assert ran.code == 0
    assert {check["status"] for check in ran.json} == {"ok"}
    assert {check["name"] for check in ran.json} == {
        *("settings", "rules", "server", "data folder", "file modes", "store", "model: default"),
        *("embedder", "slack app token", "slack bot token", "slack scopes"),
    }
    assert not list(tmp_path.iterdir())
    assert {method for method, _ in site.calls} == {"auth.test", "apps.connections.open"}
    assert site.socket is None


async def test_a_fault_fails_the_command_and_no_secret_is_printed(site, mdt, model):
    model.script["*"] = lambda _: error(401, f"Incorrect API key provided: {KEY}")
    slips = {"MDT_MODEL": KEY, "SLACK_BOT_TOKEN": "xoxb-revoked-9", "SLACK_APP_TOKEN": BOT_TOKEN}
    ran = await mdt("doctor", **slips, MDT_DATABASE_URL="postgresql://bot:pass@word@127.0.0.1/mdt")

    assert ran.code == 1
    for said in ("refused the API key", "invalid_auth", "not an app-level token", "%40"):
        assert said in ran.out
    for secret in (KEY, "xoxb-revoked-9", BOT_TOKEN, "pass@word"):
        assert secret not in ran.out + ran.err


async def test_settings_that_cannot_be_read_are_still_an_array(mdt, tmp_path):
    (tmp_path / "mdt.toml").write_text('prot = 3000\nslack_bot_token = ["xoxb-in-a-list"]')
    ran = await mdt("doctor", "--json")

    [check] = ran.json
    assert (ran.code, check["name"], check["status"]) == (1, "settings", "fail")
    assert "prot" in check["detail"]
    assert "xoxb" not in ran.out


async def test_a_checklist_that_would_stop_the_bot_is_named(site, monkeypatch, tmp_path):
    (tmp_path / "checklists.toml").write_text('[lung]\nextends = "absent"')
    monkeypatch.setenv("MDT_RULES", str(tmp_path))

    assert "lung extends absent" in (await faults())["fail rules"]


@pytest.mark.parametrize(
    ("variable", "value", "fault", "said"),
    [
        ("MDT_DATADIR", "x", "warn settings", "Did you mean MDT_DATA_DIR?"),
        ("MDT_RULES", "absent", "fail rules", "MDT_RULES"),
        ("MDT_PRICES", "absent.csv", "fail rules", "absent.csv"),
        ("MDT_MODELS", '{"leader": {}}', "fail model", "Choose from"),
        ("MDT_MODELS", '{"lead": {"api_key_env": "UNSET"}}', "fail model: lead", "UNSET"),
        ("MDT_MODEL", "local:./absent.gguf", "fail model: default", "no model file"),
        ("SLACK_BOT_TOKEN", "xoxp-a-person", "fail slack bot token", "xoxb-"),
        ("SLACK_BOT_TOKEN", "", "fail slack bot token", "not set"),
        ("SLACK_APP_TOKEN", "xapp-revoked", "fail slack app token", "connections:write"),
        ("SLACK_APP_TOKEN", "", "fail slack transport", "SLACK_SIGNING_SECRET"),
        ("SLACK_SIGNING_SECRET", "xoxb-wrong-box", "fail slack signing secret", "Signing Secret"),
        ("MDT_MODEL", "local:nobody", "fail model: default", "Set MDT_MODEL"),
    ],
)
async def test_a_slip_in_one_setting_is_named(site, monkeypatch, variable, value, fault, said):
    monkeypatch.setenv(variable, value)
    found = await faults()

    assert said in found.pop(fault)
    assert found.keys() <= {"warn chat"}


async def test_scopes_are_held_against_the_manifest(site):
    site.scopes = SCOPES - {"files:read", "commands"}
    assert "lacks commands, files:read." in (await faults())["fail slack scopes"]
    site.scopes = SCOPES | {"im:history"}
    assert "no use for im:history" in (await faults())["warn slack scopes"]


async def test_slack_being_down_is_not_blamed_on_the_token(site):
    site.fault = lambda *_: 500

    assert "can reach Slack" in (await faults())["fail slack bot token"]


async def test_channels_and_groups_that_the_settings_name_are_looked_up(site, tmp_path):
    site.groups["SDOCTORS"] = ["UOKAFOR"]
    site.channels |= {
        "CWARD": {"is_member": True},
        "CAWAY": {"is_member": False},
        "CSHARED": {"is_member": True, "is_ext_shared": True},
    }
    tables = [f'[channels."slack:{name}"]' for name in (*site.channels, "#ward")]
    (tmp_path / "mdt.toml").write_text("\n".join([*tables, 'user_groups = ["SDOCTORS", "@docs"]']))

    assert (await faults()).keys() == {
        *(f"fail slack channel {name}" for name in ("CAWAY", "CSHARED", "#ward")),
        "fail slack group @docs",
    }


async def test_teams_is_signed_in_to(site, monkeypatch):
    async with TeamsChat(free_port()).serving() as teams:
        for name in ("teams_client_id", "teams_tenant_id", "teams_client_secret"):
            monkeypatch.setenv(name.upper(), teams.settings[name])
        assert await faults() == {}
        monkeypatch.setenv("TEAMS_CLIENT_SECRET", "an-expired-one")
        assert "TEAMS_CLIENT_SECRET" in (await faults())["fail teams"]


async def test_postgres_is_tried_and_left_empty(site, postgres, mdt, monkeypatch):
    await mdt("cases", "list")
    monkeypatch.setenv("MDT_DATABASE_URL", postgres)
    for _ in range(2):
        said = [check.detail for check in await examine_site(False) if check.name == "store"]
        assert "is empty" in said[0]
    assert "move-to-postgres" in (await faults())["warn store"]
    monkeypatch.setenv("MDT_DATABASE_URL", postgres.replace("mdt_test_", "absent_"))
    assert "does not exist" in (await faults())["fail store"]


async def test_each_distinct_model_is_asked_once_and_blamed_alone(site, model, monkeypatch):
    roles = {"lead": {"model": "absent"}, "reviewer": {"model": "absent"}, "triage": {}}
    monkeypatch.setenv("MDT_MODELS", json.dumps(roles))
    model.script["*"] = lambda asked: error(404) if asked.body["model"] == "absent" else {}
    [(fault, said)] = (await faults()).items()

    assert fault == "fail model: lead, reviewer"
    assert "[models.lead]" in said
    assert sorted(asked.body["model"] for asked in model.asked("Ready")) == ["absent", "scripted"]


async def test_a_model_that_cannot_keep_to_a_schema_fails(site, model):
    model.script["*"] = lambda _: completion("Yes, I am ready!")

    assert "JSON" in (await faults())["fail model: default"]


async def test_an_embedder_that_does_not_answer_fails(site, model, monkeypatch):
    monkeypatch.setenv("MDT_EMBEDDING", json.dumps({"model": "vectors", "base_url": model.url}))

    assert "no embeddings" in (await faults())["fail embedder"]


async def test_nothing_is_downloaded_unasked(mdt, tmp_path):
    asked = []

    async def hub(request):
        asked.append(request.path)
        return web.Response(status=404)

    async with on_loopback(web.route("*", "/{path:.*}", hub)) as url:
        site = {"MDT_MODEL": "local", "HF_ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path / "hub")}
        ran = await mdt("doctor", "--json", **site)

    offers = [check["name"] for check in ran.json if "--download" in check["mend"]]
    assert (ran.code, offers, asked) == (0, ["model: default", "embedder"], [])


async def test_a_port_that_is_taken_fails_unless_the_bot_has_it(site, wards, monkeypatch):
    async with on_loopback() as other:
        monkeypatch.setenv("MDT_PORT", other.rpartition(":")[2])
        assert "MDT_PORT" in (await faults())["fail server"]
    await wards(SlackChat(port := free_port()))
    monkeypatch.setenv("MDT_PORT", str(port))
    assert await faults() == {}


@pytest.mark.skipif(os.name != "posix", reason="modes are those of Unix")
async def test_files_that_others_can_read_fail_until_the_mend_is_run(site, mdt, tmp_path):
    await mdt("cases", "list")
    (tmp_path / "data").chmod(0o755)
    assert (await faults()).keys() == {"warn file modes"}
    (tmp_path / "data/mdt.db").chmod(0o644)
    (tmp_path / "mdt.toml").write_text(f'[models.lead]\napi_key = "{KEY}"')
    (tmp_path / "mdt.toml").chmod(0o644)
    fixes = [check.fix for check in await examine_site(False) if check.status == "fail"]

    assert [os.system(fix) for fix in fixes] == [0, 0]
    assert await faults() == {}


async def test_a_damaged_store_or_guideline_is_found(site, mdt, tmp_path):
    await mdt("cases", "list")
    (shelf := tmp_path / "data/guidelines/documents").mkdir(parents=True)
    (shelf / "a.json").write_text("{")
    assert "add the guidelines again" in (await faults())["fail store"]

    (shelf / "a.json").unlink()
    with closing(sqlite3.connect(tmp_path / "data/mdt.db")) as store:
        [page] = store.execute("SELECT rootpage FROM sqlite_master WHERE name = 'posts'").fetchone()
        [size] = store.execute("PRAGMA page_size").fetchone()
    with (tmp_path / "data/mdt.db").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"rubble" * 100)
    assert "mdt restore" in (await faults())["fail store"]
