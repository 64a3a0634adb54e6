"""Turns attached files into text that a panel can read, and entries for the chart."""

from mdt.chart.readers.document import Document
from mdt.chart.readers.essentials import essentials
from mdt.chart.readers.images import image_url
from mdt.chart.readers.limits import MAX_BYTES
from mdt.chart.readers.reading import read_document, read_record

__all__ = ["MAX_BYTES", "Document", "essentials", "image_url", "read_document", "read_record"]
