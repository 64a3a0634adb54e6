import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.evaluation.scoring.advice import Advised, MarkedOption

OPTIONS = st.builds(
    MarkedOption,
    text=st.just("An option"),
    score=st.sampled_from([1, 2, 3, 7, 8, 9]),
    group=st.sampled_from([None, "a", "b"]),
    match=st.sampled_from(["none", "partial", "full"]),
)


def figures(options):
    empty = dict.fromkeys(["id", "method", "model", "failure", "judge_failure"], "")
    rest = {"case": None, "replies": (), "unfinished": False, "rounds": None, "use": {}}
    return Advised(options=options, **empty, **rest).figures


@given(st.lists(OPTIONS, min_size=1, max_size=12))
def test_a_fuller_match_helps_only_if_the_option_is_appropriate(options):
    first, *rest = options
    before = figures(options)
    after = figures([first.model_copy(update={"match": "full"}), *rest])

    assert all(0 <= figure <= 1 for figure in before.values())
    assert before == pytest.approx(figures(options[::-1]))
    if first.appropriate:
        assert all(after[name] >= before[name] for name in before)
    else:
        assert after["recall"] == before["recall"] and after["precision"] <= before["precision"]
