"""openFDA, PubMed and ClinicalTrials.gov on loopback, with invented replies in their real shapes.

    async with ServicesStandIn() as services:
        await PubMed(session, services.url).search("apixaban")

One address serves all three. A search finds the entries that hold all its words.
"""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from aiohttp import web
from aiohttp.test_utils import TestServer


def label(*substances, brand=None, route="ORAL", date="20240101", **sections):
    generic = " AND ".join(substances).upper()
    return {
        "set_id": f"00000000-0000-0000-0000-0000{date}",
        "effective_time": date,
        "openfda": {
            "generic_name": [generic],
            "brand_name": [brand or generic.title()],
            "substance_name": [substance.upper() for substance in substances],
            "route": [route],
        },
        **{name: [text] for name, text in sections.items()},
    }


def article(pmid, title, abstract, kind="Journal Article", link="CommentIn"):
    return (
        f'<PubmedArticle><MedlineCitation><PMID Version="1">{pmid}</PMID><Article><Journal>'
        "<JournalIssue><PubDate><Year>2024</Year></PubDate></JournalIssue>"
        "<ISOAbbreviation>J Invented Med</ISOAbbreviation></Journal>"
        f"<ArticleTitle>{escape(title)}</ArticleTitle>"
        f'<Abstract><AbstractText Label="RESULTS">{abstract}</AbstractText></Abstract>'
        f"<PublicationTypeList><PublicationType>{kind}</PublicationType></PublicationTypeList>"
        f'</Article><CommentsCorrectionsList><CommentsCorrections RefType="{link}">'
        "<PMID>1</PMID></CommentsCorrections></CommentsCorrectionsList>"
        "</MedlineCitation></PubmedArticle>"
    )


def study(number, title, summary):
    return {
        "protocolSection": {
            "identificationModule": {"nctId": number, "briefTitle": title},
            "statusModule": {"overallStatus": "RECRUITING"},
            "designModule": {"phases": ["PHASE3"]},
            "descriptionModule": {"briefSummary": summary},
        }
    }


WARFARIN = label(
    "warfarin sodium",
    boxed_warning="Can cause major or fatal bleeding.",
    contraindications="Pregnancy, except with a mechanical heart valve.",
    drug_interactions="Amiodarone and fluconazole raise the INR.",
    dosage_and_administration="Adjust the dose to the INR.",
)
PMID = "99000001"
ARTICLE = article(PMID, "Apixaban or warfarin in atrial fibrillation.", "Apixaban bled less.")
NCT = "NCT99000001"
STUDY = study(NCT, "Apixaban in Atrial Fibrillation on Dialysis", "Compares it with warfarin.")


@dataclass
class Received:
    path: str
    query: dict
    at: float


@dataclass
class ServicesStandIn:
    labels: list = field(default_factory=lambda: [WARFARIN])
    articles: dict = field(default_factory=lambda: {PMID: ARTICLE})
    studies: list = field(default_factory=lambda: [STUDY])
    requests: list = field(default_factory=list)
    # Responses to give, in order, before the usual ones.
    scripted: list = field(default_factory=list)
    down: bool = False
    delay: float = 0

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/{path:.*}", self._answer)
        self._server = TestServer(app, host="127.0.0.1")
        await self._server.start_server()
        self.url = str(self._server.make_url("")).rstrip("/")
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    async def _answer(self, request):
        self.requests.append(Received(request.path, dict(request.query), time.monotonic()))
        await asyncio.sleep(self.delay)
        if self.scripted:
            return self.scripted.pop(0)
        if self.down:
            raise web.HTTPServiceUnavailable
        routes = {
            "/drug/label.json": self._labels,
            "/esearch.fcgi": self._search,
            "/efetch.fcgi": self._fetch,
            "/studies": self._studies,
        }
        if request.path not in routes:
            raise web.HTTPNotFound
        return routes[request.path](request.query)

    def _labels(self, query):
        found = [label for label in self.labels if _label_matches(query["search"], label)]
        skip, limit = int(query.get("skip", 0)), int(query.get("limit", 1))
        if not (page := found[skip : skip + limit]):
            error = {"code": "NOT_FOUND", "message": "No matches found!"}
            return web.json_response({"error": error}, status=404)
        meta = {"results": {"skip": skip, "limit": limit, "total": len(found)}}
        return web.json_response({"meta": meta, "results": page})

    def _search(self, query):
        ids = [pmid for pmid, xml in self.articles.items() if _holds(query["term"], xml)]
        result = {"count": str(len(ids)), "idlist": ids[: int(query.get("retmax", 20))]}
        return web.json_response({"header": {"type": "esearch"}, "esearchresult": result})

    def _fetch(self, query):
        xml = "".join(self.articles[pmid] for pmid in sorted(query["id"].split(",")))
        return web.Response(
            text=f"<PubmedArticleSet>{xml}</PubmedArticleSet>", content_type="text/xml"
        )

    def _studies(self, query):
        found = [study for study in self.studies if _holds(query["query.term"], json.dumps(study))]
        start = int(query.get("pageToken", 0))
        end = start + int(query.get("pageSize", 10))
        more = {"nextPageToken": str(end)} if end <= len(found) else {}
        return web.json_response({"studies": found[start:end], **more})


def _holds(terms, text):
    """Every term is needed but one after NOT, and any word will do for a term in brackets."""
    return all(
        any(word.lower() in text.lower() for word in re.findall(r"\w+", term.replace(" OR ", " ")))
        != bool(negated)
        for negated, term in re.findall(r"(NOT )?(\(.*?\)|\w+)", terms)
    )


def _label_matches(search, label):
    def matches(name, exact, phrase):
        values = label["openfda"].get(name, [])
        return phrase in values if exact else _holds(phrase, " ".join(values))

    return any(
        all(matches(*clause) for clause in re.findall(r'openfda\.(\w+)(\.exact)?:"(.*?)"', choice))
        for choice in search.split(" OR ")
    )
