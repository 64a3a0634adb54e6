from hypothesis import given
from hypothesis import strategies as st

from mdt.case.passages import passages
from mdt.case.voting import count

SEATS = st.sampled_from("abcdefg")
ANSWERS = st.dictionaries(SEATS, st.sampled_from(["PE", "pe.", "Embolism", "Pneumonia", "Asthma"]))


@given(ANSWERS, st.lists(st.lists(SEATS), max_size=4), st.integers(0, 3))
def test_however_the_lead_groups_them_each_opinion_is_counted_once(answers, groups, silent):
    tally = count(answers, len(answers) + silent, groups)
    most = max(map(len, tally.positions.values()), default=0)

    assert sorted(seat for held in tally.positions.values() for seat in held) == sorted(answers)
    assert (tally.consensus == "agreed") == (most == tally.seats >= 2)
    assert (tally.answer is not None) == (most >= 2 and most > tally.seats / 2)


@given(st.text(" .\nab", max_size=200), st.integers(2, 30))
def test_passages_join_up_to_the_text(text, size):
    pieces = passages(text, size)

    assert "".join(pieces) == text
    assert all(0 < len(piece) <= size for piece in pieces)
