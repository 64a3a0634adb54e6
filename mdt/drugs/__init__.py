"""What is known of drugs: their names, classes, interactions and doses."""

from pathlib import Path

DATA = Path(__file__).with_name("data")
