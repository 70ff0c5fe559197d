"""The token cap rises for a model that needs room, and falls for a server that has none."""

import pytest

from consensus import Budget, Council, Text
from consensus.adapters.models import ModelAgent, OpenAIAgent
from consensus.protocols.tools import Chat
from support import providers
from support.seats import council
from support.server import ModelServer, completion, error

REFUND = '{"answer": "refund"}'
CONTEXT = 8192
SEATS = [lambda url: OpenAIAgent("m", base_url=url), lambda url: ModelAgent("openai-chat:m", base_url=url)]
# vLLM's renderers/params.py, its older wording, and one that says nothing.
NO_ROOM = [
    "max_tokens={cap} cannot be greater than max_model_len=8192. Please request fewer output tokens.",
    "This model's maximum context length is 8192 tokens. However, you requested {cap} output tokens.",
    "E1042",
]


def cap_of(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


def thinker(body):
    """A question is the sizes of its prompt and of the thought that it takes."""
    thought = sizes_of(body)[1]
    if cap_of(body) > thought:
        return REFUND
    return completion("", finish_reason="length", usage=(10, cap_of(body)), reasoning_content="Hm")


def sizes_of(body):
    return [int(word) for word in body["messages"][-1]["content"].split()[:2]]


def vllm(words):
    def respond(body):
        is_over = sizes_of(body)[0] + cap_of(body) > CONTEXT
        return error(400, words.format(cap=cap_of(body))) if is_over else thinker(body)

    return respond


@pytest.mark.parametrize(
    ("seat", "settings", "caps"),
    [
        ({}, {}, [2048, 16384, 16384]),
        ({"max_tokens": 2048}, {}, [2048, 2048]),
        ({}, {"budget": Budget(tokens=10**6)}, [2048, 2048]),
    ],
)
def test_a_cap_that_thinking_fills_rises_unless_it_was_chosen_or_a_budget_rests_on_it(seat, settings, caps):
    with ModelServer(thinker) as server:
        panel = council(OpenAIAgent("m", base_url=server.url, **seat), **settings)
        first, second = panel.decide_sync("10 5000"), panel.decide_sync("10 5000")
    assert [body["max_tokens"] for body in server.bodies] == caps
    assert first.decided == second.decided == (16384 in caps)
    assert "thinking filled the cap" in first.faults[0].detail


@pytest.mark.parametrize("words", NO_ROOM)
@pytest.mark.parametrize("seat", SEATS)
def test_a_raised_cap_falls_to_what_the_context_holds(seat, words):
    with ModelServer(vllm(words)) as server:
        panel = council(seat(server.url))
        assert panel.decide_sync("100 5000").value == "refund"
        sent = len(server.bodies)
        assert (panel.decide_sync("100 10").value, len(server.bodies)) == ("refund", sent + 1)
        # A long prompt leaves little room, but takes none from the next question.
        assert [panel.decide_sync(sizes).value for sizes in ("6000 10", "100 5000")] == ["refund"] * 2
    assert (cap_of(server.bodies[-1]), "response_format" in server.bodies[-1]) == (6144, True)


def test_a_thought_that_never_fits_costs_only_its_own_question():
    with ModelServer(vllm(NO_ROOM[0])) as server:
        panel = council(OpenAIAgent("m", base_url=server.url))
        endless = panel.decide_sync("100 99999")
        assert panel.decide_sync("100 10").value == "refund"
    assert [fault.kind for fault in endless.faults] == ["cut_off"] * 2
    assert "the 6144 tokens that the server had room for" in endless.faults[1].detail


@pytest.mark.parametrize(("settings", "caps"), [({}, [2048, 1024, 2048]), ({"max_tokens": 2048}, [2048] * 3)])
def test_only_a_cap_that_nobody_chose_makes_room_for_a_long_prompt(settings, caps):
    with ModelServer(vllm(NO_ROOM[1])) as server:
        panel = council(OpenAIAgent("m", base_url=server.url, **settings))
        assert [panel.decide_sync(sizes).decided for sizes in ("7000 10", "10 10")] == [not settings, True]
    assert list(map(cap_of, server.bodies)) == caps


def test_a_cap_that_is_too_high_is_not_renamed_to_a_field_that_the_server_ignores():
    def respond(body):
        return error(400, "max_tokens above 1000 is not supported") if body.get("max_tokens", 0) > 1000 else REFUND

    with ModelServer(respond) as server:
        outcome = council(OpenAIAgent("m", base_url=server.url, max_tokens=4000)).decide_sync("?")
    assert [fault.kind for fault in outcome.faults] == ["bad_request"]
    assert {body["max_tokens"] for body in server.bodies} == {4000}


@pytest.mark.parametrize("seat", SEATS)
def test_openais_400_for_an_unfinished_thought_raises_the_cap(seat):
    unfinished = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    with ModelServer(lambda body: unfinished if cap_of(body) < 5000 else REFUND) as server:
        outcome = council(seat(server.url)).decide_sync("?")
    assert (outcome.value, [fault.kind for fault in outcome.faults]) == ("refund", ["cut_off"])
    assert list(map(cap_of, server.bodies)) == [2048, 16384]


def test_a_long_tool_call_raises_the_cap():
    def respond(body):
        started = [{"id": "1", "type": "function", "function": {"name": "lookup", "arguments": '{"order": "'}}]
        if cap_of(body) < 5000:
            return completion(None, finish_reason="length", tool_calls=started)
        return providers.model(body)

    with ModelServer(respond) as server:
        chat = Chat(Council([OpenAIAgent("m", base_url=server.url)], answer=Text()))
        (call,) = chat.decide_sync("Refund A1.", tools=providers.TOOLS).value.tool_calls
    assert (call.name, call.arguments) == providers.STEPS[0]


@pytest.mark.parametrize("status", [402, 413, 429])
def test_a_raised_cap_falls_to_what_the_credit_or_rate_limit_allows(status):
    too_large = error(status, "Request too large")
    with ModelServer(lambda body: too_large if cap_of(body) > 7000 else thinker(body)) as server:
        panel = council(OpenAIAgent("m", base_url=server.url))
        assert [panel.decide_sync(sizes).value for sizes in ("10 5000", "10 10")] == ["refund"] * 2
    assert list(map(cap_of, server.bodies)) == [2048, 16384, 12288, 8192, 6144, 6144]


@pytest.mark.parametrize("seat", SEATS)
@pytest.mark.parametrize("status", [500, 502])
def test_a_raised_cap_that_a_server_fails_on_is_not_kept(seat, status):
    with ModelServer(lambda body: error(status, "E1042") if cap_of(body) > 7000 else thinker(body)) as server:
        panel = council(seat(server.url), retries=1)
        assert [panel.decide_sync(sizes).decided for sizes in ("10 5000", "10 10")] == [False, True]
    assert list(map(cap_of, server.bodies)) == [2048, 16384, 2048]


def test_a_raised_cap_falls_in_steps_after_a_500_that_names_it():
    def respond(body):
        return error(500, NO_ROOM[0].format(cap=cap_of(body))) if cap_of(body) > 7000 else thinker(body)

    with ModelServer(respond) as server:
        assert council(OpenAIAgent("m", base_url=server.url)).decide_sync("10 5000").value == "refund"
    assert list(map(cap_of, server.bodies)) == [2048, 16384, 12288, 8192, 6144]
