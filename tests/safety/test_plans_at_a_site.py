import pytest

from mdt.case.values import Problem
from mdt.safety.plans import check_plan

RULE = 'danger = "it is against policy"\nsource = "Local policy 7"\n'


@pytest.fixture
def site(tmp_path):
    def with_rules(**files):
        for name, toml in files.items():
            (tmp_path / f"{name}.toml").write_text(toml, encoding="utf-8-sig")
        return tmp_path

    return with_rules


def sources(case, plan, folder):
    return [finding.source for finding in check_plan(case, plan, folder)]


def test_a_site_adds_a_drug_and_a_rule_that_understands_avoid(site):
    folder = site(
        drugs='examplinib = ["Exampla"]',
        interactions=f'[mine]\ndrugs = "examplinib"\nwith = "macrolides"\n{RULE}',
    )
    assert sources("On Exampla", "Start Klacid", folder) == ["Local policy 7"]
    assert sources("On Exampla", "Avoid Klacid", folder) == []


def test_a_sites_brand_joins_the_bundled_ones(site):
    folder = site(drugs='amoxicillin = ["Localmox"]')
    assert len(sources("Penicillin allergy", "Give Localmox. Give Amoxil.", folder)) == 2


def test_a_site_replaces_a_rule_and_its_edits_apply_at_once(site):
    def below(limit):
        return site(renal=f'[metformin]\ndrugs = "metformin"\nbelow.clearance = {limit}\n{RULE}')

    assert sources("eGFR 40", "Start metformin", below(45)) == ["Local policy 7"]
    assert sources("eGFR 20", "Start metformin", below(5)) == []


def test_a_sites_rule_holds_unless_it_says_that_it_only_cautions(site):
    def severities(stated):
        folder = site(renal=f'[mine]\ndrugs = "aspirin"\nbelow.clearance = 60\n{RULE}{stated}')
        return [each.severity for each in check_plan("eGFR 50", "Start aspirin", folder)]

    assert severities("") == ["hold"]
    assert severities('severity = "caution"') == ["caution"]


def test_a_drug_that_a_site_added_keeps_its_rule_and_gains_the_published_classes(site):
    folder = site(
        drugs='Azilsartan = ["Edarbi", "Localsartan"]',
        renal=f'[mine]\ndrugs = "Azilsartan"\nbelow.clearance = 60\n{RULE}',
    )
    assert sources("eGFR 50", "Start Edarbi", folder) == ["Local policy 7"]
    assert check_plan("20 weeks pregnant", "Start Localsartan", folder)[0].kind == "pregnancy"


def test_a_sites_rule_for_a_pair_replaces_the_thesaurus(site):
    assert "ANSM" in sources("On bosentan", "Start ciclosporin", None)[0]
    rule = f'[mine]\ndrugs = "bosentan"\nwith = "ciclosporin"\nunless_plan = "levels"\n{RULE}'
    assert sources("On bosentan", "Start ciclosporin, check levels", site(interactions=rule)) == []


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"renal": f'[mine]\ndrugs = "metformine"\n{RULE}'}, "mine: 'metformine' is not a drug"),
        ({"renal": f'[mine]\ndrugs = "aspirin"\nhas = "gaut"\n{RULE}'}, "'gaut' is not a cond"),
        ({"renal": '[mine]\ndrugs = "aspirin"\ndanger = "x"'}, "mine.source: Field required"),
        ({"doses": 'aspirin = { day = "lots", source = "x" }'}, "'lots' is not an amount"),
        ({"drugs": 'Amoxicillin = ["Localmox"]'}, "'amoxicillin' and 'Amoxicillin' the same name"),
        ({"drugs": 'co-amoxiclav = ["Localclav"]'}, "'co-amoxiclav' is in two of"),
        ({"interaction": ""}, "Rename it interactions.toml"),
        ({"doses": "[aspirin"}, "doses.toml"),
        ({"doses": "a = " + "[" * 5000}, "nested too deeply"),
        ({"doses": "#" * 2**21}, "larger than 1 MB"),
    ],
)
def test_a_mistake_in_a_sites_rules_is_named(site, files, says):
    with pytest.raises(Problem, match=says):
        check_plan("Well", "Rest", site(**files))


def test_a_missing_folder_is_not_taken_for_no_rules(tmp_path):
    with pytest.raises(Problem, match="Cannot read the site's rules"):
        check_plan("Well", "Rest", tmp_path / "missing")
