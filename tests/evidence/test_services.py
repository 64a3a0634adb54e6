import asyncio
import json
import re
import traceback
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from mdt.case.values import Problem
from mdt.evidence.services import DrugLabels, PubMed, Trials
from tests.standins.services import NCT, PMID, STUDY, ServicesStandIn, article, label, study

RECORDED = Path(__file__).parents[3] / "shared/data/services"
recorded = pytest.mark.skipif(not RECORDED.is_dir(), reason="the recorded replies are absent")
every_service = pytest.mark.parametrize("kind", [DrugLabels, PubMed, Trials])


@pytest.fixture
async def services():
    async with ServicesStandIn() as standin:
        yield standin


@pytest.fixture
async def client(services):
    async with aiohttp.ClientSession() as session:
        yield lambda kind, key="secret-key": kind(session, services.url, key)


def replay(name):
    return web.Response(body=(RECORDED / name).read_bytes())


async def test_a_label_gives_its_warning_interactions_and_dosing(client):
    warnings, interactions, dosing = await client(DrugLabels).search("Warfarin 5 mg interactions")
    assert warnings.title.startswith("US label for warfarin sodium")
    assert "fatal bleeding" in warnings.text and "Pregnancy" in warnings.text
    assert interactions.text == "Interactions: Amiodarone and fluconazole raise the INR."
    assert dosing.text == "Dosing: Adjust the dose to the INR."


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("losartan", "plain losartan"),
        ("Hyzaar", "combination"),
        ("losartan/hydrochlorothiazide", "combination"),
        ("hydrochlorothiazide", None),
        ("potassium", None),
        ("insulin", None),
        ("insulin glargine", "glargine"),
        ("paracetamol", "acetaminophen"),
        ("ciprofloxacin", "newer tablets"),
        ("ciprofloxacin ophthalmic", "drops"),
        ("ciprofloxacin iv", None),
        ("latanoprost", "only drops"),
    ],
)
async def test_the_label_is_for_the_drug_that_was_asked_for(client, services, terms, expected):
    combination = ("losartan potassium", "hydrochlorothiazide")
    services.labels = [
        *[label(*combination, brand="Hyzaar", contraindications="combination")] * 12,
        label("losartan potassium", contraindications="plain losartan"),
        label("insulin glargine", route="SUBCUTANEOUS", contraindications="glargine"),
        *[label("acetaminophen", "codeine phosphate", contraindications="with codeine")] * 50,
        label("acetaminophen", do_not_use="acetaminophen"),
        label("ciprofloxacin", route="OPHTHALMIC", date="20250101", contraindications="drops"),
        label("ciprofloxacin hydrochloride", date="20100101", contraindications="older tablets"),
        label("ciprofloxacin hydrochloride", contraindications="newer tablets"),
        label("latanoprost", route="OPHTHALMIC", contraindications="only drops"),
    ]
    texts = [source.text for source in await client(DrugLabels).search(terms)]
    assert texts == ([f"Contraindications: {expected}"] if expected else [])


async def test_a_long_boxed_warning_leaves_room_for_the_contraindications(client, services):
    services.labels = [
        label("x", boxed_warning="Danger. " * 900, contraindications="Never. " * 900)
    ]
    [source] = await client(DrugLabels).search("x")
    assert len(source.text) <= 1200
    assert "Contraindications: Never." in source.text
    assert source.text.count("[excerpt]") == 2


async def test_a_label_with_three_kinds_of_warning_gives_all_three(client, services):
    long = {"boxed_warning": "Danger. " * 900, "warnings_and_cautions": "Watch. " * 900}
    services.labels = [label("x", contraindications="Pregnancy.", **long)]
    [source] = await client(DrugLabels).search("x OR y")
    boxed, contraindications, warnings = source.text.split("\n")
    assert 1100 < len(source.text) <= 1200
    assert contraindications == "Contraindications: Pregnancy."
    assert boxed.startswith("Boxed warning: Danger.") and boxed.endswith("[excerpt]")
    assert warnings.startswith("Warnings: Watch.") and warnings.endswith("[excerpt]")


async def test_a_retraction_is_known_by_its_link_and_a_notice_is_not_cited(client, services):
    marks = [
        {"link": "RetractionIn"},
        {"link": "RetractionOf"},
        {"kind": "Retraction Notice"},
        {"link": "RetractedandRepublishedIn"},
        {"link": "ExpressionOfConcernIn"},
        {"link": "ErratumIn"},
    ]
    services.articles = {str(n): article(n, "Sepsis.", "", **m) for n, m in enumerate(marks)}
    doubted, corrected = await client(PubMed).search("sepsis")
    assert doubted.title.startswith("PMID 4") and "expression of concern" in doubted.title
    assert corrected.title == "PMID 5: Sepsis. J Invented Med 2024"


async def test_alternatives_widen_a_search_and_an_exclusion_narrows_it(client, services):
    titles = {"1": "Apixaban in dialysis", "2": "Warfarin in dialysis", "3": "Warfarin in valves"}
    services.articles = {pmid: article(pmid, title, "") for pmid, title in titles.items()}
    either = await client(PubMed).search("dialysis apixaban OR warfarin")
    without = await client(PubMed).search("warfarin NOT dialysis")
    assert [source.title[5] for source in either + without] == ["1", "2", "3"]


async def test_abstracts_come_best_first_and_none_is_retracted(client, services):
    kinds = {"8": "Retracted Publication"}
    services.articles = {
        pmid: article(pmid, "Sepsis.", "Over 10<sup>9</sup>/L.", kinds.get(pmid, "Review"))
        for pmid in "98765"
    }
    sources = await client(PubMed).search("sepsis")
    assert [source.title for source in sources] == [
        f"PMID {pmid}: Sepsis. J Invented Med 2024" for pmid in "976"
    ]
    assert sources[0].text == "RESULTS: Over 10^9/L."
    assert sources[0].url == "https://pubmed.ncbi.nlm.nih.gov/9/"


async def test_a_long_abstract_keeps_its_conclusion(client, services):
    services.articles = {"1": article("1", "Sepsis.", "We measured it. " * 200 + "It was harmful.")}
    [source] = await client(PubMed).search("sepsis")
    assert len(source.text) <= 1200
    assert "[excerpt]" in source.text and source.text.endswith("It was harmful.")


async def test_trials_are_sought_past_an_empty_page(client, services):
    services.scripted = [web.json_response({"studies": [], "nextPageToken": "0"})]
    [source] = await client(Trials).search("apixaban dialysis")
    assert source.title.startswith(NCT)
    assert source.text == "Status: recruiting. Phase: 3. Compares it with warfarin."
    first, second = services.requests
    assert second.query == {**first.query, "pageToken": "0"}


async def test_three_trials_are_enough(client, services):
    services.studies = [STUDY] * 20
    assert len(await client(Trials).search("apixaban")) == 3
    assert len(services.requests) == 1


@every_service
async def test_no_match_is_not_an_error(client, kind):
    assert await client(kind).search("unobtainium") == []


@every_service
async def test_nothing_is_sent_when_no_terms_remain(client, services, kind):
    assert await client(kind).search(' [NAME 1] [DAY +3] "*" AND ') == []
    assert not services.requests


@pytest.mark.parametrize(
    ("terms", "sent"),
    [
        ('[NAME 1] sepsis[ti] OR (x*) NOT "y" &retmax=9', "(sepsis OR x) NOT y retmax 9"),
        (
            "dialysis apixaban or warfarin AND NOT valve",
            "dialysis (apixaban OR warfarin) NOT valve",
        ),
        ("NOT asthma OR cough not settling OR", "cough settling"),
        ("a b c d e f g h NOT i", "a b c d e f g h"),
        ("HER2-positive Crohn's Sjögren 2.5 [NAME", "her2-positive crohn's sjögren 2.5"),
        ("a b c d e f g h i j", "a b c d e f g h"),
        ("pneumonoconiosis " * 8, " ".join(["pneumonoconiosis"] * 5)),
    ],
)
async def test_only_a_few_plain_words_leave(client, services, terms, sent):
    await client(PubMed).search(terms)
    await client(Trials).search(terms)
    assert services.requests[0].query["term"] == services.requests[1].query["query.term"] == sent


async def test_terms_cannot_become_part_of_a_query_language(client, services):
    await client(Trials).search("relapsed ALL")
    await client(DrugLabels).search('x" AND _exists_:*')
    assert services.requests[0].query["query.term"] == 'relapsed "all"'
    assert set(re.findall(r'"(.*?)"', services.requests[-1].query["search"])) == {
        "x",
        "exists",
        "x exists",
    }


@every_service
async def test_a_key_goes_only_to_a_service_that_takes_one(client, services, kind):
    await client(kind).search("warfarin")
    keys = {request.query.get("api_key") for request in services.requests}
    assert keys == {None if kind is Trials else "secret-key"}


@every_service
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"status": 500, "text": "warfarin secret-key"}, "error 500"),
        ({"status": 404, "text": "Not found"}, "error 404"),
        ({"status": 403}, "API key"),
        ({"status": 302, "headers": {"Location": "/elsewhere"}}, "error 302"),
        ({"status": 429, "headers": {"Retry-After": "60"}}, "too many requests"),
        ({"text": "<html>Sign in</html>"}, "could not be read"),
        ({"text": ""}, "could not be read"),
        ({"text": "[]"}, "could not be read"),
        ({"text": '{"error": "warfarin"}'}, "could not be read"),
        ({"body": b" " * 21 * 2**20}, "too large"),
    ],
)
async def test_a_failure_is_told_without_the_terms_or_the_key(
    client, services, kind, reply, reason
):
    services.scripted = [web.Response(**reply)]
    terms = "warfarin"
    with pytest.raises(Problem, match=reason) as failure:
        await client(kind).search(terms)
    assert not re.search("warfarin|secret", "".join(traceback.format_exception(failure.value)))
    assert len(services.requests) == 1


@pytest.mark.parametrize(
    "replies",
    [
        ['{"esearchresult": {"ERROR": "Search Backend failed"}}'],
        ['{"esearchresult": {"idlist": ["1"]}}', "<eFetchResult><ERROR>No</ERROR></eFetchResult>"],
        ['{"esearchresult": {"idlist": ["1"]}}', "<PubmedArticleSet><Pub"],
    ],
)
async def test_pubmed_errors_that_come_with_status_200(client, services, replies):
    services.scripted = [web.Response(text=text) for text in replies]
    with pytest.raises(Problem, match="PubMed"):
        await client(PubMed).search("warfarin")


async def test_a_trial_without_a_real_number_is_not_cited(client, services):
    services.studies = [study("../login", "Apixaban", "")]
    with pytest.raises(Problem, match="could not be read"):
        await client(Trials).search("apixaban")


async def test_a_slow_service_is_given_up_on(client, services):
    services.delay, trials = 0.3, client(Trials)
    trials.seconds = 0.05
    with pytest.raises(Problem, match="no answer within"):
        await trials.search("apixaban")


async def test_a_service_that_has_gone_is_noted(client, services):
    await services.__aexit__()
    with pytest.raises(Problem, match="could not be reached"):
        await client(PubMed).search("apixaban")


async def test_a_short_429_is_waited_out(client, services):
    services.scripted = [web.Response(status=429, headers={"Retry-After": "1"})]
    assert await client(Trials).search("apixaban")
    assert services.requests[1].at - services.requests[0].at >= 0.99


async def test_a_long_429_holds_back_other_callers_too(client, services):
    services.scripted, trials = (
        [web.Response(status=429, headers={"Retry-After": "60"})],
        client(Trials),
    )
    for _ in range(3):
        with pytest.raises(Problem, match="too many requests"):
            await trials.search("apixaban")
    assert len(services.requests) == 1


async def test_concurrent_callers_share_pubmeds_three_requests_a_second(client, services):
    pubmed, start = client(PubMed, key=None), asyncio.get_running_loop().time()
    results = await asyncio.gather(pubmed.search("apixaban"), pubmed.search("warfarin"))
    assert all(PMID in source.title for [source] in results)
    assert services.requests[3].at - start >= 1


@pytest.mark.parametrize(
    ("rates", "limits"),
    [
        (DrugLabels.rates, {60: 40, 86_400: 1000}),
        (DrugLabels.rates_with_key, {60: 240, 86_400: 120_000}),
        (PubMed.rates, {1: 3}),
        (PubMed.rates_with_key, {1: 10}),
        (Trials.rates, {60: 50}),
    ],
)
def test_a_burst_and_its_refill_together_stay_within_the_limit(rates, limits):
    for window, allowed in limits.items():
        assert min(int(burst + window * burst / seconds) for burst, seconds in rates) <= allowed


@recorded
@pytest.mark.parametrize(
    ("drug", "terms", "facts"),
    [
        ("aspirin", "aspirin", ["Reye", "4 to 8 tablets"]),
        ("zolpidem", "Ambien", ["hypersensitivity", "Rifampin", "10 mg once daily"]),
        ("lisdexamfetamine", "lisdexamfetamine", ["ABUSE AND DEPENDENCE", "MAOI", "70 mg"]),
    ],
)
async def test_recorded_labels(client, services, drug, terms, facts):
    services.labels = json.loads(replay(f"openfda_label_{drug}.json").body)["results"]
    sources = await client(DrugLabels).search(terms)
    assert all(drug in source.title and len(source.text) <= 1200 for source in sources)
    assert all(any(fact in source.text for source in sources) for fact in facts)


@recorded
async def test_recorded_abstract_and_trials(client, services):
    names = "pubmed_esearch.json", "pubmed_efetch.xml", "clinicaltrials_search.json"
    services.scripted = [replay(name) for name in names]
    [abstract] = await client(PubMed).search("lactate")
    trials = await client(Trials).search("melanoma")
    assert abstract.title.startswith('PMID 30108519: A "Blood Relationship" Between')
    assert services.requests[1].query["id"] == "32150788,29373119,17427195"
    assert [trial.title[:11] for trial in trials[:2]] == ["NCT06970236", "NCT04114136"]
    assert all(len(source.text) <= 1200 for source in [abstract, *trials])
