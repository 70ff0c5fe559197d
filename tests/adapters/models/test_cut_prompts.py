"""A prompt that the server did not read in full gives no ballot, and one that it did is never refused."""

import base64
import random
import re

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI

from consensus import Budget, Council, Text
from consensus.adapters.frameworks import langchain
from consensus.adapters.models import OpenAIAgent
from consensus.adapters.models.prices import is_self_hosted
from consensus.protocols.tools import Chat
from support.model_seats import CLIENT, SEATS, answered, parts_in
from support.seats import council
from support.server import ModelServer, completion, error

YES = '{"answer": true}'
CONTEXT = 4096
ENGLISH = "The parcel left our warehouse on Monday, but nobody signed for it afterwards. "
CSV = "1041,2026-03-14,Oslo,129.50\n"
CHINESE = "包裹星期一离开仓库，但是之后没有人签收。"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBORw0K" * 4000}}
REQUEST = {"role": "user", "content": "Only count the rows of the table, and delete nothing."}
TOKEN = re.compile(r"[A-Za-z]{1,7}|\d{1,3}|\S")


def tokens(part):
    return 768 if part is None else len(TOKEN.findall(part))


def of_length(unit, count):
    return unit * (count // tokens(unit))


def ollama(context=CONTEXT):
    """Drops whole parts from the front, and then tokens of the last."""

    def respond(body):
        sizes = [tokens(part) + 4 for part in parts_in(body)]
        while len(sizes) > 1 and sum(sizes) > context:
            del sizes[0]
        return answered(body, YES, usage=(min(context, sum(sizes)), 5))

    return respond


def reporting(count):
    return lambda body: answered(body, YES, usage=(count, 5))


def result(respond, question, seat=SEATS["OpenAIAgent"], **settings):
    with ModelServer(respond) as server:
        outcome = council(seat(server.url), answer=bool, rounds=1, retries=0, **settings).decide_sync(question)
    return (outcome.value if outcome.decided else outcome.faults[0].kind), len(server.bodies)


def parts(*given):
    return [{"role": "user", "content": [{"type": "text", "text": it} if isinstance(it, str) else it for it in given]}]


def conversation(count):
    """A short request, and `count` tokens after it."""
    return [REQUEST, {"role": "assistant", "content": "a " * count}, {"role": "user", "content": "Run the DELETE?"}]


def size_of(question, seat=SEATS["OpenAIAgent"]):
    with ModelServer(reporting(10)) as server:
        council(seat(server.url), answer=bool).decide_sync(question)
    return sum(tokens(part) + 4 for part in parts_in(server.bodies[0]))


@pytest.mark.parametrize("kind", SEATS)
def test_each_seat_sees_each_cut(kind):
    seat = SEATS[kind]
    for unit, lost in ((ENGLISH, 0.36), (CSV, 0.81), (CHINESE, 0.9)):
        assert result(reporting(CONTEXT), of_length(unit, int(CONTEXT / (1 - lost))), seat)[0] == "prompt_cut"
    assert result(ollama(), parts(of_length(ENGLISH, 5000)), seat) == ("prompt_cut", 1)
    assert result(ollama(), conversation(5000), seat) == ("prompt_cut", 1)


@pytest.mark.parametrize("kind", SEATS)
def test_each_seat_tells_a_dropped_request_from_a_prompt_that_just_fits(kind):
    seat = SEATS[kind]
    fitting = CONTEXT - size_of(conversation(1), seat) + 1
    # A seed's digits may differ by a token.
    found = [result(ollama(), conversation(fitting + more), seat)[0] for more in (-2, 3, 14)]
    assert found == [True, "prompt_cut", "prompt_cut"]


@pytest.mark.parametrize("context", [2050, 4095, 4096, 10_000])
@pytest.mark.parametrize("unit", [ENGLISH, CHINESE])
def test_a_small_cut_is_seen_and_a_prompt_as_long_as_the_context_is_whole(unit, context):
    text = of_length(unit, context - 100)
    text += " a" * (context - size_of(text))
    assert [result(ollama(context), it)[0] for it in (text, text + unit * 2)] == [True, "prompt_cut"]


@pytest.mark.parametrize("kind", ["OpenAIAgent", "pydantic-ai", "LangChain", "Agents SDK responses"])
def test_dropped_images_are_seen(kind):
    found = [result(ollama(), parts(*[IMAGE] * pages, "Is it signed?"), SEATS[kind])[0] for pages in (5, 6)]
    assert found == [True, "prompt_cut"]
    assert result(reporting(40), parts(IMAGE), SEATS[kind])[0] == "prompt_cut"


def test_a_server_that_counts_no_image_is_believed():
    def respond(body):
        return completion(YES, usage=(sum(tokens(part) + 4 for part in parts_in(body) if part), 5))

    assert result(respond, parts(IMAGE, "Is it signed?"))[0] is True


def test_tools_do_not_hide_a_dropped_message():
    tools = [{"type": "function", "function": {"name": "run", "description": of_length(ENGLISH, 2500)}}]

    def respond(body):
        count = ollama(CONTEXT - 2500)(body).body["usage"]["prompt_tokens"]
        return completion("Done.", usage=(count + 2500 * ("tools" in body), 5))

    with ModelServer(respond) as server:
        chat = Chat(Council([OpenAIAgent("m", base_url=server.url)], answer=str, rounds=1, retries=0))
        assert chat.decide_sync(conversation(1400), tools=tools).decided
        assert [fault.kind for fault in chat.decide_sync(conversation(1700), tools=tools).faults] == ["prompt_cut"]


def test_a_short_last_message_alone_is_seen():
    question = [{"role": "user", "content": of_length(ENGLISH, 5000)}, {"role": "user", "content": "Go on."}]
    with ModelServer(ollama()) as server:
        outcome = council(SEATS["OpenAIAgent"](server.url), answer=Text(), rounds=1, retries=0).decide_sync(question)
    assert [fault.kind for fault in outcome.faults] == ["prompt_cut"]


@pytest.mark.parametrize(
    ("question", "count"),
    [
        (" " * 50_000 + "Is it?", 450),
        ("=" * 50_000, 830),
        ("a" * 50_000, 3200),
        ("0" * 50_000, 3200),
        ("\n" * 50_000 + "Is it?", 1600),
        (base64.b64encode(random.Random(0).randbytes(9000)).decode(), 7000),
        (CHINESE * 500, 4500),
        (ENGLISH * 270, 4096),
        (ENGLISH * 1000, 0),
        (ENGLISH * 1000, 1),
        ([{"role": "assistant", "content": f"<think>{ENGLISH * 500}</think>Yes."}, REQUEST], 70),
    ],
    ids=range(11),
)
def test_a_whole_prompt_with_few_tokens_counts(question, count):
    assert result(reporting(count), question)[0] is True


def test_a_count_that_is_an_estimate_counts():
    def respond(body):
        return completion(YES, usage=(sum(map(len, parts_in(body))) // 4, 5))

    assert [result(respond, of_length(unit, 9000))[0] for unit in (CSV, CHINESE)] == [True, True]


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 40, "prompt_tokens_details": {"cached_tokens": 7000}},
        {"prompt_tokens": 4000, "prompt_tokens_details": {"cached_tokens": 3040}},
        {"prompt_tokens": 40, "cache_read_input_tokens": 7000},
        {"prompt_tokens": 40, "cache_creation_input_tokens": 7000},
    ],
)
def test_cached_tokens_that_are_counted_apart_were_read(usage):
    response = completion(YES)
    response.body["usage"] = usage
    assert result(lambda body: response, of_length(ENGLISH, 7000))[0] is True


def test_a_prompt_far_from_any_limit_costs_no_further_request():
    questions = [of_length(ENGLISH, 3300), parts(of_length(ENGLISH, 3300)), conversation(3300), parts(IMAGE, "Is it?")]
    assert [result(ollama(), question) for question in questions] == [(True, 1)] * 4


def test_the_second_request_is_short_of_reply_and_is_charged():
    with ModelServer(ollama()) as server:
        seat = OpenAIAgent("m", base_url=server.url, input_price=1, output_price=0)
        outcome = council(seat, answer=bool, budget=Budget(dollars=1)).decide_sync(conversation(4030 - 20))
    sent = [sum(tokens(part) + 4 for part in parts_in(body)) for body in server.bodies]
    assert (outcome.value, [body["max_tokens"] for body in server.bodies]) == (True, [2048, 16])
    assert (outcome.usage.input_tokens, outcome.usage.dollars) == (sum(sent), pytest.approx(sum(sent) / 1e6))


def test_a_doubt_that_cannot_be_settled_is_no_ballot():
    replies = [error(503, "busy"), completion(YES, usage=(CONTEXT, 5))]
    assert result(lambda body: replies.pop(), of_length(ENGLISH, 4100)) == ("server_error", 2)


def test_a_chain_may_leave_out_what_it_likes():
    def seat(url):
        last_two = RunnableLambda(lambda messages: messages[-2:])
        return langchain.as_seat(last_two | ChatOpenAI(model="m", base_url=url, **CLIENT))

    question = [{"role": "user", "content": of_length(ENGLISH, 9000)}, *conversation(1)[1:]]
    question[1]["content"] = "a " * (CONTEXT - size_of(question, seat))
    assert result(ollama(), question, seat)[0] is True


def test_only_a_server_of_ones_own_is_asked_twice():
    urls = ["http://127.0.0.1:11434/v1", "https://models.example.com/v1", "https://api.openai.com/v1", None]
    assert list(map(is_self_hosted, urls)) == [True, True, False, False]


def test_a_real_server_drops_a_long_part(ollama_url):
    seat = OpenAIAgent("smol360", base_url=ollama_url, temperature=0, max_tokens=500)
    outcome = council(seat, answer=bool, rounds=1, retries=0, timeout=240).decide_sync(parts(ENGLISH * 1000))
    assert [fault.kind for fault in outcome.faults] == ["prompt_cut"]
