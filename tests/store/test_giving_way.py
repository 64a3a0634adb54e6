"""The team's writes wait for a person's input, but not for long."""

import asyncio

from mdt.store.database import open_database


async def write(database, order, name, **how):
    async with database.write(**how):
        order.append(name)


async def test_a_background_write_lets_an_input_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr("mdt.store.database.GIVE_WAY", 60)
    async with open_database(tmp_path) as database:
        order = []
        with database.taking_input():
            team = asyncio.create_task(write(database, order, "team", background=True))
            await asyncio.sleep(0)
            await write(database, order, "person")
        await team

    assert order == ["person", "team"]


async def test_an_input_that_takes_long_does_not_stop_the_team(tmp_path):
    async with open_database(tmp_path) as database:
        with database.taking_input():
            await write(database, order := [], "team", background=True)

    assert order == ["team"]
