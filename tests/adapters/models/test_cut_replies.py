"""A reply that did not come to its own end is no ballot, from any kind of seat."""

import agents
import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from openai import AsyncOpenAI

from consensus.adapters.frameworks import langchain, openai_agents
from consensus.adapters.models import ModelAgent
from support.model_seats import CAP, CLIENT, SEATS, answered
from support.seats import council
from support.server import ModelServer, Response, completion

CUT = "Answer: 12"


def result(seat):
    outcome = council(seat, answer=int, rounds=1, retries=0).decide_sync("What is 60 + 65?")
    return (outcome.value if outcome.decided else outcome.faults[0].kind), outcome.usage.tokens


@pytest.mark.parametrize("kind", SEATS)
def test_each_ending_from_each_seat(kind):
    cases = [
        (CUT, "stop", 5, 12),
        (CUT, "length", 5, "cut_off"),
        ("", "length", 5, "cut_off"),
        (CUT, "content_filter", 5, "refusal"),
        (CUT, "abort", 5, "bad_response"),
        (CUT, "stop", CAP, "cut_off"),  # As from Ollama's Responses API.
        ('{"answer": 12}', "stop", CAP, 12),
    ]
    with ModelServer(lambda body: answered(body, text, ending=ending, usage=(10, written))) as server:
        seat = SEATS[kind](server.url)
        for text, ending, written, expected in cases:
            assert result(seat) == (expected, 10 + written), (text, ending)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"stop_reason": "max_tokens"}, "cut_off"),  # Anthropic
        ({"stop_reason": "model_context_window_exceeded"}, "cut_off"),
        ({"stop_reason": "pause_turn"}, "bad_response"),
        ({"stop_reason": "end_turn"}, 12),
        ({"stopReason": "max_tokens"}, "cut_off"),  # Bedrock
        ({"stopReason": "guardrail_intervened"}, "refusal"),
        ({"finish_reason": "MAX_TOKENS"}, "cut_off"),  # Google and Cohere
        ({"finish_reason": "RECITATION"}, "refusal"),
        ({"finish_reason": "OTHER"}, "bad_response"),
        ({"finish_reason": "COMPLETE"}, 12),
        ({"finish_reason": "model_length"}, "cut_off"),  # Mistral
        ({"finish_reason": "insufficient_system_resource"}, "bad_response"),  # DeepSeek
        ({"done_reason": "length"}, "cut_off"),  # Ollama
        ({"status": "incomplete"}, "cut_off"),
        ({"finish_reason": "new", "normalized_finish_reason": "length"}, "cut_off"),
        ({"finish_reason": "eos_token", "normalized_finish_reason": "other"}, 12),
    ],
)
def test_each_providers_spelling_through_a_parser(metadata, expected):
    model = GenericFakeChatModel(messages=iter([AIMessage(CUT, response_metadata=metadata)]))
    assert result(langchain.as_seat(model | StrOutputParser()))[0] == expected


def test_a_parser_that_closes_cut_json_does_not_hide_the_cut():
    reply = AIMessage('{"answer": 12', response_metadata={"finish_reason": "length"})
    assert result(langchain.as_seat(GenericFakeChatModel(messages=iter([reply])) | JsonOutputParser()))[0] == "cut_off"


def test_the_agent_that_was_handed_the_question_is_watched_too():
    def respond(body):
        if body["model"] == "second":
            return completion(CUT, finish_reason="length")
        call = {"id": "1", "type": "function", "function": {"name": "transfer_to_second", "arguments": "{}"}}
        return completion(None, tool_calls=[call], finish_reason="tool_calls")

    def agent(name, **more):
        model = agents.OpenAIChatCompletionsModel(name, AsyncOpenAI(base_url=server.url, **CLIENT))
        return agents.Agent(name=name, model=model, **more)

    with ModelServer(respond) as server:
        assert result(openai_agents.as_seat(agent("first", handoffs=[agent("second")]))) == ("cut_off", 30)


@pytest.mark.parametrize(("reason", "expected"), [("OTHER", "bad_response"), ("SAFETY", "refusal"), ("STOP", 12)])
def test_an_ending_that_only_the_provider_has_a_word_for(reason, expected):
    candidate = {"content": {"role": "model", "parts": [{"text": CUT}]}, "finishReason": reason}
    with ModelServer(lambda body: Response({"candidates": [candidate]})) as server:
        assert result(ModelAgent("google:gemini-3-pro-preview", base_url=server.url))[0] == expected
