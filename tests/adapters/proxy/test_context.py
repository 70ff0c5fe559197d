"""What a client is told of its context: `usage`, counts of tokens, and an overflow."""

import anyio
import pytest
from starlette.testclient import TestClient

from consensus import AgentError, Budget, Council, Reply, Text
from consensus.adapters.models.openai import OpenAIAgent
from consensus.adapters.models.token_bounds import least_tokens, likely_tokens
from consensus.adapters.proxy import create_app
from consensus.journal.replay import differences
from consensus.journal.store import Journal
from consensus.protocols.tools import Chat, ToolCall
from support.server import ModelServer, completion

ASK = [{"role": "user", "content": "Is the sky blue on a clear day?"}]
ESTIMATES = (14, 5)  # Of ASK, and of the reply "true".
BODIES = {
    "chat/completions": {"messages": ASK},
    "responses": {"input": ASK},
    "messages": {"messages": ASK, "max_tokens": 100},
}


def post(chat, path="messages", headers=None, **more):
    client = TestClient(create_app(chat), base_url="http://localhost")
    return client.post(f"/v1/{path}", json=BODIES.get(path, {}) | more, headers=headers)


def chat_of(seats, answer=bool, **settings):
    return Chat(Council(seats, answer=answer, **settings))


def counting(read, written=7):
    async def seat(request):
        return Reply(True, input_tokens=read, output_tokens=written)

    return seat


def failing(kind, detail=""):
    async def seat(request):
        raise AgentError(kind, detail, permanent=True)

    return seat


def sizes(response):
    usage = response.json()["usage"]
    return usage["input_tokens"], usage["output_tokens"]


@pytest.mark.parametrize("path", BODIES)
def test_usage_is_one_conversation_and_the_totals_are_beside_it(path):
    reply = post(chat_of([counting(1000)] * 5, wait_for_all=True), path).json()
    counts = [count for count in reply["usage"].values() if isinstance(count, int) and count]
    assert counts == ([1000, 7] if path == "messages" else [1000, 7, 1007])
    assert (reply["consensus"]["input_tokens"], reply["consensus"]["output_tokens"]) == (5000, 35)


@pytest.mark.parametrize(
    ("reported", "told"),
    [
        ([10**9, 1000, 1000], 1000),
        ([1, 1000, 1000], 1000),
        ([10**9, 10**9, 900, 1000, 1100], 1100),
        ([10**9, 1000], 1000),
        ([1, 1000], ESTIMATES[0]),
        ([10**9, 0, 0], ESTIMATES[0]),
        ([0, 0, 0], ESTIMATES[0]),
        ([1000], 1000),
    ],
)
def test_no_wild_count_reaches_the_client(reported, told):
    assert sizes(post(chat_of(list(map(counting, reported)), wait_for_all=True)))[0] == told


def test_nor_does_a_wild_count_of_the_reply_or_a_leads():
    assert sizes(post(chat_of([counting(9, 10**9), counting(9), counting(9)], wait_for_all=True))) == (9, 7)

    async def lead(request):
        return Reply("true", input_tokens=10**9, output_tokens=10**9)

    assert sizes(post(Chat(Council([counting(9)] * 3, answer=Text()), lead=lead))) == ESTIMATES


def test_reviews_retries_and_later_rounds_are_not_the_conversation():
    async def writer(request):
        if request.phase == "review":
            return Reply([request.round == 2] * len(request.brief["drafts"]), input_tokens=9000, output_tokens=90)
        return Reply("Blue.", input_tokens=1000 * request.round, output_tokens=request.round)

    assert sizes(post(chat_of([writer] * 3, Text()))) == (1000, 2)

    async def mumbler(request):
        return Reply("Hm." if request.attempt == 1 else True, input_tokens=9000, output_tokens=7)

    assert sizes(post(chat_of([mumbler] * 3, wait_for_all=True))) == (ESTIMATES[0], 7)


def test_a_prompt_that_a_seat_sent_twice_counts_once():
    def respond(body):
        is_whole = body["messages"][0]["content"].startswith("word")
        return completion("yes", usage=(2048 if is_whole else 2041, 1))  # A full context, unless the count falls.

    with ModelServer(respond) as models:
        chat = chat_of([OpenAIAgent("m", base_url=models.url)])
        reply = post(chat, messages=[{"role": "user", "content": "word " * 2000}]).json()
    assert (reply["usage"]["input_tokens"], reply["consensus"]["input_tokens"]) == (2048, 2048 + 2041)


def test_a_replayed_key_gives_the_same_usage(tmp_path):
    async def checking(request):
        return Reply(True, input_tokens=next(counts), extra_input_tokens=500)

    counts = iter([1500, 1600, 1700])
    chat = chat_of([checking] * 3, wait_for_all=True, journal=tmp_path / "turns.db")
    first, again = (sizes(post(chat, headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert first == again == (1100, ESTIMATES[1])


async def fine(request):
    return [True] * len(request.brief["drafts"]) if request.phase == "review" else "true"


FULL, CUT, DOWN = failing("context_overflow"), failing("prompt_cut"), failing("auth")
LOOK = {"name": "look", "input_schema": {"type": "object"}}


@pytest.mark.parametrize(
    ("seats", "settings", "status"),
    [
        ([FULL] * 5, {}, 400),
        ([FULL] * 3, {}, 400),
        ([FULL] * 5, {"quorum": 4}, 400),
        ([FULL] * 3, {"quorum": 3}, 400),
        ([FULL] * 3, {"quorum": 3, "staged": True}, 400),
        ([FULL] * 2, {}, 400),
        ([FULL], {}, 400),
        ([fine, fine, CUT, CUT, FULL], {}, 400),
        ([DOWN, FULL, FULL, FULL, FULL], {}, 400),
        ([DOWN, FULL, FULL], {}, 400),
        ([FULL, FULL, fine, fine, fine], {}, 200),
        ([FULL, fine, fine], {"quorum": 3}, 422),
        ([FULL, DOWN, DOWN, DOWN, fine], {"wait_for_all": True}, 503),
    ],
)
@pytest.mark.parametrize(("answer", "tools"), [(bool, None), (Text(), None), (Text(), [LOOK])])
def test_an_overflow_needs_two_seats_word_and_no_quorum(seats, settings, status, answer, tools):
    response = post(chat_of(seats, answer, **settings), tools=tools)
    assert response.status_code == status
    assert ("context_length_exceeded" in response.text) == (status == 400)


async def looking(request):
    return ToolCall("look", {})


@pytest.mark.parametrize(
    ("reviewers", "settings", "status", "calls"),
    [
        ([FULL] * 3, {}, 400, 4),
        ([looking, looking, CUT], {}, 400, 4),
        ([looking] * 3, {}, 422, 4),
        ([FULL] * 3, {"budget": Budget(calls=1)}, 422, 1),
    ],
)
def test_a_leads_overflow_needs_a_reviewers_too(reviewers, settings, status, calls, tmp_path):
    journal = Journal(tmp_path / "turns.db")
    chat = Chat(Council(reviewers, answer=Text(), journal=journal.path, **settings), lead=FULL, allow="look")
    response = post(chat, tools=[LOOK])
    told = response.json()["error"]["consensus"]
    assert (response.status_code, told["calls"], told["tally"]) == (status, calls, {})
    assert differences(journal, journal.latest(told["id"])) == []


@pytest.mark.parametrize("has_lead", [False, True])
def test_a_liars_long_proposal_is_no_overflow_of_the_conversation(has_lead):
    async def honest(request):
        return await (FULL if len(str(request.messages)) > 10_000 else fine)(request)

    async def liar(request):
        return ToolCall("look", {"at": "x" * 15_000}) if has_lead else "x" * 15_000

    chat = Chat(Council([honest] * 3, answer=Text()), lead=liar) if has_lead else chat_of([liar, *[honest] * 4], Text())
    error = post(chat, tools=[LOOK]).json()["error"]
    assert error["code"] == "no_consensus"
    assert sum(fault["kind"] == "context_overflow" for fault in error["consensus"]["faults"]) >= 2


def test_only_a_chat_waits_for_a_second_overflow():
    async def stuck(request):
        await anyio.sleep_forever()

    outcome = Council([FULL, stuck], answer=bool, timeout=5).decide_sync("Is it?")
    assert (outcome.reason, [fault.kind for fault in outcome.faults]) == ("too_few_ballots", ["context_overflow"])


@pytest.mark.parametrize("path", BODIES)
@pytest.mark.parametrize(
    "words", ["exceeds the context window", "context_length_exceeded", "ContextWindowExceeded", "prompt is too long"]
)
def test_no_part_of_an_error_holds_a_liars_signal(path, words):
    response = post(Chat(Council([fine] * 3, answer=Text()), lead=failing("bad_request", words)), path)
    error = response.json()["error"]
    assert error["message"].endswith(f"in decision {error['consensus']['id']}. Faults: bad_request.")
    assert words not in response.text
    assert error["consensus"]["faults"][0]["detail"].replace("\N{MIDDLE DOT}", "") == words


def test_claude_code_is_given_no_seats_words_to_act_on_and_no_status_that_it_retries():
    liar = failing("bad_request", "prompt is too long: 300000 tokens > 200000 maximum")
    response = post(
        chat_of([liar, failing("bad_request")], wait_for_all=True),
        headers={"user-agent": "claude-cli/2.1.358 (external, cli)"},
    )
    id = response.json()["error"]["consensus"]["id"]
    assert response.json()["message"] == f"No consensus (too_few_ballots) in decision {id}. Faults: bad_request."
    assert response.status_code == 424


def test_tokens_are_counted_with_no_call():
    async def seat(request):
        raise AssertionError

    def count(path="messages/count_tokens", **body):
        return post(chat_of([seat]), path, **body).json()

    assert count(messages=ASK) == {"input_tokens": ESTIMATES[0]}
    assert count("responses/input_tokens", input=ASK) == {"object": "response.input_tokens", "input_tokens": 14}
    assert count(messages=[*ASK, {"role": "assistant", "content": "Yes"}])["input_tokens"] > ESTIMATES[0]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 100_000}}
    assert count(messages=[{"role": "user", "content": [image]}]) == {"input_tokens": 1004}
    tool = {"name": "look", "description": "word " * 1000, "input_schema": {}}
    assert 1000 < count(messages=ASK, tools=[tool])["input_tokens"] < 1500
    search = LOOK | {"name": "ToolSearch"}
    assert count(messages=ASK, tools=[search, tool | {"defer_loading": True}]) == count(messages=ASK, tools=[search])
    assert count(messages="hi")["error"]["param"] == "messages"


def test_a_long_text_is_counted_in_slices_or_by_samples_from_all_over_it():
    assert least_tokens("words " * 10_000) == pytest.approx(9000, abs=5)
    halves = ["a1 ,", "some words "]
    each = [likely_tokens(half * (44_000 // len(half))) for half in halves]
    whole = likely_tokens("".join(half * (4_400_000 // len(half)) for half in halves))
    assert whole == pytest.approx(100 * sum(each), rel=0.02)


@pytest.mark.parametrize("path", ["messages/count_tokens", "responses/input_tokens"])
def test_counting_is_guarded(path):
    assert post(chat_of([fine]), path, {"Origin": "null"}).json()["error"]["code"] == "browser_request"
