"""A reply counts only if it is the model's final answer, to the whole prompt."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.outputs import Opinion
from mdt.llm.call import Call
from mdt.llm.providers import REASONING_MARKERS
from mdt.llm.schema import parse
from tests.llm.replies import APPROVE, BLOCK, Verdict
from tests.standins import providers
from tests.standins.model import completion

RESULTS = (
    "Allergy: penicillin.\n\nResults:\n"
    + "Na 138 K 4.1 urea 6.2 creatinine 88 Hb 131 WBC 7.4\n" * 300
)


def read(text):
    return parse(Call("reviewer", "", "", Verdict), text, None)


@pytest.mark.parametrize(
    "content",
    [
        f"<unused94>thought\nDraft: {APPROVE}\nBut the allergy.<unused95>```json\n{BLOCK}\n```",
        f"<|channel>thought\n{APPROVE}<channel|>{BLOCK}<turn|>",
        f"[THINK]{APPROVE}[/THINK]{BLOCK} I hope that helps.",
        f"<|channel|>analysis<|message|>{APPROVE}<|end|><|channel|>final<|message|>{BLOCK}",
        f"{APPROVE} no, wait.</think>{BLOCK}",
        f'<think>{{"verdict": "appr</think>{BLOCK}',
        f"thought\nPerhaps {APPROVE}, but no.\n{BLOCK}",
        f"<new-marker>{APPROVE}</new-marker>\n```json\n{BLOCK}\n```",
        f'Given {{"dose": 5}} and {{x}}: {BLOCK} See {{"page": 2}}.',
        f"{BLOCK}\n{BLOCK}",
    ],
)
async def test_a_drafted_approval_never_beats_the_final_block(model, ask, content):
    model.script["*"] = lambda _: completion(content)

    assert (await ask()).result == Verdict(cautions="Allergy.", verdict="block")


@pytest.mark.parametrize(
    "content",
    [
        f"<unused94>thought {APPROVE}",
        f"[THINK]{APPROVE}[/THINK] I block it.",
        f"Perhaps {APPROVE} but in the end {BLOCK[:-1]}",
        f"Perhaps {APPROVE} but in the end {{'verdict': 'block'}}",
        f"{BLOCK} Were it fixed I would say {APPROVE}",
        f"I say {BLOCK} and not {APPROVE} as asked.",
        f'{{"draft": {APPROVE}, "final": "block"}}',
        '{"verdict": ["approve", "block"]}',
        '{"a":' * 50_000,
    ],
    ids=range(9),
)
async def test_a_reply_with_no_clear_final_answer_is_none(model, ask, content):
    model.script["*"] = lambda _: completion(content)

    assert (await ask()).result.cause == "malformed"


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Stop it. <think>Secret", "Stop it."),
        ("Stop it. [THINK]Secret[/THINK]Watch.", "Stop it. Watch."),
        ("Secret</think>Watch.", "Watch."),
        ("K <5.0, and I think {so}.", "K <5.0, and I think {so}."),
    ],
)
def test_reasoning_inside_a_field_is_left_out(written, kept):
    assert read(json.dumps({"cautions": written, "verdict": "block"})).cautions == kept


def test_a_list_for_a_text_and_a_usual_synonym_are_understood():
    said = {"cautions": ["Stop.", {"watch": "K"}], "confidence": "Medium", "verdict": "BLOCK"}

    assert read(json.dumps(said)) == Verdict(
        cautions="Stop.\nwatch: K", confidence="moderate", verdict="block"
    )


async def test_the_second_try_says_what_was_wrong_and_shows_the_shape(model, ask):
    replies = [BLOCK, '{"verdict": "unsure"}']
    model.script["*"] = lambda _: completion(replies.pop())

    assert (await ask()).result.verdict == "block"
    assert "verdict must be one of: approve, block" in model.prompts()[1]
    assert '"required": ["cautions", "confidence", "verdict"]' in model.prompts()[1]


PIECES = [*sum(REASONING_MARKERS, ()), APPROVE, BLOCK, *'{}[]",:\\ x', '"verdict"', "\ud800"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(PIECES),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*Opinion.model_fields, "tool"]), inner, max_size=5)
    ),
    max_leaves=8,
)


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(REASONING_MARKERS))
def test_whatever_the_reasoning_holds_the_answer_after_it_is_read(reasoning, markers):
    for marker in sum(REASONING_MARKERS, ()):
        reasoning = reasoning.replace(marker, " ")

    assert read(reasoning.join(markers) + BLOCK).verdict == "block"


@given(st.lists(st.sampled_from(PIECES)).map("".join) | JSON.map(json.dumps))
def test_any_text_is_a_storable_reply_or_a_value_error(text):
    for reply in (Verdict, Opinion):
        with suppress(ValueError):
            assert parse(Call("", "", "", reply), text, 30).model_dump_json().encode()


@pytest.mark.parametrize(
    "server",
    [
        providers.ollama(4096),
        providers.ollama(4096, fingerprint=None),
        providers.ollama(4096, keeps=2051, fingerprint=None),
        providers.ollama(7000),
        providers.ollama(7100, written=500),
    ],
    ids=["as reported", "behind a gateway", "halved", "only just", "while it writes"],
)
async def test_an_answer_to_part_of_the_prompt_counts_for_nothing(model, ask, server):
    model.script["*"] = server
    done = await ask(RESULTS + "Is it safe? " * 10)

    assert done.result.cause == "too long"
    assert "only part of the prompt" in done.result.reason


@pytest.mark.parametrize("fingerprint", ["fp_ollama", None])
async def test_a_whole_prompt_counts_even_at_a_round_number_of_tokens(model, ask, fingerprint):
    model.script["*"] = providers.ollama(8192, fingerprint=fingerprint)
    done = await ask(("1 2" * 3000)[:8998])

    assert (done.result.verdict, done.use.prompt_tokens, done.use.calls) == ("approve", 4096, 1)
    assert [providers.limit(asked) for asked in model.requests] == [8192, 1]


@pytest.mark.parametrize(
    "server",
    [
        providers.ollama(8192),
        providers.llama_cpp(8192),
        providers.vllm(8192),
        providers.bedrock(8192),
    ],
    ids=["ollama", "llama.cpp", "vllm", "bedrock"],
)
async def test_a_short_case_runs_and_a_long_one_is_condensed(model, consult, server, tmp_path):
    model.script["*"] = server
    assert (await consult()).status == "agreed"
    assert not model.asked("Abstract")

    (tmp_path / "results.txt").write_text(RESULTS * 2)
    result = await consult(attach=[tmp_path / "results.txt"])
    assert result.status == "agreed", result.progress
    assert model.asked("Abstract")
    assert "penicillin" in model.prompts("Review")[-1]


async def test_a_reply_that_fills_the_context_means_a_prompt_too_long(model, ask):
    model.script["*"] = providers.llama_cpp(7168)

    assert (await ask(RESULTS)).result.cause == "too long"
    assert len(model.requests) == 1
