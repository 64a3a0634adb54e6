import sys

import pytest


@pytest.fixture
def no_ocr(monkeypatch):
    """A site that has not installed the extra."""
    monkeypatch.setitem(sys.modules, "rapidocr", None)
