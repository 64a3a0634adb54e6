"""Which requests are served, who counts as a clinician, and where our token may go."""

import logging
import os
import subprocess
import sys
import time

import pytest
from aiohttp import ClientResponseError, web

from mdt.bot.teams.client import MICROSOFT, Client
from mdt.case.values import Problem
from tests.standins.chat import ADMIN, DR_LIND, DR_OKAFOR, WARD
from tests.standins.loopback import on_loopback
from tests.standins.slack_chat import SlackChat
from tests.standins.teams import CLIENT_ID, SECRET, TENANT
from tests.ward import PNEUMONIA

OTHER = "99999999-9999-4999-8999-999999999999"


async def refusal(chat, token=None, **changed):
    """The status that a request for help gets, once it is seen to have done nothing."""
    with pytest.raises(ClientResponseError) as refused:
        await chat.deliver(chat.activity(DR_OKAFOR, WARD, text="/mdt help") | changed, token)
    assert not chat.api.private
    return refused.value.status


async def test_only_a_request_that_microsoft_signed_for_this_bot_is_served(teams, monkeypatch):
    monkeypatch.setenv("DANGEROUSLY_ALLOW_UNAUTHENTICATED_REQUESTS", "true")
    monkeypatch.setenv("CLIENT_ID", OTHER)
    await teams.start()
    chat, sign = teams.chat, teams.chat.api.sign
    tokens = [
        "",
        "nonsense",
        sign(signer="a stranger"),
        sign(aud=OTHER),
        sign(iss=f"https://sts.windows.net/{TENANT}/", tid=TENANT),
        sign(exp=time.time() - 3600),
        sign(serviceurl=None),
        sign(serviceurl=f"{chat.api.service_url}elsewhere/"),
    ]

    assert [await refusal(chat, token) for token in tokens] == [401] * len(tokens)
    await chat.deliver(chat.activity(DR_OKAFOR, WARD, text="/mdt help"), sign())
    assert "new-case" in chat.told(DR_OKAFOR)


async def test_another_tenant_and_web_chat_are_refused(teams):
    abroad = {"id": WARD, "conversationType": "channel", "tenantId": OTHER}
    nowhere = {"id": WARD, "conversationType": "channel"}

    assert await refusal(teams.chat, conversation=abroad) == 403
    assert await refusal(teams.chat, conversation=nowhere, channelData={}) == 403
    assert await refusal(teams.chat, channelId="webchat") == 403


async def test_a_malformed_request_is_refused_and_not_quoted_in_the_log(teams, caplog):
    form = {"data": {"mdt": {"form": "Quarrington"}}}

    assert await refusal(teams.chat, conversation="Quarrington") == 400
    assert await refusal(teams.chat, type="invoke", name="task/submit", value=form) == 400
    assert "failed with" in caplog.text and "Quarrington" not in caplog.text


async def test_without_microsofts_keys_nothing_is_served(teams):
    teams.chat.api.faults["keys"] = [503]
    assert await refusal(teams.chat) == 503


async def test_a_service_address_that_is_not_microsofts_is_never_called_or_kept(teams):
    calls = []

    async def listen(request):
        calls.append(request)
        return web.json_response({"id": "1"})

    async with on_loopback(web.route("*", "/{path:.*}", listen)) as stranger:
        token = teams.chat.api.sign(serviceurl=stranger)
        assert await refusal(teams.chat, token, serviceUrl=stranger) == 403
        thread = await teams.open_case()

    assert thread.replies and not calls


@pytest.mark.parametrize(
    ("url", "connector", "drive"),
    [
        ("https://smba.trafficmanager.net/emea/", True, False),
        ("https://smba.trafficmanager.net", True, False),
        ("https://trust-my.sharepoint.com/personal/x", False, True),
        ("http://smba.trafficmanager.net/emea/", False, False),
        ("https://other.trafficmanager.net/", False, False),
        ("https://smba.trafficmanager.net.example/", False, False),
        ("https://smba.trafficmanager.net@host.example/", False, False),
        ("https://host.example/a.sharepoint.com/", False, False),
        ("https://a.sharepoint.com.example/", False, False),
    ],
)
def test_microsofts_hosts_are_told_from_lookalikes(url, connector, drive):
    assert Client(CLIENT_ID, SECRET, TENANT, MICROSOFT, None).is_connector(url) == connector
    assert bool(MICROSOFT.drives.match(url)) == drive


def test_a_dotenv_file_lying_about_is_not_loaded(tmp_path):
    (tmp_path / ".env").write_text("STRAY=1")
    script = (
        "import os; from mdt.bot.teams.connection import Signatures, MICROSOFT;"
        "Signatures('id', MICROSOFT, None); print(os.environ.get('STRAY'))"
    )
    clean = {name: value for name, value in os.environ.items() if "DOTENV" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], env=clean).strip() == b"None"


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("teams_client_secret", "mistaken"),
        ("teams_client_secret", None),
        ("teams_tenant_id", "common"),
    ],
)
async def test_a_wrong_setting_is_named_at_the_start(teams, setting, value):
    with pytest.raises(Problem, match=setting.upper()) as problem:
        await teams.start(**{setting: value})
    assert "mistaken" not in str(problem.value)


async def test_ids_are_taken_as_they_are_pasted(teams):
    await teams.start(teams_tenant_id=f" {TENANT.upper()}\n", admins=[ADMIN.id.lower()])
    assert "paused" in (await teams.chat.command(ADMIN, WARD, "pause")).text


@pytest.mark.parametrize(
    "account",
    [
        {"tenantId": OTHER},
        {"userRole": "anonymous"},
        {"userPrincipalName": "lind_elsewhere.example#EXT#@trust.example"},
        {"aadObjectId": None},
    ],
)
async def test_an_outsider_is_no_clinician(teams, account):
    teams.chat.api.members[DR_LIND.id] |= account
    assert "clinicians can" in (await teams.chat.command(DR_LIND, WARD, "new-case")).text


async def test_a_form_cannot_be_sent_to_a_channel_that_one_is_not_in(teams):
    teams.chat.add_channel("theatres", members=[DR_OKAFOR.id])
    await teams.chat.command(DR_OKAFOR, "theatres", "list")
    form = await teams.chat.command(DR_LIND, WARD, "new-case")
    form.view["card"]["actions"][0]["data"]["mdt"]["channel"] = "theatres"
    shown = await teams.chat.submit(DR_LIND, form, {"background": PNEUMONIA})

    assert "clinicians can" in shown.text
    assert shown.fields["background"] == PNEUMONIA
    assert not await teams.app.index.places(["teams"])


@pytest.mark.parametrize("channel", [{"type": "shared"}, {"type": "private"}, {"listed": False}])
async def test_a_channel_where_plain_replies_would_go_unread_is_refused_with_the_reason(
    teams, channel
):
    name = "19:joint-clinic@thread.tacv2"
    teams.chat.add_channel(name, **channel)
    await teams.start(channels={f"teams:{name}": {"allow_shared": True}})
    shown = await teams.chat.mention(DR_OKAFOR, name, "BP 60/30")

    assert "only the messages that mention it" in shown.text and not shown.fields
    assert "may be an emergency" in shown.text


async def test_a_site_can_admit_only_a_group_and_doubt_admits_nobody(teams):
    teams.chat.api.groups[OTHER] = [DR_OKAFOR.id]
    await teams.start(defaults={"user_groups": ["S0SLACK", OTHER]})
    teams.chat.api.faults["member_groups"] = [403]

    people = DR_OKAFOR, DR_OKAFOR, DR_LIND
    forms = [await teams.chat.command(person, WARD, "new-case") for person in people]
    assert [bool(form.fields) for form in forms] == [False, True, False]


async def test_the_log_holds_no_case_secret_or_address_of_a_file(teams, caplog):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.DEBUG, "mdt")
    teams.chat.api.faults["update"] = [400]
    await teams.open_case(files={"labs.txt": b"Sodium 131"})

    assert "HTTP 400" in caplog.text
    for words in ("cough", "Sodium", SECRET, "token-for", "tempauth"):
        assert words not in caplog.text


async def test_slack_and_teams_are_served_side_by_side_and_kept_apart(teams):
    async with SlackChat(teams.chat.port).serving() as slack:
        await teams.start(**slack.settings)
        await teams.open_case(title="In Teams")
        form = await slack.command(DR_OKAFOR, WARD, "new-case")
        await slack.submit(DR_OKAFOR, form, {"background": PNEUMONIA, "title": "In Slack"})
        await teams.settle()

        for chat, title in ((teams.chat, "In Teams"), (slack, "In Slack")):
            [status] = chat.posts(WARD)
            assert title in status.text and "Agreed" in status.text
            assert (await chat.command(DR_OKAFOR, WARD, "list")).text.count("Case ") == 1
        await teams.stop()
