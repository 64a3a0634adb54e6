"""Each kind of evidence, from a seat's request to the prompts and the reply."""

import pytest

from tests.standins.services import NCT, PMID, ServicesStandIn

KIDNEYS = "A 60-year-old woman with atrial fibrillation. Creatinine 88 umol/L."


@pytest.fixture
async def services(slack):
    async with ServicesStandIn() as served:
        sources = ("drug_label", "pubmed", "trials")
        await slack.start(evidence={name: {"url": served.url} for name in sources})
        yield served


def request(ward, tool, query):
    asking = {"requests": [{"tool": tool, "query": query}]}
    ward.model.script["Opinion"] = lambda asked: asking if asked.seat == "Pharmacy" else {}
    ward.model.script["Decision"] = {"reasons": "So the source says [S1]."}


async def test_code_does_the_sum_and_the_thread_shows_inputs_and_result(ward):
    request(ward, "egfr", "age=60 sex=female creatinine=88 umol/L")
    thread = await ward.open_case(KIDNEYS)

    for text in (ward.model.prompts("Summary")[0], thread.reply.text):
        assert "64.8 mL/min" in text
        assert "creatinine 88" in text
    assert len(ward.model.requests) == 8


@pytest.mark.parametrize("query", ["age=60 sex=female", "age=60 sex=female creatinine=120 umol/L"])
async def test_an_input_that_the_case_lacks_is_asked_for_and_never_assumed(slack, query):
    request(slack, "egfr", query)
    thread = await slack.open_case(KIDNEYS)

    [lookup] = (post for post in thread.posts if "🔎" in post.text)
    assert "creatinine" in lookup.text.splitlines()[-1]
    assert "mL/min" not in thread.text


@pytest.mark.downloads
async def test_the_panel_cites_the_sites_own_guideline(slack, tmp_path):
    (tmp_path / "policies").mkdir()
    passage = "In atrial fibrillation, offer anticoagulation after scoring the risk of stroke."
    (tmp_path / "policies/af.md").write_text(passage)
    await slack.app.guidelines.add(tmp_path / "policies")
    request(slack, "guidelines", "anticoagulation in atrial fibrillation")
    thread = await slack.open_case(KIDNEYS)

    assert passage in slack.model.prompts("Summary")[0]
    assert "[S1] af.md" in thread.reply.text
    assert passage in thread.reply.text


@pytest.mark.parametrize(
    ("tool", "query", "cited"),
    [
        ("pubmed", "apixaban", PMID),
        ("trials", "apixaban", NCT),
        ("drug_label", "warfarin", "arfarin"),
    ],
)
async def test_an_outside_source_reaches_the_reply(slack, services, tool, query, cited):
    request(slack, tool, query)
    thread = await slack.open_case(KIDNEYS)

    assert cited in slack.model.prompts("Summary")[0].partition("<source>[S1]")[2]
    assert cited in thread.reply.text.rpartition("[S1]")[2]


async def test_the_reviewer_gets_the_label_of_a_drug_in_the_plan(slack, services):
    slack.model.script["Decision"] = {"plan": "Start warfarin 5 mg daily."}
    await slack.open_case(KIDNEYS)

    assert "<source>[S1]" in slack.model.prompts("Review")[0]


async def test_outside_sources_are_off_until_a_site_turns_them_on(slack):
    await slack.open_case(KIDNEYS)
    assert not any("pubmed" in str(asked.body) for asked in slack.model.requests)


async def test_only_de_identified_terms_leave_the_hospital(slack, services):
    request(slack, "pubmed", "apixaban Quarrington 44719023")
    await slack.open_case(f"Mrs Quarrington, MRN 44719023. {KIDNEYS}")

    sent = str(services.requests).lower()
    assert "apixaban" in sent
    assert "quarrington" not in sent and "44719023" not in sent


async def test_an_invented_citation_never_reaches_the_thread(slack, services):
    request(slack, "pubmed", "apixaban")
    invented = f"See PMID 99887766, NCT09988776, [S9], doi 10.1000/xyz99887 and PMID {PMID}."
    slack.model.script |= {"Decision": {"reasons": invented}, "Review": {"cautions": invented}}
    thread = await slack.open_case(KIDNEYS)

    assert "9988" not in thread.text and "[S9]" not in thread.text
    assert f"and PMID {PMID}." in thread.reply.text


async def test_a_source_that_is_down_is_noted_and_the_case_goes_on(slack, services):
    services.down = True
    request(slack, "pubmed", "apixaban")
    thread = await slack.open_case(KIDNEYS)

    assert "Not available: pubmed" in slack.model.prompts("Summary")[0]
    assert "PubMed" in thread.text
    assert thread.label.startswith("Agreed")


async def test_evidence_is_not_fetched_again_after_a_restart(slack, services):
    request(slack, "pubmed", "apixaban")
    thread, pause = await slack.open_paused("Summary", background=KIDNEYS)
    fetched = len(services.requests)
    await slack.start()
    pause.release()
    await thread.say("@MDT reconsider with the new weight")
    await thread.settle()

    assert PMID in thread.reply.text
    assert len(services.requests) == fetched > 0


async def test_one_sum_that_two_seats_word_differently_is_posted_once(slack):
    def asking(asked):
        gap = " " if asked.seat == "Pharmacy" else ""
        query = f"age=60 sex=female creatinine=88{gap}umol/L"
        return {"requests": [{"tool": "egfr", "query": query}]}

    slack.model.script["Opinion"] = asking
    thread = await slack.open_case(KIDNEYS)

    assert thread.text.count("🔎 egfr") == 1


async def test_a_calculation_does_not_outlive_its_input(slack):
    thread = await slack.open_case("A 60-year-old woman with a cough.")
    request(slack, "egfr", "age=60 sex=female creatinine=88 umol/L")
    message = await thread.say("creatinine 88 umol/L")
    await thread.say("@MDT reconsider")
    await thread.settle()
    assert "64.8" in thread.reply.text

    await thread.edit(message, "creatinine 380 umol/L")
    await thread.say("@MDT reconsider")
    await thread.settle()
    assert "64.8" not in thread.reply.text + slack.model.prompts("Review")[-1]
