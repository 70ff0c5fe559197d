"""A seat does without an option that its server refuses, in whatever words, and the next request keeps the rest."""

import json

import pytest
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from consensus import Choice, Council, Text
from consensus.adapters.models import ModelAgent, OpenAIAgent, dialect
from consensus.protocols.tools import Chat
from support import providers
from support.cli import run
from support.model_seats import CLIENT
from support.seats import council
from support.server import ModelServer, Response, error

REFUND = '{"answer": "refund"}'
OPTIONS = {"response_format", "temperature", "reasoning_effort", "seed"}
# From Ollama's server/routes.go, vLLM with llguidance, Gemini and Anthropic. The last stands for a rewording.
SCHEMA_COMPLAINTS = ('Unimplemented keys: ["uniqueItems"]', "too many states", "compiled grammar is too large")
COMPLAINTS = [
    ("reasoning_effort", '"llama3.2" does not support thinking'),
    *[("response_format", words) for words in (*SCHEMA_COMPLAINTS, "Schema is too complex")],
    *[(option, "E1042") for option in sorted(OPTIONS)],
]


def plain_seat(url, **settings):
    return OpenAIAgent("m", base_url=url, temperature=0.5, extra_body={"reasoning_effort": "low"}, **settings)


def native_seat(url):
    return ModelAgent("openai-chat:m", base_url=url, temperature=0.5, settings={"openai_reasoning_effort": "low"})


def direct(words):
    return error(400, words)


def relayed(words, status=400):
    """As OpenRouter passes on a provider's error."""
    metadata = {"provider_name": "Any", "raw": json.dumps({"error": {"message": words}})}
    return Response({"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}}, status)


class Picky(ModelServer):
    """`refusal(body)` gives a response, or nothing for a request that is accepted."""

    def __init__(self, refusal, reply=REFUND):
        self.accepted = []

        def respond(body):
            if refused := refusal(body):
                return refused
            self.accepted.append(body)
            return reply

        super().__init__(respond)

    def options(self):
        return [OPTIONS & body.keys() for body in self.accepted]


def decide(seat, question="?", **settings):
    return council(seat, retries=0, rounds=1, **settings).decide_sync(question)


@pytest.mark.parametrize(("option", "words"), COMPLAINTS)
@pytest.mark.parametrize(
    ("seat", "refuse"),
    [(plain_seat, direct), (plain_seat, relayed), (plain_seat, lambda it: relayed(it, 200)), (native_seat, direct)],
)
def test_only_the_refused_option_is_lost(seat, refuse, option, words):
    with Picky(lambda body: option in body and refuse(words)) as server:
        agent = seat(server.url)
        first = decide(agent)
        assert (first.value, first.usage.calls, len(server.bodies)) == ("refund", 1, 2)
        assert decide(agent).value == "refund"
        sent = len(server.bodies)
        assert decide(agent).value == "refund"
    assert len(server.bodies) == sent + 1
    assert server.options()[1:] == [OPTIONS - {option}] * 2
    assert all(body.get("max_tokens", body.get("max_completion_tokens")) == 2048 for body in server.bodies)


def test_two_refused_options_are_both_found():
    refused = {"response_format", "reasoning_effort"}
    with Picky(lambda body: refused & body.keys() and direct("E1042")) as server:
        seat = plain_seat(server.url)
        assert [decide(seat).value for _ in range(3)] == ["refund"] * 3
    assert server.options() == [set(), OPTIONS - refused, OPTIONS - refused]


def test_questions_that_each_have_their_own_schema_keep_it():
    with Picky(lambda body: "reasoning_effort" in body and direct("does not support thinking")) as server:
        panel = Council([plain_seat(server.url)], answer=Choice())
        assert [panel.decide_sync("?", options=["refund", other]).value for other in "abc"] == ["refund"] * 3
    assert server.options()[1:] == [OPTIONS - {"reasoning_effort"}] * 2
    assert server.bodies[-2] is server.accepted[1]


def test_a_field_with_the_name_of_an_option_does_not_cost_that_option():
    with Picky(lambda body: "response_format" in body and direct("unknown key at properties.temperature")) as server:
        seat = plain_seat(server.url)
        assert [decide(seat).value for _ in range(2)] == ["refund"] * 2
    assert server.options()[1] == OPTIONS - {"response_format"}


def test_a_value_that_is_refused_only_beside_another_is_still_sent_alone():
    def refusal(body):
        return {"temperature", "top_p"} <= body.keys() and direct("`temperature` and `top_p` cannot both be specified")

    with Picky(refusal, "{}") as server:
        chat = Chat(Council([OpenAIAgent("m", base_url=server.url)], answer=Text()))
        for more in ({"top_p": 0.9}, {}):
            assert chat.decide_sync("?", response_format={"type": "json_object"}, temperature=0.2, **more).decided
    assert [body.get("temperature") for body in server.accepted] == [None, 0.2]


def test_strict_tools_are_offered_leniently_where_their_grammar_is_refused():
    def respond(body):
        is_strict = any(tool["function"].get("strict") for tool in body["tools"])
        return direct("The compiled grammar is too large") if is_strict else providers.model(body)

    tools = [{**tool, "function": {**tool["function"], "strict": True}} for tool in providers.TOOLS]
    with ModelServer(respond) as server:
        chat = Chat(Council([OpenAIAgent("m", base_url=server.url)], answer=Text(), retries=0))
        (call,) = chat.decide_sync("Refund A1.", tools=tools).value.tool_calls
    assert (call.name, call.arguments) == providers.STEPS[0]


def test_a_field_that_may_say_where_data_goes_is_never_left_out():
    privacy = {"provider": {"data_collection": "deny"}, "store": False}
    with Picky(lambda body: "provider" in body and direct("provider: no endpoint matches")) as server:
        outcome = decide(OpenAIAgent("m", base_url=server.url, extra_body=privacy))
    assert [fault.kind for fault in outcome.faults] == ["bad_request"]
    assert [privacy.items() <= body.items() for body in server.bodies] == [True, True]


def test_a_refusal_is_forgotten_in_time(monkeypatch):
    with Picky(lambda body: len(server.bodies) == 1 and direct("the schema is bad")) as server:
        seat = plain_seat(server.url)
        decide(seat)
        decide(seat)
        later = dialect.monotonic() + dialect.MEMORY_SECONDS + 1
        monkeypatch.setattr(dialect, "monotonic", lambda: later)
        assert decide(seat).value == "refund"
    assert ["response_format" in options for options in server.options()] == [False, False, True]


def test_a_prompt_that_fits_only_without_its_schema_teaches_nothing():
    def refusal(body):
        return "long" in str(body["messages"]) and "response_format" in body and direct("prompt is too long")

    with Picky(refusal) as server:
        seat = plain_seat(server.url)
        assert [decide(seat, question).value for question in ("long", "short")] == ["refund"] * 2
    assert server.options() == [set(), OPTIONS]


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Your input exceeds what this model takes.", code="context_length_exceeded"),
        error(400, "This model's maximum context length is 8192 tokens. However, you sent 9000."),
        error(400, "the request exceeds the available context size", type="exceed_context_size_error"),
        error(400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048575)."),
        error(400, "Input is too long for requested model."),
        relayed("prompt is too long: 210000 tokens > 200000 maximum"),
    ],
)
def test_a_prompt_that_is_too_long_is_named_so(response):
    with ModelServer(lambda body: response) as server:
        outcome = council(plain_seat(server.url)).decide_sync("?")
    assert ([fault.kind for fault in outcome.faults], len(server.bodies)) == (["context_overflow"], 2)


def test_the_providers_own_words_are_shown():
    with ModelServer(lambda body: relayed("The image is damaged")) as server:
        (fault,) = decide(plain_seat(server.url)).faults
    assert "The image is damaged" in fault.detail


def test_flagged_inputs_do_not_stop_a_batch(tmp_path):
    def respond(body):
        metadata = {"reasons": ["violence"], "flagged_input": "rude", "provider_name": "Any", "model_slug": "m"}
        return error(403, "No.", code=403, metadata=metadata) if "rude" in str(body["messages"]) else "yes"

    rows, out = tmp_path / "rows.csv", tmp_path / "out.jsonl"
    rows.write_text("\n".join(["question", *[f"rude {n}" for n in range(5)], "kind"]))
    with ModelServer(respond) as server:
        asked = ["--base-url", server.url, "--bool", "--concurrency", "1", "--out", str(out)]
        run("batch", str(rows), "--model", "m", *asked)
    assert [json.loads(line)["value"] for line in out.read_text().splitlines()] == [None] * 5 + [True]


@pytest.mark.parametrize("model", ["openai-chat:m", "openrouter:openai/gpt-4o"])
def test_a_403_is_about_the_key_unless_it_is_about_the_input(model):
    flagged = error(403, "No.", code=403, metadata={"reasons": ["violence"], "flagged_input": "rude"})
    responses = [error(403, "This key may not use that model.", code=403), flagged]
    with ModelServer(lambda body: responses.pop()) as server:
        seat = ModelAgent(model, base_url=server.url)
        assert [fault.kind for _ in range(2) for fault in council(seat).decide_sync("?").faults] == ["refusal", "auth"]


def test_a_change_that_leaves_the_complaint_as_it_was_is_undone_though_its_id_is_new():
    def refusal(body):
        words = f"Unsupported: reasoning_effort. Use max_tokens, temperature, seed. (id: a{len(server.bodies)}f)"
        return "reasoning_effort" in body and direct(words)

    with Picky(refusal) as server:
        seat = plain_seat(server.url)
        assert [decide(seat).value for _ in range(2)] == ["refund"] * 2
    assert server.options() == [OPTIONS - {"reasoning_effort"}] * 2
    assert [body["max_tokens"] for body in server.accepted] == [2048] * 2


def test_one_chance_refusal_does_not_cost_the_temperature():
    with Picky(lambda body: len(server.bodies) == 1 and direct("E1042")) as server:
        seat = plain_seat(server.url, structured="off")
        assert [decide(seat).value for _ in range(3)] == ["refund"] * 3
    assert server.options()[1:] == [OPTIONS - {"response_format"}] * 2


@pytest.mark.parametrize("is_the_models", [False, True])
@pytest.mark.parametrize("own", [{"openai_reasoning_effort": "low"}, {"extra_body": {"reasoning_effort": "low"}}])
def test_an_option_is_left_out_wherever_it_was_given(own, is_the_models):
    with Picky(lambda body: "reasoning_effort" in body and direct("does not support thinking")) as server:
        given = {**own, "temperature": 0.5}
        client = AsyncOpenAI(base_url=server.url, **CLIENT)
        model = OpenAIChatModel(
            "m", provider=OpenAIProvider(openai_client=client), settings=given if is_the_models else None
        )
        seat = ModelAgent(model, settings=None if is_the_models else given)
        assert [decide(seat).value for _ in range(2)] == ["refund"] * 2
    assert (server.bodies[0]["reasoning_effort"], server.options()[1]) == ("low", OPTIONS - {"reasoning_effort"})


@pytest.mark.parametrize("seat", [OpenAIAgent, lambda name, **it: ModelAgent(f"openai-chat:{name}", **it)])
def test_the_highest_effort_reaches_the_server(seat):
    with Picky(lambda body: None, "{}") as server:
        chat = Chat(Council([seat("m", base_url=server.url)], answer=Text()))
        assert chat.decide_sync("?", response_format={"type": "json_object"}, reasoning_effort="max").decided
    assert server.bodies[0]["reasoning_effort"] == "max"


def test_a_real_server_whose_model_cannot_think_still_answers(ollama_url):
    thinking = {"reasoning_effort": "high"}
    seat = OpenAIAgent("smol360", base_url=ollama_url, temperature=0, max_tokens=60, extra_body=thinking)
    panel = council(seat, answer=Choice(["positive", "negative"]), retries=0, timeout=120)
    first, second = (panel.decide_sync("Is 'I love it' positive?") for _ in range(2))
    assert first.usage.output_tokens > 0  # It went with no schema or temperature, so its words are left to chance.
    assert (second.value, second.faults) == ("positive", ())
