import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.evaluation.report.plots import axis
from mdt.evaluation.scoring import statistics as s

COUNT = st.integers(0, 500)


@pytest.mark.parametrize(
    ("count", "n", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (29, 29, (0.8830, 1))],
)
def test_wilsons_interval(count, n, interval):
    assert s.wilson(count, n) == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize(
    ("table", "interval"),
    [((36, 12, 2, 0), (0.0569, 0.3404)), ((20, 12, 2, 16), (0.0562, 0.3292))],
)
def test_newcombes_paired_interval(table, interval):
    assert s.paired_difference(*table).interval == pytest.approx(interval, abs=1e-4)


@given(COUNT, COUNT, COUNT, st.integers(1, 500))
def test_a_paired_interval_holds_its_difference_and_turns_round_with_it(both, won, lost, neither):
    found = s.paired_difference(both, won, lost, neither)
    low, high = found.interval

    assert -1 <= low <= found.value <= high <= 1 and low < high
    assert s.paired_difference(both, lost, won, neither).interval == pytest.approx((-high, -low))


def test_macro_f1_weighs_each_class_alike_and_a_failure_as_a_miss():
    found = s.macro_f1(list("AAAABC"), ["A", "A", "A", None, "A", "C"])

    assert found.value == pytest.approx((6 / 8 + 0 + 1) / 3)
    assert found.interval[0] < found.value < found.interval[1]


def test_a_bootstrap_interval_is_as_wide_as_theory_says():
    assert s.mean([0, 1] * 200).interval == pytest.approx((0.451, 0.549), abs=0.006)


def test_p_values_are_exact_and_allow_for_their_number():
    assert [s.mcnemar(0, 0), s.mcnemar(5, 0), s.mcnemar(3, 3)] == [1, 1 / 16, 1]
    assert s.mcnemar(900, 1100) < 1e-4
    assert s.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@given(st.lists(st.integers(-(10**9), 10**9).map(lambda n: n / 10**4), min_size=1))
def test_an_axis_has_room_for_every_value(values):
    scale = axis(values)

    assert 2 <= len(scale.ticks) <= 6
    assert all(0 <= scale(value) <= 100 for value in values)
