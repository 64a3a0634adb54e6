from datetime import UTC, datetime, timedelta

import pytest

from mdt.case.values import Entry
from mdt.chart.model import Chart, Source
from mdt.safety.emergencies import find

TODAY = datetime(2027, 1, 4, 12, tzinfo=UTC)


def thread(*told):
    """Each text as a message, or each dict as a file, a minute apart. Their ids count from 0."""
    sources = []
    for number, each in enumerate(told):
        fields = {"written": each} if isinstance(each, str) else {"attached": True, **each}
        at = TODAY - timedelta(minutes=len(told) - number)
        sources.append(Source(id=str(number), name="Message", at=at, **fields))
    return Chart(sources, TODAY)


def names(chart, new=None):
    return {flag.name for flag in find(chart, new=new)}


def raised_by_last(*told):
    return names(thread(*told), {str(len(told) - 1)})


@pytest.mark.parametrize(
    ("first", "last", "quoted"),
    [
        ("58F, day 8 after chemotherapy. Nausea.", "Temp now 38.6", "chemotherapy"),
        ("12-day-old boy with a sticky eye", "Temp now 38.6", "12-day-old"),
        ("DOB 23 December 2026. Sticky eye.", "Temp now 38.6", "December"),
        ("31F, 34 weeks pregnant, with heartburn", "BP now 172/114", "pregnant"),
    ],
)
def test_a_new_sign_is_read_with_the_background_above_it(first, last, quoted):
    assert not names(thread(first, "Thanks"))
    assert not names(thread(last))
    flags = find(thread(first, "Thanks", last), new={"2"})
    assert any(quoted in flag.quote and last[-4:] in flag.quote for flag in flags)


def test_background_that_comes_after_the_sign_raises_the_alert():
    assert raised_by_last("58F, temp 38.6", "She had chemotherapy 8 days ago")


@pytest.mark.parametrize("chat", ["Thanks, on my way", "The chemotherapy unit knows"])
def test_a_chat_message_does_not_raise_an_old_alert_again(chat):
    told = ("58F, day 8 after chemotherapy, temp 38.6", chat)
    assert names(thread(*told))
    assert not raised_by_last(*told)


def test_an_older_source_cannot_silence_a_new_one():
    alone = names(thread("Sats 87% on air, gasping, RR 32"))
    told = ("70M with COPD", "Sats 87% on air, gasping, RR 32")
    assert alone
    assert alone <= raised_by_last(*told) <= names(thread(*told))


def test_a_childs_vital_signs_are_judged_by_the_age_given_earlier():
    assert names(thread("HR 150, BP 75/45, RR 45"))
    assert not raised_by_last("10-day-old girl with a sticky eye", "HR 150, BP 75/45, RR 45")


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("70M, K 7.1", "That sample was haemolysed. Repeat K 4.4"),
        ("60M, crushing chest pain, sweaty", "Sorry, wrong note: no chest pain"),
        ("40F with stridor", "No stridor now"),
    ],
)
def test_a_fact_since_corrected_no_longer_counts(first, later):
    assert names(thread(first, "Thanks"))
    assert not names(thread(first, later))


def test_denying_something_else_corrects_nothing():
    assert names(thread("40F with stridor", "No wheeze, no drooling"))


@pytest.mark.parametrize(("day", "alert"), [("3 Jan 2027", True), ("3 Jan 2026", False)])
def test_what_a_file_dates_long_ago_raises_nothing(day, alert):
    for finding in ("Potassium 7.1", "Crushing chest pain, sweaty and grey."):
        assert bool(names(thread("70M", {"written": f"Date: {day}\n\n{finding}"}))) == alert


@pytest.mark.parametrize(
    ("head", "alert"),
    [
        ("St Mary's Hospital\n\n12 March 2019\n\nDear Dr Lee,", False),
        ("Progress Note 2019-03-12", False),
        ("Name: A B    Date: 12/03/2019", False),
        ("Admission Date: 2019-03-12\nDischarge Date: 2019-03-15", False),
        ("Principal Date......20100205 0300", False),
        ("Birth date: 19500312", True),
        ("Re: Ann Lee\n12 March 1950\n\nDear Dr Lee,", True),
        ("Date of diagnosis: 12 March 2019", True),
        ("Referral\nCT report 12 March 2019", True),
        ("He keeps bees. " * 50 + "\nDischarge date: 12 March 2019", True),
    ],
)
def test_a_letter_is_as_old_as_the_date_at_its_head(head, alert):
    assert bool(names(thread({"written": f"{head}\n\nCrushing chest pain. K 7.1"}))) == alert


@pytest.mark.parametrize(("meant", "alert"), [("present", True), ("resolved", False)])
def test_an_entry_that_is_over_raises_nothing(meant, alert):
    entry = Entry(kind="condition", name="Septic shock", start=0, end=12, assertion=meant)
    assert bool(names(thread("70M", {"written": "Septic shock", "entries": [entry]}))) == alert


def test_the_worse_of_two_results_that_no_date_orders_counts():
    assert names(thread({"written": "Date\tNa\tK\n3 Jan 2027\t140\t7.1\n3 Jan 2027\t140\t4.1"}))


def test_a_second_reading_raises_nothing_and_removes_nothing():
    def with_reading(written, read):
        message = Source("0", "Message", TODAY, written)
        return Chart([message, Source("0", "Message", TODAY, read, second_reading=True)], TODAY)

    assert not names(with_reading("Feels fine", "Stridor. K 7.1"))
    assert names(with_reading("K 7.1", "K 4.1"))


def test_findings_are_joined_across_messages_but_not_across_long_records():
    filler = " He lives with his wife and keeps bees." * 30
    fever, neck = "He has a fever.", "He has a stiff neck."
    assert raised_by_last(fever, neck)
    assert raised_by_last({"written": neck + filler}, fever)
    assert not raised_by_last({"written": neck + filler}, {"written": fever + filler})
    assert not raised_by_last({"written": f"Annual review. {neck}{filler}"}, fever)
    assert raised_by_last(neck, {"written": f"Annual review. {neck}{filler}"}, fever)


def test_a_sign_from_last_week_is_not_joined_to_todays():
    def raised(first):
        old = Source("0", "Message", TODAY - timedelta(days=7), first)
        return names(Chart([old, Source("1", "Message", TODAY, "Temp 38.6")], TODAY), {"1"})

    assert not raised("He has a stiff neck")
    assert raised("He had chemotherapy today")


@pytest.mark.parametrize(("when", "alert"), [("2026-09-01", True), ("2015-09-01", False)])
def test_a_records_pregnancy_of_years_ago_is_no_background(when, alert):
    entry = Entry(kind="condition", name="Pregnant", start=0, end=8, when=when)
    assert bool(raised_by_last({"written": "Pregnant", "entries": [entry]}, "BP 172/114")) == alert


@pytest.mark.parametrize(("until", "alert"), [("2026-12-27", True), ("2012-10-02", False)])
def test_an_item_in_a_record_takes_the_date_that_closes_it(until, alert):
    listed = f"- Care plan: Oncology, 2011-02-27 until {until}\n  activity: chemotherapy\n- Other"
    assert bool(raised_by_last({"written": listed}, "Temp 38.6")) == alert


def test_a_medicine_that_is_still_taken_counts_however_long_ago_it_began():
    entry = Entry(kind="medicine", name="Paclitaxel", start=0, end=10, when="2024-01-01")
    assert raised_by_last({"written": "Paclitaxel", "entries": [entry]}, "Temp 38.6")


def test_the_reaction_that_an_allergy_records_is_not_happening_now():
    text = "Cashew nuts, reaction: Anaphylactic reaction, severe"
    entry = Entry(kind="allergy", name="Cashew nuts", start=0, end=len(text))
    assert not names(thread({"written": text, "entries": [entry]}))
