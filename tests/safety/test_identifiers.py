"""What goes, and what must stay, in a single text.

The first two tables are also in training/phrases.jsonl, so they guard against losses and are no
measure of the tagger.
"""

import re
import tomllib
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.chart.readers import read_record
from mdt.evaluation.scoring.rules import Note, score_identifiers
from mdt.safety.identifiers import deidentify, redact
from mdt.safety.identifiers.masked_text import PLACEHOLDER
from mdt.safety.identifiers.tagger.network import trained
from mdt.safety.identifiers.vocabulary import terms
from training.fingerprint import fingerprint

ROOT = Path(__file__).parents[2]
STILL_MASKED = pytest.mark.xfail(reason="a limit that docs/rules/identifiers.md states")


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("Mr Tobias Winterbourne fell", "Mr [NAME 1] fell"),
        ("d/w dr bhandari, wife joy updated", "d/w dr [NAME 1], wife [NAME 2] updated"),
        ("okwuosa, chidi 54m with sepsis", "[NAME 1] 54m with sepsis"),
        ("Patient: NGUYEN, THI LAN\tSex: F", "Patient: [NAME 1]\tSex: F"),
        ("*Patient:* Ximena Quispe", "*Patient:* [NAME 1]"),
        ("Frank G., seen by Dr. A. Smith", "[NAME 1], seen by Dr. [NAME 2]"),
        ("Dhr. van den Berg", "Dhr. [NAME 1]"),
        ("Mary Jones type 2 diabetes", "[NAME 1] type 2 diabetes"),
        ("Mrs Olabisi Adeyemi (Bisi to staff)", "Mrs [NAME 1] ([NAME 2] to staff)"),
        ("Will (son) will visit", "[NAME 1] (son) will visit"),
        ("mr singh desaturated, mr singh drowsey", "mr [NAME 1] desaturated, mr [NAME 1] drowsey"),
        ("her granddaughter Sky is here", "her granddaughter [NAME 1] is here"),
        ("MRN 48213 54 year old", "MRN [NUMBER 1] 54 year old"),
        ("Mr and Mrs Abubakar", "Mr and Mrs [NAME 1]"),
        ("Su hermana Inmaculada la acompaña", "Su hermana [NAME 1] la acompaña"),
        ("ask <@U024BE7LH|jo>", "ask [NAME 1]"),
        ("bay 3 on kestrel ward", "[BED 1] on [PLACE 1]"),
        ("from St Brigid's to Mercy General", "from [PLACE 1] to [PLACE 2]"),
        ("seen at UCSF, lives in Cedar Rapids, IA", "seen at [PLACE 1], lives in [PLACE 2]"),
        (
            "visited our practice in Dallas, then at Duke",
            "visited our practice in [PLACE 1], then at [PLACE 2]",
        ),
        ("drives for Eddowes Haulage", "drives for [PLACE 1]"),
        ("goes to Mill Lane Nursery", "goes to [PLACE 1]"),
        ("4 mill lane, wf8 2ab", "[ADDRESS 1], [ADDRESS 2]"),
        ("18 rue des Tanneurs, 69002 Lyon", "[ADDRESS 1], [ADDRESS 2] [PLACE 1]"),
        ("MRN: 88-12-40-77, NHS 999 123 4567", "MRN: [NUMBER 1], NHS [NUMBER 2]"),
        ("SSN ending 4471, policy AB-56789", "SSN ending [NUMBER 1], policy [NUMBER 2]"),
        ("ring (602) 555-0188 or bleep 2231", "ring [PHONE 1] or bleep [PHONE 2]"),
        ("<mailto:a.b@example.org|a.b@example.org>", "[EMAIL 1]"),
        ("see https://portal.example.org/p/88?x=1.", "see [URL 1]."),
        ("Mr\xa0Winterbourne", "Mr\xa0[NAME 1]"),
        ("bed 9 puffin ward, halls on abbey street", "[BED 1] [PLACE 1], halls on [ADDRESS 1]"),
        ("dtr sue unhappy, mum blessing here", "dtr [NAME 1] unhappy, mum [NAME 2] here"),
        ("please repeat the gas. ta, gaz", "please repeat the gas. ta, [NAME 1]"),
        ("pulled his ng. - oyinkan", "pulled his ng. - [NAME 1]"),
        ("jo from slt, consent done by ffion", "[NAME 1] from slt, consent done by [NAME 2]"),
        ("kowalski needs a cannula", "[NAME 1] needs a cannula"),
        ("parminder gill 49m", "[NAME 1] 49m"),
        ("accepted by dr ng, on dr pink's list", "accepted by dr [NAME 1], on dr [NAME 2]'s list"),
        ("Mrs Day in B6, bay c", "Mrs [NAME 1] in [BED 1], [BED 2]"),
        ("Maud Pike (Pickle at home)", "[NAME 1] ([NAME 2] at home)"),
        (
            "farmer from llanfihangel, transfer to qeuh",
            "farmer from [PLACE 1], transfer to [PLACE 2]",
        ),
        (
            "drives for stagecoach, lives at the laurels",
            "drives for [PLACE 1], lives at the [PLACE 2]",
        ),
        ("Flat 2, Nether Wallop, Hants SO20 8EW", "[BED 1], [PLACE 1], [PLACE 2] [ADDRESS 1]"),
        ("Vive con su nieta Ainhoa en la ciudad", "Vive con su nieta [NAME 1] en la ciudad"),
        ("ogd 13/11, steroids 15/11 + 16/11", "ogd [DAY 0], steroids [DAY +2] + [DAY +3]"),
        ("pain since tues 9/12", "pain since [DAY 0]"),
        ("stopped eliquis 1 dec.", "stopped eliquis [DAY 0]."),
        ("Aufnahme am 3.2. in der Nacht", "Aufnahme am [DAY 0] in der Nacht"),
        ("his sister Vi in Great Tew", "his sister [NAME 1] in [PLACE 1]"),
        ("see mr wood on nightingale?", "see mr [NAME 1] on [PLACE 1]?"),
        ("sam's cultures from 30/12", "[NAME 1]'s cultures from [DAY 0]"),
        ("Dad Terrence cell 312-555-0100", "Dad [NAME 1] cell [PHONE 1]"),
        ("spoke with Wren Halloway-Tate", "spoke with [NAME 1]"),
        ("Baby Boy Adeyinka, Mercy Hospital, 31w2d", "Baby Boy [NAME 1], [PLACE 1], 31w2d"),
        ("Her children Marek, Zofia and Bartek", "Her children [NAME 1], [NAME 2] and [NAME 3]"),
        ("Mr Graves has Graves' disease", "Mr [NAME 1] has Graves' disease"),
        ("9yo Poppy, wheezy. Oyelaran's INR is 6", "9yo [NAME 1], wheezy. [NAME 2]'s INR is 6"),
        ("SITE: GOLDEN PLAINS CARDIOLOGY PARTNERS", "SITE: [PLACE 1]"),
        ("sent in from brackenholme lodge", "sent in from [PLACE 1]"),
        ("at Holly Barn, Nether Poppleford", "at [PLACE 1], [PLACE 2]"),
        ("pupil at Ginger Hill Academy", "pupil at [PLACE 1]"),
        ("Admis à l'Hôpital du Bocage", "Admis à l'[PLACE 1]"),
        ("Lindengracht 8; at 9 The Maltings", "[ADDRESS 1]; at [ADDRESS 2]"),
        ("Am Mühlbach 7, 79423 Heitersheim", "[ADDRESS 1], [ADDRESS 2] [PLACE 1]"),
        ("hospital number four four seven one nine", "hospital number [NUMBER 1]"),
        ("donor no. 24/88172, CR/44821/26", "donor no. [NUMBER 1], [NUMBER 2]"),
        ("Imelda Prokop | 41-77-203 | 03.02.1928", "[NAME 1] | [NUMBER 1] | [AGE 90+]"),
        ("born on the first of March nineteen twenty two", "born on the [AGE 90+]"),
        (
            "the twenty first of June 2026, seen June the thirtieth 2026",
            "the [DAY 0], seen [DAY +9]",
        ),
        ("fell on Boxing Day, back New Year's Eve", "fell on [DAY 0], back [DAY +5]"),
        ("last dose 2/17, through 2/19", "last dose [DAY 0], through [DAY +2]"),
        ("a hundred and one years old; her brother is 96.", "90+ years old; her brother is 90+."),
        (
            "can u see tavita leaupepe, the one with nec fasc",
            "can u see [NAME 1], the one with nec fasc",
        ),
        ("SURNAME SIVAPALAN FORENAME THARSHINI", "SURNAME [NAME 1] FORENAME [NAME 2]"),
        (
            "a driller with Kestrel Range Minerals, now febrile",
            "a driller with [PLACE 1], now febrile",
        ),
        ("she was admitted to Puffin last night", "she was admitted to [PLACE 1] last night"),
        ("hold expires 10/27, now in resus 3", "hold expires [DAY 0], now in [BED 1]"),
        ("Pain clinic 26.05.26", "Pain clinic [DAY 0]"),
        ("try us at two oh two five five five zero one one seven", "try us at [NUMBER 1]"),
        (
            "Mrs Okafor Lt leg swollen, Mr Khan R MCA infarct",
            "Mrs [NAME 1] Lt leg swollen, Mr [NAME 2] R MCA infarct",
        ),
        (
            "Discussed with Smith/Patel this morning.",
            "Discussed with [NAME 1]/[NAME 2] this morning.",
        ),
        (
            "Transferred from Memorial Hospital to County General Hospital.",
            "Transferred from [PLACE 1] to [PLACE 2].",
        ),
        (
            "Austin Moore, 54F. Discussed with Glenn today.",
            "[NAME 1], 54F. Discussed with [NAME 2] today.",
        ),
        ("94-year-old, 91F, aged 102", "90+-year-old, 90+F, aged 90+"),
    ],
)
def test_identifiers_are_replaced(text, clean):
    assert redact(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Sinemet 25/100 QDS, Percocet 5/325, Stalevo 100/25/200, Lantus 10-10-12",
        "5/7 of cough, since 3/12, pain 7/10, on 2/6 cycles, BiPAP 12/5, Apgars 8/9/10",
        "BP 138/80, HR 92, Temp 101 F, sats 94, HR 110 F/U, 89-year-old",
        "Platelets\t212000\t/uL\t150000-400000",
        "HBV DNA 12500000 IU/mL, plt 1250000, CA 19-9 4400",
        "NM_000546.6:c.743G>A, rs113488022, G20210A, chr7:140453136, NCT04294810",
        "pT2 pN1a (2/14) M0, Nottingham grade 3, Ann Arbor IIIB, Los Angeles B",
        "Post Ivor Lewis, Jackson-Pratt output murky, Foley out, ?May-Thurner",
        "Glasgow Coma Scale 14, New York Heart Association III, Mayo Clinic score 6",
        "St. Jude mechanical valve, takes St John's wort, ST depression",
        "On Allegra, Yasmin and Lyrica",
        "severe MR. Echo shows MS. The QRS is 128 ms. Gliclazide MR 30",
        "pt desaturated, pt anuric, pt confusd, mum periarrest, baby apyrexial",
        "Vit K. Sr. Bilirubin 40. Rev Monday. serial 12-lead, chart 140/90, ext 0-120",
        "levodopa at 0800 1200 1600, or 1000 1400 1800, or 0600-1000-1400",
        "Chart: 138/80, Ins: 10units, white cell: 12000, ID: 45-year-old",
        "vitamin D. Patient also has E. coli",
        "Heart Failure Clinic, Acute Medical Unit, Brief Hospital Course, Mohs Surgery",
        "son will visit, wife may call, Father has Huntington's",
        "head of bed 30°, on the ward 2 days ago, O2 2LNC, B12 1mg",
        "Returned from Lagos, born in Kenya, camped in North Carolina, CABG in 2014",
        "drain 120-1300 ml, urine 800-12500 mL/day, ref 150-1100, Creon 25000, 45-1234 ng/L",
        "entry at Palmer's point, node at Calot's triangle, clot in Hunter's canal",
        "Stanford A, Crawford II, Russell's bodies, Fleet enema, Signe de Murphy",
        "A. Hawley's appliance\nB. Kegel exercises\nC. Okazaki fragments\nD. Poisson",
        *("Wilson", "Addison's", "Whipple", "Tay-Sachs", "Yasmin", "Tdap", "Bence Jones"),
        "ct 6/12, fell 2/7 ago, chemo 4/6, steroids 20/10, abx for 14/7, walking at 14/12",
        "ct shows 3/11 nodes, started lasix 20/40, iop 24/12, MRI L4/5, back pain 8/10",
        "seen by neurosurg, referred by optom, transferred to cathlab",
        "on open ward, from post-op ward, on spinal ward, hit on main road, drives for hours",
        "mum hypertensive, dad fit, brother kawasaki, baby pink. thanks, haematology",
        "Paciente inconsciente, sin pulso",
        "Keine Atemnot, kein Brustschmerz",
        "due in August, diagnosed in June, lives in Southern California",
        "Braxton Hicks, bitten by a bat in Bali",
        "Sem dor torácica, sem dispneia",
        "we may first try, in June first noticed, Christmas disease",
        "copy number 120000, Na 128-131-134, pain score number 7 8 8 9 9",
        "from Upper GI, to Great Saphenous vein, of Great Vessels, mass near Gerota",
        "pt Norton score 12, son Marfan syndrome, Addison's Na 122",
        "went through 2/3 of bag, last dose 10/20 mg, labs 3/4 positive",
        "Unit: Surgical Assessment Unit. Location: Left Upper Lobe",
        "MURMUR AT THE LEFT STERNAL BORDER",
        "Started on Kelvarin last week, allergic to Brufalgin, give Zyntrexa 10 mg",
        "Obs: T38.9 P124 BP84/46, ?thyroid storm, AKI, known Addison's, husband will call",
        "admitted to the hospital after a fall at the gym, with major depression",
        "Bakri balloon in, Kirby-Bauer pending, Morel-Lavallee lesion, Frankel D",
        "nodes were 3/22, she scored 9/27, vision was 6/18",
        *("Diazepam", "Furosemide", "Thalassemia major", "CD23", "Lungenembolie"),
        "Хрипы справа. Принимает Варфарин. Аллергия на пенициллин.",
        "Verdacht auf Lungenembolie bei Wadenschmerz seit drei Tagen",
        "Pacjent z dusznością i gorączką. Przyjmuje Acenokumarol.",
        "Allergy: Teic (anaphylaxis as a child). Teic 400 mg given in error",
        "Patient with Richter presents with fever. Richter transformation likely",
        *(
            f"Lab report {fact} confirmed today."
            for fact in ("47XXY", "m.3243A>G", "L4-5", "2R/4R")
        ),
        "Morbus Crohn, Akute Pankreatitis und Fieber seit der Nacht mit Erbrechen",
    ],
)
def test_clinical_facts_stay(text):
    assert deidentify(text) == (text, {})


@pytest.mark.parametrize(
    ("text", "term"),
    [
        (
            "His aunt died young from Huntington's. A cousin also died of Huntington's.",
            "Huntington",
        ),
        (
            "Sehr geehrte Frau Kollegin, Sie erhalten den Befund. CT Schädel ohne Befund.",
            "Kollegin",
        ),
        ("Drain removed on POD 3; fever began on POD 7.", "POD 7"),
        ("Screen sent: ANA, dsDNA, p-ANCA, c-ANCA, complement.", "p-ANCA"),
        ("IgG 700 mg/dl (576-1782), IgA 110 mg/dl.", "576-1782"),
        ("PC SOBAR, 2 weeks after a c section.", "SOBAR"),
        pytest.param("She moved here from Burma last spring.", "Burma", marks=STILL_MASKED),
        (
            "She was started on Valsartan-Hydrochlorothiazide last month.",
            "Valsartan-Hydrochlorothiazide",
        ),
        ("Primary provider: Olivia Davis, PA\nMass abuts the L main PA and LAD.", "main PA"),
        pytest.param(
            "Has a villa near Alicante, goes every summer.", "Alicante", marks=STILL_MASKED
        ),
        ("cardiology reg wants heparin today. Son asks why not apixaban.", "Son"),
    ],
)
def test_a_term_that_looks_like_an_identifier_stays(text, term):
    assert term in redact(text)


@pytest.mark.parametrize(
    ("text", "identifier"),
    [
        ("Nombre:  Antonio.\nApellidos: Gil Mora.\nNASS: 15 483920 21.", "Antonio"),
        ("Médico: Ana Ruiz Soler  NºCol: 28 28 51234.", "51234"),
        ("Domicilio: Av. del Pinar, 12.", "Pinar"),
        ("Rektumkarzinom (2/18), seither Nachsorge.", "2/18"),
        ("S/p CABG x 3 in 4/81.", "4/81"),
        ("Admitted 28/12. OGD 29/12. Today 4/1 no further melaena.", "4/1"),
    ],
)
def test_an_identifier_goes_in_other_languages_and_short_forms(text, identifier):
    assert identifier not in redact(text)


@pytest.mark.parametrize(
    "marked",
    [
        "Oxycodone [struck out: 10 mg] 5 mg",
        "neutrophils 0.4 x 10^9/L, RBC 3.1 ×10^12/L, 10^9",
        "[struck out: Ramipril 5 mg] Candesartan 4 mg",
    ],
)
def test_the_marks_that_readers_write_pass_through(marked):
    assert redact(f"Mrs Okafor: {marked}") == f"Mrs [NAME 1]: {marked}"


@pytest.mark.parametrize(
    ("file", "gone", "kept"),
    [("notes_development", 0.98, 0.98), ("notes", 0.97, 0.98), ("notes_german", 0.9, 0.9)],
)
def test_notes_that_the_tagger_never_saw_lose_identifiers_and_keep_facts(file, gone, kept):
    lines = (ROOT / f"benchmarks/cases/{file}.jsonl").read_text("utf-8").splitlines()
    rates = score_identifiers([Note.model_validate_json(line) for line in lines]).rates

    assert rates["gone"].rate >= gone and rates["phrases_kept"].rate >= kept


def test_the_taggers_weights_fit_its_features():
    assert trained().fingerprint == fingerprint(), "Train again: python -m training.tagger"


def test_a_changed_word_list_no_longer_fits_the_weights(monkeypatch):
    monkeypatch.setitem(terms(), "product", terms()["product"] | {"newbrand"})

    assert trained().fingerprint != fingerprint()


@pytest.mark.parametrize(
    "order", ["{}", "Is he still on {}?", "Allergic to {}. Give {} 10 mg instead, says the reg."]
)
def test_no_drug_that_the_plan_rules_know_is_hidden_from_the_panel(order):
    drugs = tomllib.loads((ROOT / "mdt/drugs/data/drugs.toml").read_text("utf-8"))
    names = [name[0].upper() + name[1:] for drug in drugs for name in (drug, *drugs[drug])]

    assert [name for name in names if redact(text := order.format(name, name)) != text] == []


def test_a_name_goes_wherever_it_falls_in_a_long_text():
    for length in range(290, 304):
        lead = " ".join(["stable"] * length)
        assert "Fashanu" not in redact(f"{lead}. Visit, day 5. Oluwabukola (Bukky) Fashanu, P2")


def test_a_fhir_summary_loses_its_dates_no_other_number_and_hardly_a_word(samples):
    files = (samples / "data/records/fhir").glob("*.json")
    summaries = [read_record(file.name, file.read_bytes()) for file in files]

    assert summaries
    for summary in summaries:
        left = re.sub(PLACEHOLDER, "", redact(summary))
        undated = re.sub(r"\d{4}-\d\d-\d\d", "", summary)
        assert re.findall(r"\d+", left) == re.findall(r"\d+", undated)
        assert len(re.findall(r"\w+", left)) >= 0.98 * len(re.findall(r"\w+", undated))


PIECES = st.sampled_from(
    [
        *("Mr", "Dr.", "wife", "John", "smith", "Hope", "St", "Hospital", "Ward", "at", "de", "J."),
        *("DOB", "MRN", "on", "May", "29/02", "31/12/99", "1/1/2024", "0", "94", "1234567", "F"),
        *("<mailto:", "www.", "@", "|", ">", "(", ",", "-", "\n", "\t", "İ", "ß", "e\u0301"),
        *("[NAME 7]", "[DAY +3]", "\ue000", "'s"),
    ]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES | st.text(max_size=4), max_size=25), st.sampled_from(["", " "]))
def test_any_text_is_only_ever_cut_and_keeps_its_placeholders(pieces, gap):
    text = gap.join(pieces)
    clean = redact(text)

    text, position = unicodedata.normalize("NFC", text), 0
    for piece in re.split(r"\[[A-Z]+ [^\[\]]+\]|90\+", clean):
        position = text.index(piece, position) + len(piece)
    assert clean.count("[NAME 7]") >= text.count("[NAME 7]")
    assert clean.count("[DAY +3]") >= text.count("[DAY +3]")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(60, 260), st.integers(30, 140), st.integers(0, 9_999_999))
def test_no_reading_is_taken_for_an_identifier(systolic, diastolic, count):
    text = f"BP {systolic}/{diastolic}, HR {diastolic}, viral load {count}, {count} units"
    assert redact(text) == text
