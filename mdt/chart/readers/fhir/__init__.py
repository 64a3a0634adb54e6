"""A FHIR R4 record, reduced to what a panel needs. Name and address fields are never copied."""

from mdt.chart.readers.fhir.summary import fhir_lines

__all__ = ["fhir_lines"]
