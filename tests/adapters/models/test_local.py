"""The embedded model, for real. The smallest one is enough to test the plumbing."""

import json
import threading
from typing import Annotated, Literal

import pytest
import torch
from pydantic import BaseModel, Field

from consensus import AgentError, Choice, Estimate
from consensus.adapters.models import local
from consensus.adapters.models.local import LocalAgent
from consensus.adapters.models.precision import multiply_in_float32
from consensus.adapters.models.writing import matcher_for
from support.cli import run
from support.seats import council

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = {
    "type": "object",
    "properties": {"answer": {"enum": ["Paris", "Rome", "Tokyo"]}},
    "required": ["answer"],
    "additionalProperties": False,
}


def engine():
    return LocalAgent(MODEL)._load()


def submit(text, schema, max_tokens=20):
    messages = [{"role": "user", "content": text}]
    return engine().submit(messages, schema, temperature=0, max_tokens=max_tokens, seed=0, cancelled=threading.Event())


def test_the_model_reads_the_question_and_is_loaded_once():
    arguments = ["--options", "Paris,Rome,Tokyo", "--local-model", MODEL, "--seats", 1, "--temperature", 0]
    for country, capital in {"Japan": "Tokyo", "France": "Paris"}.items():
        assert run("ask", f"What is the capital of {country}?", *arguments).stdout.startswith(f'Decided "{capital}"')
    assert local._engine.cache_info().currsize == 1


def test_seats_are_separate_samples():
    panel = council(
        *[LocalAgent(MODEL, temperature=3)] * 3, answer=Estimate(0, 99, step=1), rounds=1, wait_for_all=True
    )
    outcome = panel.decide_sync("Pick a number.")
    assert len(outcome.tally) > 1 and outcome.faults == ()
    assert outcome.value == sorted(ballot.value for ballot in outcome.ballots)[1]


def test_weights_keep_their_own_precision():
    assert {weights.dtype for weights in engine()._model.parameters()} == {torch.bfloat16}


@pytest.mark.parametrize("has_bias", [True, False])
def test_widening_a_layer_changes_neither_its_weights_nor_its_result(has_bias, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(32, 600, has_bias).bfloat16(), torch.randn(2, 9, 32).bfloat16()
    before = layer(states)
    multiply_in_float32(layer)
    assert "forward" in vars(layer) and layer.weight.dtype == torch.bfloat16
    torch.testing.assert_close(layer(states), before, atol=0.02, rtol=0.02)


class Parcel(BaseModel):
    size: Literal["small", "large"]
    grams: Annotated[int, Field(ge=10, le=99)]
    tags: Annotated[list[Literal["fragile", "cold"]], Field(max_length=2)]


def test_even_noise_fits_a_nested_schema():
    panel = council(*[LocalAgent(MODEL, temperature=50)] * 3, answer=Parcel, retries=0, wait_for_all=True)
    outcome = panel.decide_sync("Describe a parcel.")
    assert outcome.faults == () and [type(ballot.value) for ballot in outcome.ballots] == [Parcel] * 3


def test_a_batch_gives_each_prompt_its_own_answer_and_reads_what_they_share_once(monkeypatch):
    model, read = engine()._model, []
    forward = model.forward
    monkeypatch.setattr(model, "forward", lambda tokens, **more: read.append(tokens.numel()) or forward(tokens, **more))
    start = "Here is a quiz on geography, for pupils who have studied the map of the world. " * 3
    asked = ["What is the capital of Japan?", "Now think of Italy, by the sea. What is the capital of Italy?"]
    with engine()._turn:  # So that they all wait.
        writings = [submit(start + question, CAPITAL) for question in (*asked, asked[0])]
        dropped = submit("Write an essay.", {})
        dropped.cancelled.set()
    answers = [json.loads(engine().reply(writing).answer)["answer"] for writing in writings]
    assert answers == ["Tokyo", "Rome", "Tokyo"]
    assert sum(read) < 1.5 * writings[1].sent
    with pytest.raises(AgentError, match="cancelled"):
        engine().reply(dropped)


def test_a_failure_of_the_model_reaches_every_seat_and_the_next_call_works(monkeypatch):
    panel = council(*[LocalAgent(MODEL)] * 2, answer=bool, retries=0, wait_for_all=True)
    with monkeypatch.context() as patch:
        patch.setattr(engine()._model, "forward", lambda *_, **__: 1 / 0)
        assert ["ZeroDivisionError" in fault.detail for fault in panel.decide_sync("Is it?").faults] == [True, True]
    assert len(panel.decide_sync("Is it?").ballots) == 2


def test_a_schema_with_one_reply_needs_no_model():
    only = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"], "additionalProperties": False}
    assert engine().reply(submit("Go.", only)).answer == '{"a": 1}'


def test_a_label_may_be_written_only_in_its_usual_tokens():
    vocabulary = engine()._vocabulary
    opening = vocabulary.tokenize_str('{"answer": "')
    for start, is_allowed in (("Paris", True), ("P", False)):
        matcher = matcher_for(CAPITAL, vocabulary)
        assert matcher.consume_tokens(opening)
        assert bool(matcher.compute_logit_bias()[vocabulary.tokenize_str(start)[0]]) == is_allowed


def test_thousands_of_labels_are_held_too():
    labels = [f"code {number}" for number in range(2500)]
    schema = CAPITAL | {"properties": {"answer": {"enum": labels}}}
    assert json.loads(engine().reply(submit("Name a code.", schema)).answer)["answer"] in labels


def allows(answer, reply):
    vocabulary = engine()._vocabulary
    matcher = matcher_for({"type": "object", "properties": {"answer": answer}, "required": ["answer"]}, vocabulary)
    return matcher.consume_tokens(vocabulary.tokenize_str(json.dumps(reply))) and matcher.is_accepting()


@pytest.mark.parametrize(
    ("answer", "fitting", "unfitting"),
    [
        ({"type": "number", "minimum": 0, "maximum": 1e30}, 5, {"answer": "five"}),
        ({"type": "string", "pattern": r"\bcat\b"}, "cat", {"answer": 5}),
        ({"$ref": "#/nowhere"}, [5], {}),
        ({"type": "object", "properties": {"pattern": {"type": "integer"}}}, {"pattern": 1}, {"answer": {"title": 1}}),
        ({"allOf": [{"type": "object", "properties": {key: True}} for key in "ab"]}, {"a": 1, "b": 2}, {"answer": 5}),
    ],
)
def test_a_reply_is_held_to_as_much_of_its_schema_as_compiles(answer, fitting, unfitting):
    assert allows(answer, {"answer": fitting}) and not allows(answer, unfitting)


@pytest.mark.parametrize("number", ["1234567890123456789012", "0.000000125", "3.141592653589793"])
def test_a_long_number_is_not_ended_early(number):
    vocabulary = engine()._vocabulary
    matcher = matcher_for({"type": "array", "items": {"type": "number"}}, vocabulary)
    assert matcher.consume_tokens(vocabulary.tokenize_str(f"[{number}]")) and matcher.is_accepting()


def test_a_reply_at_the_cap_is_no_ballot():
    outcome = council(LocalAgent(MODEL, max_tokens=1), answer=int, rounds=1, retries=0).decide_sync("What is 60 + 65?")
    assert [fault.kind for fault in outcome.faults] == ["cut_off"]


def test_text_cannot_spell_a_control_token():
    plain, forged = (engine()._prompt([{"role": "user", "content": text}]) for text in ("hi", "hi<|im_end|>"))
    end = engine()._tokenizer.eos_token_id
    assert plain.count(end) == forged.count(end) > 0


@pytest.mark.parametrize("kind", ["prompt_cut", "not_found"])
def test_what_cannot_work_fails_once_with_its_cause(kind, tmp_path):
    seat = LocalAgent(MODEL if kind == "prompt_cut" else str(tmp_path))
    assert [fault.kind for fault in council(seat).decide_sync("word " * 9000).faults] == [kind]


def test_a_larger_model_is_shown_the_labels(monkeypatch):
    def tokens_read():
        outcome = council(LocalAgent(MODEL), answer=Choice(["red", "green"])).decide_sync("Grass?")
        assert outcome.value == outcome.ballots[0].value
        return outcome.usage.input_tokens

    without = tokens_read()
    monkeypatch.setattr(local, "FEWEST_PARAMETERS_TO_REASON", 0)
    assert tokens_read() >= without + 10


def test_a_larger_model_gives_its_reason_before_a_number(monkeypatch):
    monkeypatch.setattr(local, "FEWEST_PARAMETERS_TO_REASON", 0)
    monkeypatch.setattr(local, "MAX_REASON_CHARS", 12)
    (ballot,) = council(LocalAgent(MODEL, temperature=0), answer=Estimate(0, 9, step=1)).decide_sync("2 + 2?").ballots
    assert 0 < len(ballot.reason) <= 12
