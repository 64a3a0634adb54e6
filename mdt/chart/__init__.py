"""The patient's chart: a case's sources in the order they were written, and their facts."""
