from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.case.values import Entry
from mdt.chart.model import Chart, Source
from mdt.chart.observations import measures
from mdt.safety.emergencies import find

TODAY = datetime(2027, 1, 4, 12, tzinfo=UTC)
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
as_message_and_file = pytest.mark.parametrize("attached", [False, True])


def chart_of(text, attached=True, entries=()):
    return Chart([Source("1", "Results", TODAY, text, attached, entries)], TODAY)


def potassium(chart):
    return {fact.value for fact in chart.latest("potassium")}


@as_message_and_file
@pytest.mark.parametrize(
    "text",
    [
        "K 7.1 on 3 Jan 2027. K 4.1 on 27 Dec 2026.",
        "Test\t03/01/2027\t27/12/2026\nK\t7.1\t4.1\nNa\t140\t139",
        "\t03/01/2027\t27/12/2026\nK\t7.1\t4.1",
        "03/01/2027\t27/12/2026\nK\t7.1\t4.1",
        "| Test | 3 Jan 2027 | 27 Dec 2026 |\n|---|---|---|\n| Potassium | 7.1 | 4.1 |",
        "| Test | Units | Range | 3 Jan 2027 | 27 Dec 2026 |\n"
        "|---|---|---|---|---|\n"
        "| Potassium | mmol/L | 3.5-5.3 | 7.1 H | 4.1 |",
        "| Test | Units | Range | 27 Dec 2026 | 3 Jan 2027 |\n"
        "| Potassium | mmol/L | 3.5-5.3 | 4.1 | 7.1 H |",
        "Test\t27 Dec 2026\t3 Jan 2027\nPotassium\t5.9 H\t7.1 HH",
        "Test\t27 Dec 2026\t3 Jan 2027\nPotassium (mmol/L)\t5.9*\t7.1*",
        "Test\t20 Dec 2026\t27 Dec 2026\t3 Jan 2027\nPotassium\t4.1\t\t7.1",
        "Test\t20 Dec 2026\t27 Dec 2026\t3 Jan 2027\nPotassium\t4.1\t-\t7.1",
        "Test\t20 Dec 2026\t27 Dec 2026\t3 Jan 2027\nPotassium\t4.1\thaemolysed\t7.1",
        "Test        03/01/27   27/12/26\nSodium      140        139\nPotassium   7.1        4.1",
        "Test        27/12/26   03/01/27\nSodium      140        139\nPotassium   4.1        7.1",
        "Test 03/01/27 27/12/26\nSodium 140 139\nPotassium 7.1 4.1",
        "Test 27/12/26 03/01/27\nSodium 140 139\nPotassium 4.1 7.1",
        "Test,2027-01-03,2026-12-27\nPotassium,7.1,4.1",
        "Test,2026-12-27,2027-01-03\nPotassium,4.1,7.1",
        "Date,Test,Value,Unit\n2027-01-03,Potassium,7.1,mmol/L\n2026-12-27,Potassium,4.1,mmol/L",
        "Date\tTest\tValue\n2027-01-03\tPotassium\t7.1\n2026-12-27\tPotassium\t4.1",
        "Test\tValue\tDate\nPotassium\t7.1\t2027-01-03\nPotassium\t4.1\t2026-12-27",
        "Potassium 7.1 mmol/L 03/01/2027\nPotassium 4.1 mmol/L 27/12/2026",
        "Potassium   7.1   mmol/L   (3.5-5.3)   H   03-Jan-2027 08:00\n"
        "Potassium   4.1   mmol/L   (3.5-5.3)       27-Dec-2026 08:00",
        "Date\tK\n3 Jan 2027\t7.1\n27 Dec 2026\t4.1",
        "Date\tNa\tK\n3 Jan 2027\t140\t7.1\n27 Dec 2026\t139\t4.1",
        "| Date | Na | K |\n|---|---|---|\n| 3 Jan 2027 | 140 | 7.1 |\n| 27 Dec 2026 | 139 | 4.1 |",
        "Date        Na    K\n03/01/27    140   7.1\n27/12/26    139   4.1",
        "Date,Na,K\n2027-01-03,140,7.1\n2026-12-27,139,4.1",
        "3/1 K 7.1\n27/12 K 4.1",
        "3 Jan - K 7.1\n27 Dec - K 4.1",
        "- 3 Jan: Na 140, K 7.1\n- 27 Dec: Na 139, K 4.1",
        "K: 7.1 (03/01/27), 4.1 (27/12/26)",
        "K: 4.1 (27/12/26), 7.1 (03/01/27)",
        "K 4.1 (27 Dec) -> 7.1 (3 Jan)",
        "K 7.1 (was 4.1 on 27 Dec)",
        "K 7.1 today, 4.1 last week",
        "K 7.1 today. K 4.1 last week",
        "K 7.1 today. K 4.1 on Monday.",
        "Today K 7.1. Yesterday K 4.1.",
        "K 7.1. On 27 Dec K was 4.1.",
        "Potassium:\n- 2027-01-03: 7.1\n- 2026-12-27: 4.1",
        "Potassium (mmol/L)\n03/01/2027  7.1\n27/12/2026  4.1",
        "Collected: 03/01/2027\nPotassium 7.1\n\nCollected: 27/12/2026\nPotassium 4.1",
        "Bloods 3 Jan 2027\nK 7.1\nBloods 27 Dec 2026\nK 4.1",
        "3 January 2027\nK 7.1\n\n27 December 2026\nK 4.1",
        "K 7.1 on 01/12/2026. K 4.1 on 02/11/2026. Seen 25/12/2026",
        "K 7.1 on 01/03/2027. K 4.1 on 12/27/2026.",
        "Transplanted on 2 May 2019, K 7.1",
        "Kalium 7,1 am 03.01.2027; Kalium 4,1 am 27.12.2026",
        "Test;03.01.2027;27.12.2026\nKalium;7,1;4,1",
        "Test;27.12.2026;03.01.2027\nKalium;4,1;7,1",
        "Test\tCurrent\tPrevious\nK\t7.1\t4.1",
        "Test\tPrevious\tCurrent\nK\t4.1\t7.1",
        "Date: 3 Jan 2026\nK 4.0\n\nUndated:\nK 7.1",
        "Test\tCollected\tReported\tValue\n"
        "K\t3 Jan 2027\t4 Jan 2027\t7.1\n"
        "K\t27 Dec 2026\t28 Dec 2026\t4.1",
        "Date: 3 Jan 2026\nK 7.1 now",
        "Test\tErgebnis\t27.12.2026\nKalium\t7,1\t4,1",
        "23:00 K 4.1\n02:00 K 7.1",
    ],
)
def test_the_latest_result_counts_however_it_is_laid_out(text, attached):
    assert potassium(chart_of(text, attached)) == {7.1}


@as_message_and_file
@pytest.mark.parametrize(
    ("text", "latest"),
    [
        ("Date\tTime\tNa\tK\n3 Jan 2027\t18:00\t140\t4.1\n3 Jan 2027\t06:00\t139\t7.1", {4.1}),
        ("3 Jan 2027 18:00 K 4.4\n3 Jan 2027 06:00 K 7.1", {4.4}),
        ("3 Jan 2027: K 4.4\n3 Jan 2027: K 7.1", {4.4, 7.1}),
        ("3 Jan 2027: K 7.1, repeat 4.4", {4.4}),
        ("K 7.1 at 14:00, K 5.1 at 08:00", {5.1, 7.1}),
        ("11:00 K 7.1\n08:00 K 5.1", {5.1, 7.1}),
        ("K 7.1 on 01/12/2026. K 4.1 on 02/11/2026.", {4.1, 7.1}),
    ],
)
def test_results_of_one_day_or_with_two_way_dates_all_count_unless_ordered(text, latest, attached):
    assert potassium(chart_of(text, attached)) == latest


def test_a_unit_in_another_cell_is_used():
    chart = chart_of("Test\tUnits\t3 Jan 2027\nGlucose\tmg/dL\t30")
    assert chart.latest("glucose")[0].value == pytest.approx(1.665)


@pytest.mark.parametrize("days", [("2027-01-03", "2026-12-27"), ("2026-12-27", "2027-01-03")])
def test_entries_that_share_a_row_keep_their_own_dates(days):
    values = {"2027-01-03": 7.1, "2026-12-27": 4.1}
    entries = [
        Entry(kind="observation", name="Potassium", start=0, end=9, value=values[day], when=day)
        for day in days
    ]
    assert potassium(chart_of("Potassium", entries=entries)) == {7.1}


@pytest.mark.parametrize(
    ("filed", "latest"),
    [("K 7.1 on 3 Jan 2026", {4.1}), ("K 7.1", {7.1}), ("K 7.1 on 4 Jan 2027", {7.1})],
)
def test_a_file_that_comes_after_a_message_wins_unless_it_is_dated_earlier(filed, latest):
    typed = Source("1", "Message", TODAY - timedelta(hours=1), "K 4.1")
    assert potassium(Chart([Source("2", "File", TODAY, filed, True), typed], TODAY)) == latest


@quick
@given(
    st.lists(st.integers(0, 80), min_size=2, max_size=6, unique=True),
    st.sampled_from(["%Y-%m-%d", "%d %b %Y", "%d-%b-%Y", "%b %d %Y"]),
    st.sampled_from(["\t", " | ", ",", ";", "    "]),
    st.sampled_from(["wide", "long", "labels across"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_no_order_of_a_tables_dates_changes_the_latest(ages, style, separator, layout, newline):
    days = [(date(2027, 1, 3) - timedelta(days=age)).strftime(style) for age in ages]
    values = [f"{2 + age / 10:.1f}" for age in ages]
    results = list(zip(days, values, strict=True))
    table = {
        "wide": [["Test", *days], ["Potassium", *values]],
        "long": [["Date", "Test", "Value"], *([day, "Potassium", v] for day, v in results)],
        "labels across": [["Date", "Na", "K"], *([day, "140", v] for day, v in results)],
    }[layout]
    text = newline.join(separator.join(row) for row in table)
    assert potassium(chart_of(text)) == {round(2 + min(ages) / 10, 1)}


PIECES = [
    *[
        "K",
        "Na",
        "BP",
        "weight",
        "age",
        "DOB",
        "creatinine",
        "eGFR",
        "Date:",
        "Undated:",
        "FH:",
        "PMH:",
        "no",
        "denies",
        "was",
        "on",
        "at",
    ],
    *[
        "7.1",
        "0",
        "120/80",
        "70M",
        "3/1",
        "27/12",
        "29/02/2024",
        "31/12/9999",
        "0001-01-01",
        "01/02/03",
        "23:59",
        "zzzz",
    ],
    *["3 Jan 2027", "Dec 2026", "[struck out: ", "]", "\n", "\n\n", "\t", "|", ",", ";", "  "],
    *["İ", "ß", "²", "☐", "\r", "(", ")", ":", "-", "chest pain", "seven point one"],
]


@quick
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=40), min_size=1, max_size=3), st.data())
def test_no_text_breaks_the_chart(texts, data):
    sources = [
        Source(str(n), "Any", TODAY, data.draw(st.sampled_from(["", " "])).join(text), n % 2 == 0)
        for n, text in enumerate(texts)
    ]
    chart = Chart(sources, TODAY)
    for fact in [*chart.clearances, *(f for name in measures() for f in chart.latest(name))]:
        assert fact.quote.strip()
        assert fact.time <= TODAY
    assert {flag.name for flag in find(chart, new={"0"})} <= {flag.name for flag in find(chart)}
