"""Short dates, a clinician's corrections, and whose record a text is."""

from datetime import date

import pytest

from mdt.safety.identifiers import deidentify, identities, with_correction
from mdt.safety.identifiers.dates import Reading, mentions

TODAY = date(2026, 9, 15)


def dates_in(text):
    return [text[found.start : found.end] for found in mentions(text, TODAY)]


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("Admitted 28/12. OGD 29/12. Today 4/1 no further melaena.", ["28/12", "29/12", "4/1"]),
        ("Yesterday 9/3 she was well", ["9/3"]),
        ("Admitted 28/11. OGD 2/12.\n4/12: eating", ["28/11", "2/12", "4/12"]),
        ("Admitted 28/12, better 3/1, worse 9/6", ["28/12", "3/1"]),
        ("Admitted 28/6 with 3/7 cough, fell 2/7 ago", ["28/6"]),
        ("Seen 5/10/2026. Headache today 7/10, power today 4/5", ["5/10/2026"]),
        ("Vom 3. bis 12.4.2020 auf Station, OP am 5.4. mit Drainage", ["3.", "12.4.2020", "5.4."]),
        (
            "Seit 03.2019 bei uns, zuletzt 23. 4. 2021 und 4. Okt.",
            ["03.2019", "23. 4. 2021", "4. Okt"],
        ),
        ("K at 6 am 5.4. Repeat 4.9. Hb 10.11. See section 3.2.", []),
        ("Der Wert lag bei 4.2. Kalium und Natrium normal", []),
        ("Seen 9/20/2026. PHQ 9/27, ANA (1/80)", ["9/20/2026"]),
        ("Today 3/7 of antibiotics, yesterday 2/3 meals", []),
        ("cancer in 2/18 nodes, pN1a (2/14), review in 2/52, in 3/12, vision 6/60", []),
        ("Z.n. Resektion bei Karzinom pN1 (2/18), Schmerz 7/10 und Lymphknoten 3/21", []),
    ],
)
def test_a_short_pair_is_a_date_only_where_it_fits(text, dates):
    assert dates_in(text) == dates


@pytest.mark.parametrize(
    ("text", "year", "month"),
    [
        ("S/p CABG x 3 in 4/81.", 1981, 4),
        ("Rektumkarzinom (2/18), seither Nachsorge.", 2018, 2),
        ("Z.n. Apoplex 11/09 mit Hemiparese links", 2009, 11),
        ("MI (6/98)", 1998, 6),
    ],
)
def test_a_pair_can_be_a_month_and_year(text, year, month):
    assert [found.readings for found in mentions(text, TODAY)] == [(Reading(year, month, None),)]


def test_a_word_that_was_masked_can_be_kept_and_masked_again():
    text = "Seen by Dr Quillfeather on 3 May 2026"
    first, known = deidentify(text)
    known |= with_correction(known, "quillfeather", mask=False)
    assert deidentify(text, known)[0] == first.replace("[NAME 1]", "Quillfeather")

    known |= with_correction(known, "Quillfeather", mask=True)
    assert deidentify(text, known)[0] == first


def test_a_placeholder_can_be_named_in_place_of_its_words():
    known = deidentify("Mrs Okoro, MRN 448 1290")[1]
    known |= with_correction(known, "[NUMBER 1]", mask=False)

    assert deidentify("Mrs Okoro, MRN 448 1290", known)[0] == "Mrs [NAME 1], MRN 448 1290"


def test_a_missed_word_goes_however_it_is_typed_but_not_inside_another():
    known = with_correction({}, "the Big Cheese", mask=True)
    clean = deidentify("THE BIG CHEESE called about the big cheeseburger", known)[0]

    assert clean == "[NAME 1] called about the big cheeseburger"


def test_keeping_a_word_does_not_open_an_address_or_date_that_holds_it():
    known = with_correction({}, "may", mask=False)

    assert "may" not in deidentify("may@example.org on 3 May 2026", known)[0].lower()


def test_a_correction_needs_words():
    with pytest.raises(ValueError, match="words"):
        with_correction({}, " ?! ", mask=True)


@pytest.mark.parametrize(
    ("text", "names", "numbers"),
    [
        ("Patient: SMITH, José\tMRN: 88-12-40\nGP: Dr Anne Lowe", {"jose smith"}, {"881240"}),
        ("Re: Mrs Ann Brown, NHS number 943 476 5919", {"ann brown"}, {"9434765919"}),
        ("Mr Okafor, 78, fell. Wife Grace Okafor, 74, tel 0113 496 0123", {"okafor"}, set()),
        ("Imelda Prokop DOB 03/02/1948 seen by Dr Singh", {"imelda prokop"}, set()),
        ("Forename: Antonio\nSurname: Gil Mora\nMRN: 48213", {"antonio gil mora"}, {"48213"}),
        ("Nombre: Antonio.\nApellidos: Gil Mora.\nNHC: 48213.", {"antonio gil mora"}, {"48213"}),
        ("Discussed with Mr Patel, who will operate. Policy no. AB-56789", set(), set()),
        ("Her son Peter Hall, 45M, is a match. Donor MRN 4481290", set(), set()),
        ("Consultant name: Mary Jones\nNext of kin name: Tom Reed", set(), set()),
        ("Re: warfarin dosing", set(), set()),
    ],
)
def test_only_the_patients_own_name_and_number_say_whose_record_it_is(text, names, numbers):
    assert identities(text) == (names, numbers)
