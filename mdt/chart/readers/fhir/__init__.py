"""Reads FHIR, from DSTU2 to R5, as JSON or XML. Names, addresses and numbers are never copied."""

from mdt.chart.readers.fhir.bundle import from_xml
from mdt.chart.readers.fhir.resources import read_fhir

__all__ = ["from_xml", "read_fhir"]
