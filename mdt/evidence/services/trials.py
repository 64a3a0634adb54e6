"""Open trials from ClinicalTrials.gov, through version 2 of its API."""

import json
import re
from typing import Any

from mdt.case.values import Source
from mdt.evidence.services.service import MAX_PAGES, MAX_SOURCES, Service, boolean_query, excerpt

_FIELDS = (
    "NCTId,BriefTitle,OverallStatus,Phase,Condition,InterventionName,MinimumAge,MaximumAge,"
    "BriefSummary"
)
# Words of the search language that need no brackets. ALL is also a leukaemia.
_RESERVED = {"all", "missing"}


class Trials(Service):
    name = "ClinicalTrials.gov"
    default_url = "https://clinicaltrials.gov/api/v2"
    # At most 50 in any minute, the limit that its users report.
    rates = ((10, 15),)

    async def _find(self, words: list[str]) -> list[Source]:
        query = {
            "query.term": boolean_query([f'"{w}"' if w in _RESERVED else w for w in words]),
            "filter.overallStatus": "RECRUITING,NOT_YET_RECRUITING",
            "sort": "@relevance",
            "fields": _FIELDS,
            "pageSize": str(MAX_SOURCES),
        }
        sources: list[Source] = []
        # A page may be short or empty although more follow.
        for _ in range(MAX_PAGES):
            page = json.loads(await self._get("/studies", query))
            sources += [_source(study["protocolSection"]) for study in page["studies"]]
            if len(sources) >= MAX_SOURCES or not page.get("nextPageToken"):
                break
            query["pageToken"] = page["nextPageToken"]
        return sources


def _source(study: dict[str, Any]) -> Source:
    def field(module: str, name: str) -> Any:
        return study.get(f"{module}Module", {}).get(name, "")

    number = field("identification", "nctId")
    if not re.fullmatch(r"NCT\d{8}", number):
        raise ValueError("not an NCT number")
    treatments = [item.get("name", "") for item in field("armsInterventions", "interventions")]
    facts = {
        "Status": field("status", "overallStatus").replace("_", " ").lower(),
        "Phase": "/".join(p.replace("PHASE", "") for p in field("design", "phases") if p != "NA"),
        "Conditions": ", ".join(field("conditions", "conditions")),
        "Interventions": ", ".join(treatments),
        "Minimum age": field("eligibility", "minimumAge"),
        "Maximum age": field("eligibility", "maximumAge"),
    }
    summary = [f"{label}: {excerpt(fact, 250)}." for label, fact in facts.items() if fact]
    return Source(
        title=f"{number}: {field('identification', 'briefTitle')}",
        text=excerpt(" ".join([*summary, field("description", "briefSummary")])),
        url=f"https://clinicaltrials.gov/study/{number}",
    )
