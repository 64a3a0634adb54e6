from mdt.backoff import Backoff


def test_waits_double_up_to_the_longest():
    backoff = Backoff(first=15, longest=100)

    assert [backoff.after(failures) for failures in range(1, 6)] == [15, 30, 60, 100, 100]
    assert backoff.after(100_000) == 100
