import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.quotes import find_quote

TEXT = "Morphine 2.5 mg. Notable  T2–N1 “mass”,\nsize 12.5 cm. 左肺腺癌です"


@pytest.mark.parametrize(
    "quote", ["morphine 2.5 MG", 'T2-N1 "mass", size', '"2.5 mg."', "肺腺癌", "Notable T2"]
)
def test_a_quotation_is_found_whatever_its_case_spacing_and_marks(quote):
    assert find_quote(quote, TEXT)


@pytest.mark.parametrize(
    "quote", ["5 mg", "size 12", "no table", "table", ".", "", "Morphine ... mg"]
)
def test_part_of_a_word_or_number_is_no_quotation(quote):
    assert not find_quote(quote, TEXT)


@given(st.text(), st.text())
def test_any_quotation_gives_a_span_or_none(quote, text):
    start, end = find_quote(quote, text) or (0, 0)
    assert 0 <= start <= end <= len(text)
