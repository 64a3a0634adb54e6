"""Abstracts from PubMed, through NCBI's E-utilities."""

import json
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from mdt.case.values import Source
from mdt.evidence.services.service import (
    MAX_SOURCE_CHARACTERS,
    MAX_SOURCES,
    Service,
    boolean_query,
    excerpt,
)

# A retracted paper can have the link before it has the type. A notice is no evidence either.
_WITHDRAWN_TYPES = {
    "Retracted Publication", "Retraction of Publication", "Retraction Notice",
    "Expression of Concern",
}  # fmt: skip
_WITHDRAWN_LINKS = {
    "RetractionIn", "RetractionOf", "RetractedandRepublishedIn", "ExpressionOfConcernFor",
}  # fmt: skip
_CONCERN = "Its journal has published an expression of concern about it."


class PubMed(Service):
    name = "PubMed"
    default_url = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
    # NCBI allows 3 requests a second, or 10 with a key.
    rates = ((1, 0.36),)
    rates_with_key = ((1, 0.11),)

    async def _find(self, words: list[str]) -> list[Source]:
        database = {"db": "pubmed", "tool": "mdt-assistant"}
        # One page is enough. It has spares, to replace any that were retracted.
        page = {"retmode": "json", "sort": "relevance", "retmax": str(3 * MAX_SOURCES)}
        found = await self._get("/esearch.fcgi", {**database, **page, "term": boolean_query(words)})
        result = json.loads(found)["esearchresult"]
        if "ERROR" in result:
            raise self._problem("could not run the search")
        if not (ids := result["idlist"]):
            return []
        query = {**database, "retmode": "xml", "id": ",".join(ids)}
        articles = fromstring(await self._get("/efetch.fcgi", query))
        if articles.tag != "PubmedArticleSet":
            raise self._problem("could not fetch the abstracts")
        rank = {pmid: place for place, pmid in enumerate(ids)}
        ranked = sorted(articles, key=lambda article: rank.get(_pmid(article), len(ids)))
        return [_source(article) for article in ranked if _is_citable(article)]


def _pmid(article: Element) -> str:
    return article.findtext("*/PMID", "")


def _is_citable(article: Element) -> bool:
    kinds = {kind.text for kind in article.iter("PublicationType")}
    withdrawn = kinds & _WITHDRAWN_TYPES or _links(article) & _WITHDRAWN_LINKS
    return _pmid(article).isdigit() and not withdrawn


def _links(article: Element) -> set[str | None]:
    return {link.get("RefType") for link in article.iter("CommentsCorrections")}


def _source(article: Element) -> Source:
    """Returns a journal article, or a book or one of its chapters, as a source."""

    def first(*paths: str) -> str:
        return next(filter(None, (_text(article.find(f".//{path}")) for path in paths)), "")

    title = excerpt(first("ArticleTitle", "VernacularTitle", "BookTitle"), 250)
    journal = first("Journal/ISOAbbreviation", "Journal/Title", "BookTitle")
    year = first("PubDate/Year", "PubDate/MedlineDate")[:4]
    concern = f". {_CONCERN}" if "ExpressionOfConcernIn" in _links(article) else ""
    return Source(
        title=f"PMID {_pmid(article)}: {title} {journal} {year}".strip() + concern,
        text=_abstract(article.findall(".//Abstract/AbstractText")),
        url=f"https://pubmed.ncbi.nlm.nih.gov/{_pmid(article)}/",
    )


def _abstract(sections: list[Element]) -> str:
    """Returns the abstract. A long one keeps its opening and its end, where the findings are."""
    labelled = (": ".join(filter(None, (part.get("Label"), _text(part)))) for part in sections)
    text = " ".join(labelled) or "No abstract is available."
    if len(text) <= MAX_SOURCE_CHARACTERS:
        return text
    ending = text[-MAX_SOURCE_CHARACTERS * 2 // 3 :].partition(". ")[2]
    return f"{excerpt(text, MAX_SOURCE_CHARACTERS - len(ending) - 1)} {ending}".strip()


def _text(node: Element | None) -> str:
    return "" if node is None else " ".join(_marked(node).split())


def _marked(node: Element) -> str:
    """Returns the text without its markup, but with 10<sup>9</sup> as 10^9."""
    inner = (node.text or "") + "".join(_marked(child) + (child.tail or "") for child in node)
    return f"^{inner}" if node.tag == "sup" else inner
