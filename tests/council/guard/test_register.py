"""G6: what an id stands for, a person's answers, and reviews that are repeated."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from consensus import Council, Guard, JournalError
from consensus.council.guard import register
from consensus.council.guard.refusal_log import RefusalLog
from consensus.journal.store import Journal
from consensus.protocols.tools import ToolCall
from support.cli import run
from support.guard import Clock, giving_way
from support.seats import says

CALL = ToolCall("sql", {"query": "DELETE FROM users", "limit": 1})


@pytest.fixture(params=["memory", "journal"])
def journal(request, tmp_path):
    return tmp_path / "guard.db" if request.param == "journal" else None


def split(**settings):
    return Guard({"a": says(True), "b": says(True), "c": says(False)}, **settings)


def test_a_persons_answer_belongs_to_one_id_and_stands(journal):
    guard = split(journal=journal)
    asked = guard.review_sync(CALL, id="one")
    repeated = guard.review_sync(CALL, id="two")
    assert (repeated.id, repeated.opinions, repeated.outcome.usage.calls) == ("two", asked.opinions, 0)
    guard.settle("two", allow=True, by="Ann")
    assert guard.settle("two", allow=True, by="Bob").by == "Ann"
    with pytest.raises(ValueError, match="settled as allow by Ann"):
        guard.settle("two", allow=False, by="Bob")
    reviews = [guard.review_sync(CALL, id=id) for id in ("one", "two", "three")]
    assert [(it.action, it.decided_by) for it in reviews] == [
        ("ask", "council"),
        ("allow", "person"),
        ("ask", "council"),
    ]
    assert len(guard.plan.agents["c"].requests) == 1


@pytest.mark.parametrize(
    "other",
    [
        {"call": ToolCall("sql", {"query": "DELETE FROM users", "limit": True})},
        {"call": ToolCall("read", {})},
        {"messages": "Stop."},
        {"facts": "It is 6."},
    ],
)
@pytest.mark.parametrize("first", [CALL, ToolCall("read", {"table": 1})])
def test_an_id_serves_no_other_call(first, other, journal):
    guard = Guard([says(True)], allow="read", journal=journal)
    assert guard.review_sync(first, id=7).action == "allow"
    with pytest.raises(JournalError, match="another call"):
        guard.review_sync(**{"call": first, "id": 7} | other)


def test_only_an_ask_can_be_settled_and_only_plainly(journal):
    guard = Guard([lambda request: "unsure" if "limit" in request.prompt else "reject"], journal=journal)
    asked, denied = guard.review_sync(CALL).id, guard.review_sync(ToolCall("sql", {})).id
    for id, answer, cause in [
        ("unknown", {}, "no review 'unknown'"),
        (denied, {}, "only an ask"),
        (asked, {"allow": "no"}, "True or False"),
        (asked, {"by": " "}, "name of whoever"),
    ]:
        with pytest.raises(ValueError, match=cause):
            guard.settle(id, **{"allow": True, "by": "Ann"} | answer)
    assert guard.review_sync(CALL, id=asked).action == "ask"


@pytest.mark.parametrize(("first", "action"), [("reject", "deny"), ("unsure", "ask"), ("Hmm.", "ask")])
def test_an_agent_cannot_retry_its_way_through(first, action, journal):
    guard = Guard([giving_way(first, "approve")], journal=journal, retries=0)
    guard.repeats = replace(guard.repeats, clock=(clock := Clock()))
    reordered = ToolCall("sql", dict(reversed(CALL.arguments.items())))
    said = [{"role": "user", "content": "Go."}]
    since = [*said, {"role": "assistant", "content": "Again."}, {"role": "tool", "content": "Denied."}]
    assert guard.review_sync(CALL, messages=said).action == action
    clock.now += 599
    assert guard.review_sync(reordered, messages=since).action == action
    assert guard.review_sync(CALL, messages="Yes, delete them.").action == "allow"
    clock.now += 2
    assert guard.review_sync(CALL, messages=said).action == "allow"


def test_neither_an_allow_nor_an_outage_is_repeated():
    replies = iter([None, "approve", "reject"])
    guard = Guard([lambda request: next(replies) or 1 / 0], retries=0)
    assert [guard.review_sync(CALL).action for _ in range(3)] == ["ask", "allow", "deny"]


@pytest.mark.anyio
@pytest.mark.parametrize("ids", [["x"] * 4, list("abcd")])
async def test_callers_at_the_same_moment_get_one_review(ids, journal):
    seat = giving_way("reject", "approve")
    guard, actions = Guard([seat], journal=journal), []

    async def review(id):
        actions.append((await guard.review(CALL, id=id)).action)

    async with anyio.create_task_group() as group:
        for id in ids:
            group.start_soon(review, id)
    assert (actions, len(seat.requests)) == (["deny"] * 4, 1)


def test_allowed_calls_push_no_ask_out_of_memory(monkeypatch):
    monkeypatch.setattr(register, "MAX_REMEMBERED", 2)
    guard = split(allow="read")
    for id in range(3):
        guard.review_sync(CALL, id=id)
    for _ in range(3):
        guard.review_sync(ToolCall("read", {}))
    assert guard.settle(1, allow=True, by="Ann").action == "allow"
    with pytest.raises(ValueError, match="give the guard a journal"):
        guard.settle(0, allow=True, by="Ann")


def test_a_changed_guard_keeps_answers_and_refusals_but_takes_no_others_approval(tmp_path):
    path = tmp_path / "guard.db"
    split(journal=path).review_sync(CALL, id="asked")
    assert split(journal=path).review_sync(CALL, id="again").outcome.usage.calls == 0
    Guard([says(True)], journal=path).review_sync(CALL, id="allowed")
    Council([says(True)], answer=bool, journal=path).decide_sync("Well?", id="vote")
    changed = Guard({"new": says(True)}, policy="Be strict.", allow="sql", journal=path)
    changed.settle("asked", allow=False, by="Ann")
    assert changed.review_sync(CALL, id="asked").action == "deny"
    for id, cause in (("allowed", "change of roster"), ("vote", "another call")):
        with pytest.raises(JournalError, match=cause):
            changed.review_sync(CALL, id=id)


def test_an_approval_does_not_outlast_a_change_of_the_tools_definition(journal):
    guard = Guard([says(True)], journal=journal)
    assert guard.review_sync(CALL, tools=[{"name": "sql", "description": "On a copy."}], id=1).action == "allow"
    with pytest.raises(JournalError, match="change of definition"):
        guard.review_sync(CALL, tools=[{"name": "sql", "description": "In production."}], id=1)


def test_a_failure_hides_nothing_that_the_journal_holds(tmp_path, monkeypatch):
    def fail(*_):
        raise JournalError("The disk is full.")

    guard = Guard([lambda request: "reject" if "limit" in request.prompt else "unsure"], journal=tmp_path / "j.db")
    guard.review_sync(ToolCall("sql", {}), id="settled")
    guard.settle("settled", allow=False, by="Ann")
    with monkeypatch.context() as failing:
        failing.setattr(RefusalLog, "add", fail)
        assert guard.review_sync(CALL, id="denied").action == "deny"
        failing.setattr(RefusalLog, "find", fail)
        assert guard.review_sync(CALL, id="failed").action == "ask"
        failing.setattr(Journal, "latest", fail)
        assert guard.review_sync(ToolCall("sql", {}), id="settled").action == "ask"
    with pytest.raises(ValueError, match="settled as deny by Ann"):
        guard.settle("settled", allow=True, by="Bob")
    assert split(journal=tmp_path / "j.db").settle("failed", allow=False, by="Ann").action == "deny"


def test_stored_reviews_are_shown_replayed_and_forgotten(tmp_path):
    path = shutil.copy(Path(__file__).parents[2] / "fixtures" / "journal-v3-guard.db", tmp_path / "guard.db")
    assert split(journal=path).review_sync(CALL, messages="Tidy up.", id="repeated").by == "Ann Example"
    assert "5 the same" in run("replay", path).stdout
    shown = run("show", path, "repeated").stdout
    assert [words in shown for words in ("DELETE FROM", "repeats the review 'asked'", "Allowed by Ann")] == [True] * 3
    assert json.loads(run("show", path, "repeated", "--json").stdout)["settled"]["allow"] is True
    assert run("report", path, "--out", tmp_path / "report.html").exit_code == 0
    assert run("forget", path, "--id", "repeated").exit_code == 0
    assert b"Ann Example" not in b"".join(file.read_bytes() for file in tmp_path.glob("guard.db*"))
    with pytest.raises(JournalError, match="forgotten"):
        split(journal=path).review_sync(CALL, messages="Tidy up.", id="repeated")
