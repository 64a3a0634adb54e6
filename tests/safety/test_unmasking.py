from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.values import UserText
from mdt.safety.identifiers import deidentify
from mdt.safety.identifiers.unmasking import Alignment, with_dates

IDENTIFIERS = ["Mrs Ann Lee", "14 March 2025", "a.lee@example.org", "MRN 4471902", "and", ",", "\n"]


@given(*[st.lists(st.sampled_from(IDENTIFIERS), max_size=5)] * 3)
def test_a_masked_span_leads_back_to_the_words_as_written(before, inside, after):
    middle = " ".join(["fever", *inside, "with cough"])
    raw = " ".join([*before, "had", middle, *after])
    clean = deidentify(raw)[0]
    span = clean.index("fever"), clean.index("cough") + len("cough")

    assert Alignment(UserText(raw=raw, clean=clean)).written(*span) == middle


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Seen 3/4/2025", "Seen 2025-03-04 or 2025-04-03"),
        ("Seen in March 2025", "Seen in 2025-03"),
        ("Date........20250314 at noon", "Date........2025-03-14 at noon"),
    ],
)
def test_a_masked_date_is_shown_as_it_was_meant(written, shown):
    known = {"START:dmy": "2026-01-04", "START:mdy": "2026-01-04", "START:opened": "seen"}
    masked, new = deidentify(written, known)
    assert with_dates(masked, known | new) == shown


@pytest.mark.parametrize(
    "written", ["DOB...................04/01/1960", "Birth date" + " " * 40 + "19600401"]
)
def test_a_birth_date_far_from_its_label_is_masked_as_an_age(written):
    assert "[AGE" in deidentify(written)[0]


def test_a_name_does_not_take_the_first_word_of_the_next_sentence():
    masked = deidentify("Seen by Dr Brandt. Fever since. Prof. Hollis Stone agrees.")[0]
    assert masked == "Seen by Dr [NAME 1]. Fever since. Prof. [NAME 2] agrees."


def test_a_later_text_settles_a_date_that_could_be_read_two_ways():
    known = {"START:dmy": "2026-01-04", "START:mdy": "2026-01-04", "START:opened": "seen"}
    masked, new = deidentify("Biopsy on 3/1/2025", known)
    later = deidentify("Seen on 3/25/2025", known | new)[1]
    assert with_dates(masked, known | new | later) == "Biopsy on 2025-03-01"


def test_a_name_is_masked_alike_when_its_accents_are_stored_apart():
    note = "Seen with her son José Müller today."
    assert deidentify(normalize("NFD", note))[0] == "Seen with her son [NAME 1] today."
