"""The manifest asks for what the Slack code uses, and for nothing else."""

import ast
import re
from pathlib import Path

import pytest
import yaml
from slack_sdk.web.async_client import AsyncWebClient

from mdt.bot.handlers.routes import COMMANDS
from mdt.operations.doctor.slack import SCOPES

ROOT = Path(__file__).parents[2]
MANIFEST = yaml.safe_load((ROOT / "manifests/slack.yaml").read_text("utf-8"))
SUBSCRIBED = MANIFEST["settings"]["event_subscriptions"]["bot_events"]
NODES = [
    node
    for file in (ROOT / "mdt/bot/slack").rglob("*.py")
    for node in ast.walk(ast.parse(file.read_text("utf-8")))
]

# From docs.slack.dev/reference, for a bot in public and private channels.
READ, HISTORY = "channels:read groups:read", "channels:history groups:history"
METHODS = {
    "apps_connections_open": "",  # It takes the app-level token.
    "auth_test": "",
    "chat_delete": "chat:write",
    "chat_postEphemeral": "chat:write",
    "chat_postMessage": "chat:write chat:write.customize",
    "chat_update": "chat:write",
    "conversations_history": HISTORY,
    "conversations_info": READ,
    "conversations_members": READ,
    "conversations_replies": HISTORY,
    "files_delete": "files:write",
    "files_info": "files:read",
    "files_upload_v2": "files:write",
    "reactions_add": "reactions:write",
    "usergroups_users_list": "usergroups:read",
    "users_conversations": READ,
    "users_info": "users:read",
    "views_open": "",
    "views_publish": "",
    "views_push": "",
    "views_update": "",
}
EVENTS = {
    "app_home_opened": "",
    "app_mention": "app_mentions:read",
    "message.channels": "channels:history",
    "message.groups": "groups:history",
    "reaction_added": "reactions:read",
    "reaction_removed": "reactions:read",
}


def methods_used():
    named = {node.attr for node in NODES if isinstance(node, ast.Attribute)}
    return {name for name in named & vars(AsyncWebClient).keys() if not name.startswith("_")}


def events_heard():
    """The pattern given to each `bolt.event(…)`."""
    calls = (n for n in NODES if isinstance(n, ast.Call) and getattr(n.func, "attr", "") == "event")
    return [
        node.value for call in calls for node in ast.walk(call) if isinstance(node, ast.Constant)
    ]


def test_the_scopes_are_exactly_those_of_the_methods_and_events_in_use():
    assert methods_used() <= METHODS.keys(), "Look up the new method's scopes, and add it here."
    needs = ["commands", *map(METHODS.get, methods_used()), *map(EVENTS.get, SUBSCRIBED)]

    assert MANIFEST["oauth_config"]["scopes"] == {"bot": sorted(set(" ".join(needs).split()))}


def test_every_listener_has_its_events_and_every_event_a_listener():
    kinds = {event.partition(".")[0] for event in SUBSCRIBED}
    heard = [{kind for kind in kinds if re.fullmatch(pattern, kind)} for pattern in events_heard()]

    assert all(heard)
    assert set().union(*heard) == kinds
    assert sorted(SUBSCRIBED) == sorted(EVENTS)


def test_the_doctor_and_the_manual_list_the_manifest_s_scopes():
    scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])

    assert scopes == SCOPES
    manual = (ROOT / "docs/slack.md").read_text("utf-8")
    assert [scope for scope in scopes if f"`{scope}`" not in manual] == []


def test_the_command_buttons_and_home_come_down_the_socket():
    [command], settings = MANIFEST["features"]["slash_commands"], MANIFEST["settings"]

    assert command["command"] == "/mdt"
    assert {use.split()[0] for use in command["usage_hint"].split("|")} <= {"new-case", *COMMANDS}
    assert settings["socket_mode_enabled"]
    assert settings["interactivity"]["is_enabled"]
    assert MANIFEST["features"]["app_home"]["home_tab_enabled"]
    assert not settings["token_rotation_enabled"], "The bot does not refresh its token."


@pytest.mark.parametrize(("field", "longest"), [("name", 35), ("description", 140)])
def test_slack_has_room_for_the_app_s_words(field, longest):
    assert 0 < len(MANIFEST["display_information"][field]) <= longest
