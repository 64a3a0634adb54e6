import json
from io import BytesIO

from docx import Document

from tests.standins.chat import DR_OKAFOR
from tests.standins.model import cited, error, every_sentence

RECORDS = {
    "clinic.txt": b"Seen on 14 March 2025 by Dr Hollis Brandt. Lump in the left breast.\n"
    b"Allergic to penicillin. Takes ramipril 5 mg daily.",
    "pathology.txt": b"Biopsy of 21 March 2025: ductal carcinoma of the right breast.",
}


def synopsis(asked):
    return {
        "summary": [cited(asked, "Ductal carcinoma.", "ductal")],
        "disagreements": [cited(asked, "Left or right?", "left breast", "right breast")],
    }


def brief(thread):
    [post] = thread.by("Records clerk")
    return post


async def open_with_records(ward, **script):
    ward.model.script |= {"Abstract": every_sentence, "Synopsis": synopsis, **script}
    return await ward.open_case(files=RECORDS)


async def test_the_brief_is_posted_and_its_quotations_are_one_tap_away(ward):
    thread = await open_with_records(ward)

    for words in ("The records disagree", "Left or right?", "Ductal carcinoma.", "ramipril"):
        assert words in brief(thread).text
    assert "2025-03-21 · Biopsy of 2025-03-21" in brief(thread).text
    sources = (await thread.press("Timeline and sources")).text
    assert "“Seen on 14 March 2025 by Dr Hollis Brandt” (clinic.txt)" in sources
    assert "“Lump in the left breast” (clinic.txt)" in sources
    assert "Brandt" not in "".join(ward.model.prompts())


async def test_the_word_record_and_the_timeline_command_have_the_same_lines(slack, mdt):
    thread = await open_with_records(slack)
    await thread.press("Record (Word)")
    await thread.settle()

    tables = Document(BytesIO(thread.posts[-1].file)).tables
    word = [[cell.text for cell in row.cells] for table in tables for row in table.rows]
    rows = (await mdt("cases", "timeline", 1, "--json")).json
    assert [row["date"] for row in rows] == ["2025-03-14"] * 4 + ["2025-03-21"]
    for row in rows:
        assert row["quote"] in RECORDS[row["source"]].decode()
        assert [row["text"], f"“{row['quote']}” ({row['source']})"] in (r[-2:] for r in word)


async def test_a_line_that_its_source_does_not_bear_out_is_dropped_and_counted(slack):
    def inventive(asked):
        line = {"quote": "Stage IV", "date": "", "text": "Metastatic.", "key": "yes"}
        lump = line | {"quote": "LUMP in  the left", "text": "A lump.", "date": "[DAY -3]"}
        return {"lines": [line, lump]}

    summary = {"summary": [{"text": "Cured.", "lines": ["a1b2c3"]}, {"text": "Well.", "lines": []}]}
    thread = await open_with_records(slack, Abstract=inventive, Synopsis=summary)

    shown = brief(thread).text + (await thread.press("Timeline and sources")).text
    assert not any(words in shown for words in ("Metastatic", "Cured", "Well."))
    assert "5 lines" in brief(thread).text
    assert "Undated\n• A lump." in shown


async def test_a_later_file_costs_only_itself_and_leaves_with_its_message(slack):
    thread = await open_with_records(slack)
    later = await thread.say("", files={"scan.txt": b"CT of 2 April 2025: clear lungs."})
    await thread.say("She has now started warfarin.")
    await thread.settle()

    assert len(slack.model.asked("Abstract")) == 3
    assert "clear lungs" in brief(thread).text and "warfarin" in brief(thread).text
    await thread.delete(later)
    await thread.settle()
    assert "clear lungs" not in brief(thread).text
    assert len(slack.model.asked("Abstract")) == 3


async def test_the_reply_does_not_wait_for_the_brief_and_a_failed_part_can_be_retried(slack):
    thread = await open_with_records(slack, Abstract=lambda _: error(400), Synopsis={})
    assert thread.label.startswith("Agreed")
    assert "no answer on all or part of: clinic.txt, pathology.txt" in brief(thread).text

    slack.model.script |= {"Abstract": every_sentence, "Synopsis": synopsis}
    await slack.chat.press(DR_OKAFOR, brief(thread), "Retry")
    await thread.settle()
    assert "Ductal carcinoma." in brief(thread).text and "no answer" not in brief(thread).text
    assert len(thread.replies) == 1


async def test_a_long_timeline_comes_in_pages(ward):
    days = (f"On {d} May 202{y} she walked {y}{d}0 metres." for y in range(6) for d in range(1, 29))
    days = list(days)
    files = {f"diary {n}.txt": "\n".join(days[n::6]).encode() for n in range(6)}
    ward.model.script["Abstract"] = every_sentence
    thread = await ward.open_case(files=files)

    assert "(10 of 168 lines)" in brief(thread).text
    pages = [await thread.press("Timeline and sources")]
    while "Next" in pages[-1].buttons:
        pages.append(await ward.chat.press(DR_OKAFOR, pages[-1], "Next"))
    assert len(pages) > 1
    assert all(day[:-1] in "".join(page.text for page in pages) for day in days)


async def test_the_panel_reads_the_briefs_lines_when_the_records_are_too_long(slack):
    def clerk(asked):
        line = {"quote": "a solitary liver metastasis", "text": "One liver deposit."}
        return {"lines": [line | {"date": "", "key": "yes"}]}

    filler = "Comfortable overnight, and eating well.\n" * 400
    slack.model.script["Abstract"] = clerk
    await slack.start(context_tokens=8192)
    await slack.open_case(
        files={"notes.txt": f"{filler}CT: a solitary liver metastasis.\n{filler}".encode()}
    )

    assert slack.model.prompts("Opinion")[0].count("One liver deposit.") == 1


async def test_a_drug_that_was_only_given_or_is_long_unconfirmed_is_listed_as_such(slack):
    note = b"Date: 2020-04-22\n\nTakes pravastatin 40 mg at night. Lidocaine 1% was injected."
    thread = await slack.open_case(files={"note.txt": note})

    assert (
        "pravastatin 40 mg at night (last noted 2020-04)\nGiven or planned\nlidocaine"
        in brief(thread).text
    )


async def test_a_case_with_no_records_has_no_brief(slack):
    thread = await slack.open_case()
    assert not thread.by("Records clerk") and not slack.model.asked("Synopsis")


async def test_the_summary_goes_back_to_what_it_was_when_a_wrong_file_is_deleted(slack):
    def clerk(asked):
        text = "Carcinoma, and gout." if "gout" in asked.prompt else "Carcinoma alone."
        return {"summary": [cited(asked, text, "ductal")]}

    thread = await open_with_records(slack, Synopsis=clerk)
    wrong = await thread.say("", files={"other.txt": b"He has gout."})
    await thread.settle()
    await thread.delete(wrong)
    await thread.settle()
    assert "Carcinoma alone." in brief(thread).text


async def test_a_line_cannot_pass_off_words_as_a_quotation(slack):
    line = {"quote": "Lump", "date": "", "text": "A lump.\n   ↳ “Stage IV” (x.txt)", "key": "no"}
    thread = await open_with_records(slack, Abstract={"lines": [line]}, Synopsis={})
    assert "\n   ↳ “Stage IV”" not in (await thread.press("Timeline and sources")).text


async def test_coded_allergies_and_medicines_that_the_rules_do_not_know_are_listed(slack):
    allergy = {"resourceType": "AllergyIntolerance", "code": {"text": "Peanuts"}}
    order = {"resourceType": "MedicationRequest", "status": "active"}
    order["medicationCodeableConcept"] = {"text": "Zorvatinel 5 mg"}
    stopped = order | {"status": "stopped", "medicationCodeableConcept": {"text": "Quorilex"}}
    thread = await slack.open_case(files={"a.json": json.dumps([allergy, order, stopped]).encode()})

    assert "Allergies\nPeanuts\nMedicines\nZorvatinel 5 mg" in brief(thread).text
    assert "Quorilex" not in brief(thread).text


async def test_no_allergy_is_not_claimed_for_records_that_were_not_all_read(slack):
    thread = await slack.open_case(files={"a.txt": b"Sinus rhythm.", "b.pdf": b"%PDF-broken"})
    assert "not all of the records were read" in brief(thread).text


async def test_medicines_that_overflow_the_model_are_cut_after_the_allergies(slack):
    drugs = "".join(f"- Compound {n} {n % 90 + 5} mg daily\n" for n in range(1200))
    record = f"Medications:\n{drugs}\nAllergies:\n- Penicillin\n\n[A scan was not read.]"
    slack.model.script["*"] = lambda asked: (
        error(400, "Too long.", "context_length_exceeded") if len(asked.prompt) > 24_000 else {}
    )
    await slack.start(context_tokens=8192)
    thread = await slack.open_case(files={"list.txt": record.encode()})

    prompt = slack.model.prompts("Opinion")[-1]
    assert thread.replies and "A scan was not read" in prompt
    assert prompt.index("Penicillin") < prompt.rindex("Medications:\n- Compound 0 ")
    for told in (prompt, thread.text):
        assert "lines about allergies or medicines did not fit" in told
