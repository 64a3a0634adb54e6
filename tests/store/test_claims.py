"""Who has a case, on both engines."""

import asyncio

import pytest

from mdt.store.claims import ClaimLost, Claims
from mdt.store.engine import SITE
from mdt.store.posts import Posts, Sent


async def take_over(claims, case_id):
    """Postgres takes a moment to see that a connection has closed."""
    async with asyncio.timeout(10):
        while not await claims.take(case_id):
            await asyncio.sleep(0.01)


async def test_one_of_several_processes_gets_a_case(processes):
    rivals = [Claims(await processes()) for _ in range(4)]

    assert sum(await asyncio.gather(*(rival.take(7) for rival in rivals))) == 1


async def test_a_case_is_free_once_it_is_released(processes):
    first, second = Claims(await processes()), Claims(await processes())
    assert await first.take(7) and await second.take(8)
    await second.release(7)
    assert not await second.take(7)

    await first.release(7)
    assert await second.take(7)


async def test_a_claim_lapses_with_its_process_which_is_told_if_it_comes_back(processes):
    gone = await processes()
    first, second = Claims(gone), Claims(await processes())
    assert await first.take(7)
    await gone.close()
    await take_over(second, 7)

    async with gone.write(7) as sql:
        await second.confirm(sql, 7)
        with pytest.raises(ClaimLost):
            await first.confirm(sql, 7)


async def test_a_bot_that_lost_the_site_while_it_was_cut_off_posts_no_more(processes):
    cut_off = await processes()
    old, new = Claims(cut_off), Claims(await processes())
    assert await old.take(SITE)
    await cut_off.close()
    await take_over(new, SITE)

    assert not await old.take(SITE)
    with pytest.raises(ClaimLost):
        await Posts(cut_off, old).save(1, Sent("status", "sending", 0))
