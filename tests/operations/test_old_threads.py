"""A thread that the first release posted is not rewritten by a later one."""

from mdt.bot.cards import posts
from mdt.bot.post import STATUS
from mdt.bot.slack.blocks import ROOM
from mdt.store.database import open_database
from mdt.store.log import Log
from tests.operations.test_formats import load, query


async def test_its_posts_are_wanted_as_they_were_sent_and_no_others(tmp_path):
    load("0001", folder := tmp_path / "data")
    shown = query(folder, "SELECT id FROM cases WHERE length > 0 AND NOT to_show")
    assert len(shown) >= 4

    async with open_database(folder) as database:
        for (id,) in shown:
            sent = dict(query(folder, f"SELECT key, edition FROM posts WHERE case_id = {id}"))
            wanted = posts(await Log(database).load(id), ROOM)
            editions = {p.key: p.edition for p in wanted if p.key != STATUS and not p.overtaken}
            assert editions == {key: sent.get(key) for key in editions}
