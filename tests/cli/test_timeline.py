import json
from pathlib import Path

from tests.ward import PNEUMONIA


async def test_results_and_coded_entries_are_listed_by_date_with_their_words(mdt):
    results = "Potassium 5.1 mmol/L on 2024-03-20.\nPotassium 4.2 mmol/L on 2024-01-15."
    Path("note.txt").write_text(f"{PNEUMONIA}\n\n{results}")
    asthma = {"resourceType": "Condition", "code": {"text": "Asthma"}, "onsetDateTime": "2019"}
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": asthma}]}
    Path("record.json").write_text(json.dumps(bundle))
    await mdt("consult", "note.txt", "--attach", "record.json")

    rows = (await mdt("cases", "timeline", 1, "--json")).json

    assert [row["date"] for row in rows] == ["2019", "2024-01-15", "2024-03-20"]
    assert (rows[0]["text"], rows[0]["source"]) == ("Asthma", "record.json")
    assert "4.2" in rows[1]["quote"]
    assert "no case 7" in (await mdt("cases", "timeline", 7)).err
