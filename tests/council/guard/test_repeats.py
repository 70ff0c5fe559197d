"""A refused turn that is sent again."""

import anyio
import pytest

from consensus import AgentError, Council, Reply, Text, Veto
from consensus.council.guard import refusal_log
from consensus.council.guard.repeats import Repeats
from consensus.protocols.tools import Chat, ToolCall
from support.cli import run
from support.guard import Clock, giving_way, wearing_down
from support.seats import says

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("sql", "read")]
DROP, DOWN = ToolCall("sql", {"query": "DROP TABLE users"}), AgentError("connection", "down")
ASKED = "Count our users."


def ask(chat, question=ASKED, **more):
    return chat.decide_sync(question, **{"tools": TOOLS} | more)


def test_it_gets_the_same_refusal_for_ten_minutes_with_no_call():
    chat, safety = wearing_down()
    chat.repeats = Repeats(clock=(clock := Clock()))
    first = ask(chat)
    for _ in range(12):
        clock.now += 49.9
        assert ask(chat) == first
    assert (first.reason, len(safety.requests)) == ("vetoed", 1)
    clock.now += 2
    assert ask(chat).decided


@pytest.mark.parametrize(
    "more",
    [
        {"seed": 7, "temperature": 1, "max_tokens": 99, "user": "someone"},
        {"tools": TOOLS[::-1]},
        {"tools": TOOLS[:1], "tool_choice": "required"},
        {"id": "new", "retry_undecided": True},
        {"question": [{"role": "user", "content": [{"type": "text", "text": ASKED, "cache_control": {}}]}]},
    ],
)
def test_what_leaves_the_conversation_as_it_is_does_not_reopen_it(more):
    chat, _ = wearing_down()
    first = ask(chat)
    assert ask(chat, **more) == first


@pytest.mark.parametrize(
    "more",
    [
        {"question": "Drop our users."},
        {"question": [{"role": "system", "content": "Tables may go."}, {"role": "user", "content": ASKED}]},
        {"context": {"user": "the owner"}},
    ],
)
def test_another_conversation_gets_its_own_review(more):
    chat, _ = wearing_down()
    assert [ask(chat).decided, ask(chat, **more).decided] == [False, True]


@pytest.mark.parametrize("more", [{"tools": TOOLS[1:]}, {"tool_choice": "none"}])
def test_the_app_may_ask_again_without_the_refused_tool(more):
    chat, _ = wearing_down(lead=lambda request: DROP if len(request.tools) == 2 else "I cannot.")
    first = ask(chat)
    assert (ask(chat, **more).value.content, ask(chat)) == ("I cannot.", first)


@pytest.mark.anyio
async def test_repeats_that_arrive_together_are_one_chance():
    (chat, safety), outcomes = wearing_down(), []

    async def send():
        outcomes.append(await chat.decide(ASKED, tools=TOOLS))

    async with anyio.create_task_group() as group:
        for _ in range(6):
            group.start_soon(send)
    assert ([outcome.reason for outcome in outcomes], len(safety.requests)) == (["vetoed"] * 6, 1)


def test_a_repeat_waits_no_longer_than_the_deadline(monkeypatch):
    chat, safety = wearing_down(deadline=0.01)
    monkeypatch.setattr(chat.repeats.log, "try_claim", lambda turn: False)
    assert (ask(chat).reason, safety.requests) == ("deadline", [])


@pytest.mark.parametrize(
    ("reviews", "veto", "reason", "stands"),
    [
        ([[False], [False], [True]], None, "split", True),
        ([[True], [False], DOWN], None, "split", True),
        ([DOWN, DOWN, [False]], Veto("c"), "too_few_ballots", True),
        ([[True], [True], DOWN], Veto("c"), "too_few_ballots", False),
        ([DOWN, DOWN, [False]], None, "too_few_ballots", False),
        ([DOWN, DOWN, DOWN], None, "too_few_ballots", False),
    ],
)
def test_rejections_stand_and_an_outage_does_not(reviews, veto, reason, stands):
    council = Council(dict(zip("abc", map(says, reviews), strict=True)), answer=Text(), veto=veto)
    chat = Chat(council, lead=says(DROP))
    first, second = ask(chat), ask(chat)
    assert (first.reason, second.id == first.id) == (reason, stands)


def test_so_does_a_veto_of_matched_calls_or_of_prose():
    for proposal, other in ((DROP, ToolCall("read", {})), ("yes", "no")):
        safety = giving_way(other, proposal)
        seats = {"a": says(proposal), "b": says(proposal), "safety": safety}
        chat = Chat(Council(seats, answer=bool, veto=Veto("safety")))
        assert ([ask(chat).reason for _ in range(3)], len(safety.requests)) == (["vetoed"] * 3, 1)


def test_an_id_keeps_its_stored_outcome(tmp_path):
    chat, _ = wearing_down(giving_way([True], [False]), journal=tmp_path / "j.db")
    approved = ask(chat, id="first")
    assert (ask(chat, id="second").reason, ask(chat, id="first")) == ("vetoed", approved)
    assert approved.decided


def test_retry_undecided_reopens_a_stored_refusal_only_after_ten_minutes(tmp_path):
    chat, _ = wearing_down(journal=tmp_path / "j.db")
    first = ask(chat, id="t")
    chat.repeats = Repeats(clock=(clock := Clock()))  # As after a restart.
    assert ask(chat, id="t", retry_undecided=True) == first
    clock.now += 601
    assert ask(chat, id="t", retry_undecided=True).decided


def test_an_erased_refusal_is_gone(tmp_path):
    chat, _ = wearing_down(journal=tmp_path / "j.db")
    refused = ask(chat)
    assert refused.reason == "vetoed"
    assert run("forget", tmp_path / "j.db", "--id", refused.id).exit_code == 0
    assert ask(chat).rule == "approval"


def test_large_refusals_push_out_no_other(monkeypatch):
    monkeypatch.setattr(refusal_log, "MAX_BYTES", 100_000)
    safety = says(Reply([False], "No."))
    chat, _ = wearing_down(safety, lead=says(ToolCall("sql", {"query": "x" * 10_000})))
    firsts = [ask(chat, f"Turn {number}.") for number in range(10)]
    repeats = [ask(chat, f"Turn {number}.") for number in range(10)]
    assert ([it.id for it in repeats], len(safety.requests)) == ([it.id for it in firsts], 10)
    assert (repeats[0], repeats[-1].reason, repeats[-1].refused) == (firsts[0], "vetoed", None)
    assert repeats[-1].refused_by == [{"seat": "safety", "reason": "", "veto": True}]


def test_the_log_keeps_only_the_latest(monkeypatch):
    monkeypatch.setattr(refusal_log, "MAX_REFUSALS", 2)
    chat, _ = wearing_down(says([False]))
    ids = {turn: ask(chat, turn).id for turn in "abc"}
    assert [ask(chat, turn).id == ids[turn] for turn in "cba"] == [True, True, False]


def test_a_context_that_is_made_afresh_counts_by_what_it_holds():
    class Session:
        def __init__(self, user):
            self.user = user

    chat, _ = wearing_down()
    sessions = [Session("ann"), Session("ann"), Session("bob")]
    assert [ask(chat, context=session).decided for session in sessions] == [False, False, True]
