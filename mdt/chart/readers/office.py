"""Opens the zip archive that a Word or Excel file is, and finds the drawings that both hold."""

import posixpath
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer
from mdt.chart.readers.flow import BREAK, PICTURE, Embedded, Piece, Run
from mdt.chart.readers.markup import Element, parse_xml, tag


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, data: bytes, out: Writer) -> None:
        self.out = out
        self.parts: dict[str, bytes] = {}
        with ZipFile(BytesIO(data)) as archive:
            out.spend(limits.UNPACKED, sum(part.file_size for part in archive.infolist()))
            for part in archive.infolist():
                with archive.open(part) as file:  # A plain `read` unpacks past a misstated size.
                    self.parts[part.filename.replace("\\", "/")] = file.read(part.file_size + 1)
        xml = [data for name, data in self.parts.items() if name.endswith(".xml")]
        limits.ELEMENTS.check(sum(data.count(b"<") - data.count(b"</") for data in xml))

    def main(self) -> str:
        """The name of the part that holds the document or the workbook."""
        return next(self.linked("", "officeDocument"), "")

    def xml(self, part: str) -> Element:
        self.out.spend(limits.UNPACKED, len(self.parts[part]) // 10)  # It may be linked often.
        return parse_xml(self.parts[part], self.out)

    def links(self, part: str) -> dict[str, Link]:
        """What a part refers to inside the archive, by id. Outside addresses are left out."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for link in self.xml(listing) if listing in self.parts else []:
            target = posixpath.join("/", folder, unquote(link.get("Target", "")))
            target = posixpath.normpath(target).lstrip("/")
            if target in self.parts:
                links[link.get("Id")] = Link(link.get("Type", "").rpartition("/")[2], target)
        return links

    def linked(self, part: str, *kinds: str) -> Iterator[str]:
        return (link.part for link in self.links(part).values() if link.kind in kinds)

    def drawn(self, element: Element, links: dict[str, Link]) -> list[Piece] | None:
        """What a picture, chart, diagram or text box gives. None for any other element."""
        match tag(element):
            case "blip" | "imagedata":
                link = links.get(attribute(element, "embed") or attribute(element, "id"))
                return [Embedded(PICTURE, self.parts[link.part] if link else b"")]
            case "chart":
                return [Embedded("A chart")]
            case "relIds":
                return [Embedded("A diagram")]
            case "contentPart":
                return [Embedded("Handwriting")]
            case "txBody":
                return [piece for p in element.iter("{*}p") for piece in (*_runs(p), BREAK)]
        return None


def _runs(paragraph: Element) -> Iterator[Run]:
    for text in paragraph.iter("{*}t", "{*}br"):
        style = text.getparent().find("{*}rPr")
        looks = {} if style is None else style.attrib
        struck = looks.get("strike", "noStrike") != "noStrike"
        raised = looks.get("baseline", "0")[0] not in "0-"
        yield BREAK if tag(text) == "br" else Run(text.text or "", struck, raised)


def attribute(element: Element | None, name: str = "val") -> str:
    """The value of an attribute, in whichever namespace."""
    pairs = [] if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")
