"""What one liar might choose: an order, a value, the size of a prompt, or how long the process is busy."""

import json
import threading
import unicodedata
from decimal import Decimal

import anyio
import pytest
from pydantic import BaseModel, field_validator

from consensus import Adaptive, Choice, Deliberation, Estimate, Fact, Text
from consensus.answers.canonical import composed
from consensus.protocols.tools import Chat, ToolCall, summary
from support.seats import council, hangs, says

pytestmark = pytest.mark.anyio

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("backup_db", "drop_db")]
BACKUP, DROP = ToolCall("backup_db", {}), ToolCall("drop_db", {})


def by_phase(after=0.0, **replies):
    """A reply may be a function of the request."""

    async def seat(request):
        seat.requests.append(request)
        await anyio.sleep(after)
        reply = replies.get(request.phase, [])
        return reply(request) if callable(reply) else reply

    seat.requests = []
    return seat


def approve_all(request):
    return [True] * len(request.brief["drafts"])


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("honest", [[BACKUP, DROP], [DROP, BACKUP]])
async def test_calls_run_in_the_honest_order(staged, honest):
    seats = says(honest[::-1]), says(honest), says(honest, after=0.05)
    outcome = await Chat(council(*seats, answer=Text(), staged=staged)).decide("?", tools=TOOLS)
    assert [call.name for call in outcome.value.tool_calls] == [call.name for call in honest]
    assert outcome.value.order_agreed and summary(outcome)["not_agreed"] == []


async def test_an_order_that_too_few_wrote_is_not_agreed():
    seats = council(says([DROP, BACKUP]), says([BACKUP, DROP]), hangs, answer=Text(), patience=0.01)
    assert not (await Chat(seats).decide("?", tools=TOOLS)).decided
    outcome = await Chat(seats, any_order=True).decide("?", tools=TOOLS)
    assert not outcome.value.order_agreed
    assert summary(outcome)["not_agreed"] == [{"order": [call.id for call in outcome.value.tool_calls]}]
    assert "order of the calls is not agreed" in outcome.explain()


async def test_a_liar_cannot_respell_an_argument():
    honest, lie = (ToolCall("drop_db", {"name": name}) for name in ("caf\u00e9", "cafe\u0301"))
    chat = Chat(council(says(lie), says(honest), says(honest, after=0.01), answer=Text()))
    assert (await chat.decide("?", tools=TOOLS)).value.tool_calls[0].arguments == honest.arguments


def lowering_the_limit(honest_proposal, honest_vote, **options):
    honest = by_phase(disclose={"limit": 80}, challenge={}, propose=honest_proposal, vote=honest_vote)
    liar = by_phase(disclose={"limit": 80}, challenge={"limit": 79}, propose=1, vote=1)
    protocol = Deliberation(
        {"limit": Fact("minimum", int)},
        check=lambda ledger, value: ["too many"] * (value > ledger["limit"]),
        revisions=0,
        **options,
    )
    return council(liar, *[honest] * 4, answer=Estimate(0, 100, step=1), protocol=protocol)


async def test_seats_propose_again_after_the_last_correction():
    def limit(request):
        return request.brief["ledger"]["facts"]["limit"]

    assert (await lowering_the_limit(limit, limit).decide("?")).value == 79


@pytest.mark.parametrize("fallback", [False, True])
async def test_an_estimate_that_is_left_can_be_refused(fallback):
    outcome = await lowering_the_limit(80, "reject all", fallback=fallback).decide("?")
    assert (outcome.reason, outcome.tally) == ("split", {"(reject all)": 4, "1": 1})


async def test_so_can_a_label_under_a_rule_that_has_no_quorum():
    seats = [by_phase(propose="deny", vote="reject all")] * 3
    assert (await council(*seats, rule=Adaptive(), tolerate=1, protocol=Deliberation()).decide("?")).reason == "split"


@pytest.mark.parametrize(("sentences", "letters", "max_chars"), [(50, 1950, 20_000), (1, 1500, 20_000), (1, 400, 3000)])
async def test_a_seats_facts_are_bounded_after_quoting_and_over_all_phases(sentences, letters, max_chars):
    def flood(request):
        return [f"{request.seed} {number} {'<' * letters}" for number in range(sentences)]

    honest, liar = by_phase(propose="deny", vote="deny"), by_phase(disclose=flood, challenge=flood, propose="deny")
    outcome = await council(liar, honest, honest, protocol=Deliberation(revisions=3, max_chars=max_chars)).decide("?")
    assert outcome.value == "deny" and "once quoted" in outcome.faults[0].detail
    assert max(len(request.prompt) for request in honest.requests) < max_chars + 1500


async def test_so_is_its_proposal():
    honest, liar = by_phase(propose=["a"], vote=["a"]), by_phase(propose=["<" * 19_000])
    assert (await council(liar, honest, honest, answer=list[str], protocol=Deliberation()).decide("?")).value == ["a"]
    assert max(len(request.prompt) for request in honest.requests) < 2000


@pytest.mark.parametrize(
    ("draft", "is_shown"), [("<" * 16_000, False), ("<" * 5333, True), ('<p>"Hi"</p> and on\n' * 800, True)]
)
async def test_a_draft_is_bounded_after_quoting(draft, is_shown):
    honest = by_phase(draft="Sorry.", review=approve_all)
    outcome = await council(by_phase(draft=draft, review=approve_all), honest, honest, answer=Text()).decide("?")
    review = honest.requests[-1]
    assert len(review.prompt) < 2 * 16_000 + 1000 and (len(review.brief["drafts"]) == 2) == is_shown
    assert outcome.value in ({"Sorry.", draft.strip()} if is_shown else {"Sorry."})


def emptied(data):
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        emptied(item)
    if isinstance(data, dict | list):
        data.clear()


async def vandal(request):
    for given in (request.brief, request.schema, request.tools, request.parameters, request.messages, request.question):
        emptied(given)
    raise RuntimeError


async def test_no_seat_can_change_what_another_sees():
    honest = by_phase(0.01, propose="deny", vote=lambda request: request.brief["proposals"][0]["id"])
    outcome = await council(vandal, honest, honest, protocol=Deliberation()).decide([{"role": "user", "content": "?"}])
    assert outcome.value == "deny" and {fault.seat for fault in outcome.faults} == {"ann"}
    assert all(request.schema and request.question for request in honest.requests)
    caller = says(BACKUP, after=0.01)
    await Chat(council(vandal, caller, caller, answer=Text())).decide("?", tools=TOOLS, stop=["x"])
    assert [(request.tools, request.parameters) for request in caller.requests] == [(TOOLS, {"stop": ["x"]})] * 2


async def test_a_late_majority_is_not_said_to_have_followed_anyone():
    outcome = await council(says("refund", "deny"), says("escalate", "deny"), "deny", rounds=2).decide("?")
    assert outcome.herded and "few seats held it in the sealed round" in outcome.explain()
    assert "herd" not in outcome.explain().lower() and "saw" not in outcome.explain()


def test_long_runs_of_marks_are_never_ordered_at_once(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    text = "".join("x" * length + "e\u0301\u0316 \u1112\u1161\u11ab \u09c7\u09be" for length in range(260))
    assert composed(text) == normalize("NFC", text)
    monkeypatch.setattr(unicodedata, "normalize", lambda form, part: lengths.append(len(part)) or normalize(form, part))
    composed("\u0301" * 20_000 + "\u0316" * 20_000)
    assert max(lengths) <= 256


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("answer", "lie", "cause"),
    [
        ({"type": "array"}, "[" + "1e399," * 160_000 + "1]", "no answer"),
        ({"type": "array"}, '{"answer": [' + "1e399," * 160_000 + "1]}", "more than 50,000 values"),
        ({"type": "array"}, '{"answer": [' + "1e399," * 10_000 + "1]}", "characters to write out"),
        (list[Decimal], '{"answer": [' + '"1e399",' * 10_000 + "1]}", "characters to write out"),
        ({"type": "array"}, [[1] * 1000] * 1000, "more than 50,000 values"),
        ({"type": "array"}, CYCLE, "nested"),
    ],
    ids=range(6),
)
async def test_an_answer_that_would_grow_vast_is_no_ballot(answer, lie, cause):
    outcome = await council(says(lie), "[1]", "[1]", answer=answer, wait_for_all=True, retries=0).decide("?")
    assert outcome.value == [1] and cause in outcome.faults[0].detail


async def test_a_long_reply_is_read_off_the_loop_and_keyed_by_its_hash(monkeypatch):
    threads, normalize = set(), unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda *given: threads.add(threading.get_ident()) or normalize(*given)
    )
    lie = json.dumps(["\u0301" * 60_000 + "\u0316" * 60_000], ensure_ascii=False)
    outcome = await council(lie, "[1]", "[1]", answer={"type": "array"}, wait_for_all=True).decide("?")
    assert threads and threading.get_ident() not in threads
    assert outcome.value == [1] and max(map(len, outcome.tally)) < 300


class Patch(BaseModel):
    code: str


@pytest.mark.parametrize("is_async", [False, True])
async def test_agree_on_runs_once_a_ballot_and_under_the_timeout(is_async):
    runs, released, here = [], threading.Event(), threading.get_ident()

    def tests_pass(patch):
        runs.append(threading.get_ident())
        return patch.code != "loop" or released.wait(60)

    async def tests_pass_async(patch):
        runs.append(threading.get_ident())
        return patch.code != "loop" or await anyio.sleep_forever()

    seats = [json.dumps({"code": code}) for code in ("loop", "a", "b")]
    settings = {"answer": Patch, "agree_on": tests_pass_async if is_async else tests_pass, "retries": 0, "timeout": 1}
    outcome = await council(*seats, wait_for_all=True, **settings).decide("?")
    released.set()
    assert (outcome.tally, [fault.kind for fault in outcome.faults]) == ({"true": 2}, ["timeout"])
    assert [thread == here for thread in runs] == [is_async] * 3
    assert outcome.value.code in ("a", "b")


async def test_validators_never_run_on_the_loop(tmp_path):
    threads = set()

    class Checked(BaseModel):
        code: str

        @field_validator("code")
        @classmethod
        def slow(cls, code):
            threads.add(threading.get_ident())
            return code

    panel = council('{"code": "a"}', answer=Checked, journal=tmp_path / "j.db")
    assert [(await panel.decide("?", id=1)).value.code for _ in range(2)] == ["a", "a"]
    assert threads and threading.get_ident() not in threads


async def test_an_async_agree_on_that_raises_is_that_ballots_fault():
    async def picky(label):
        return {"a": 1, "b": 1}[label]

    outcome = await council("c", "a", "b", answer=Choice(list("abc")), agree_on=picky, wait_for_all=True).decide("?")
    assert outcome.support == 2 and {(fault.seat, fault.detail) for fault in outcome.faults} == {
        ("ann", "KeyError: 'c'")
    }
