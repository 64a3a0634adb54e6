"""A site's TOML files, at and past their limits."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.settings import load_settings
from mdt.toml_files import read_toml


@pytest.mark.parametrize("part", ["a", ' "a.b" ', "\t'a'", r'"\""', '""'])
@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "[[{}]]", "x = {{ {} = 1 }}"])
def test_a_huge_dotted_key_is_refused_before_it_is_parsed(line, part):
    Path("mdt.toml").write_text("port = 1\n" + line.format(".".join([part] * 100_000)))

    with pytest.raises(Problem, match="Line 2 has a key of over 16 dotted parts"):
        load_settings()


def test_full_stops_in_values_and_comments_are_no_key():
    prose, numbers = "Stop. Check. Give 0.5 mg b.d. then. " * 500, [n / 10 for n in range(5000)]
    Path("rules.toml").write_text(f"# {'.' * 99}\na.b.c = '{prose}'\nnumbers = {numbers}")

    assert read_toml(Path("rules.toml")) == {"a": {"b": {"c": prose}}, "numbers": numbers}


@given(st.text("a.\"'\\[]{}= \n#", max_size=12), st.integers(1, 2000))
def test_any_text_gives_tables_or_a_problem(tmp_path_factory, piece, times):
    (file := tmp_path_factory.getbasetemp() / "any.toml").write_text(piece * times)
    try:
        assert isinstance(read_toml(file), dict)
    except Problem as problem:
        assert str(file) in str(problem)
