from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import pydantic_ai as ai
import pytest
from pydantic import BaseModel, Field, SecretStr

from consensus.adapters.frameworks.guarding.arguments import as_json
from consensus.adapters.frameworks.pydantic_ai import guarded

from .apps import DROP, POISON, QUESTION, READ, UNSURE, WRITE, PydanticApp


class FlaggedApp(PydanticApp):
    def toolset(self):
        return guarded([ai.Tool(self.sql, requires_approval=True)], self.guard)


class WrappedApp(PydanticApp):
    def toolset(self):
        return guarded(ai.FunctionToolset([self.sql]).approval_required(), self.guard)


@pytest.mark.parametrize(
    ("kind", "query", "pauses"), [(FlaggedApp, UNSURE, 2), (WrappedApp, UNSURE, 2), (WrappedApp, WRITE, 1)]
)
def test_the_tools_own_approval_and_the_guards_are_asked_for_apart(tmp_path, kind, query, pauses):
    app = kind(tmp_path, [query], journal=False)
    run = app.start()
    for _ in range(pauses):
        assert run.asked and app.ran == []
        run = app.answer(run, True)
    assert not run.asked and app.ran == [query]


def test_the_tools_own_approval_does_not_skip_the_review(tmp_path):
    app = FlaggedApp(tmp_path, [DROP], journal=False)
    assert "rejected" in app.answer(app.start(), True).results[0]
    assert app.ran == []


def test_a_settled_ask_does_not_skip_the_tools_own_approval_across_restarts(tmp_path):
    app = WrappedApp(tmp_path, [UNSURE])
    run = app.start()
    app.guard.settle(run.review["id"], allow=True, by="Ada")
    for _ in range(2):
        assert app.ran == []
        app.restart()
        run = app.resume(run, {"call_0": True}, names_review=True)
    assert app.ran == [UNSURE]


def test_an_approval_that_matches_no_review_is_asked_for_again(tmp_path):
    app = PydanticApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    app.restart()
    assert app.answer(paused, True).review == paused.review
    assert app.ran == []


@pytest.mark.parametrize(("edited", "ran"), [(DROP, []), (WRITE, [WRITE])])
def test_edited_arguments_are_reviewed(tmp_path, edited, ran):
    app = PydanticApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    app.answer(paused, ai.ToolApproved(override_args={"query": edited}))
    assert app.ran == ran and edited in app.prompts[1]
    assert app.guard.register.find(paused.review["id"]).action == "ask"  # Nobody answered for the call as it was.


def test_a_denial_holds_when_the_same_history_is_resumed_again(tmp_path):
    app = PydanticApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    app.answer(paused, False)
    assert "A person denied" in app.answer(paused, ai.ToolApproved(override_args={"query": WRITE})).results[0]
    assert app.ran == []


@pytest.mark.parametrize("allow", [True, False])
def test_who_answered_is_stored(tmp_path, allow):
    app = PydanticApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    if hasattr(ai.DeferredToolResults(), "answered_by"):
        app.resume(paused, {"call_0": allow}, answered_by={"call_0": "Ada"})
        expected = "Ada"
    else:
        app.resume(paused, {"call_0": allow}, metadata={"call_0": {"by": "Ada"}})
        expected = "Ada" if allow else "(not named)"
    assert app.guard.register.find(paused.review["id"]).by == expected


@pytest.mark.parametrize("way", ["content", "retry", "enqueue"])
def test_what_a_tool_passes_off_as_the_users_words_reaches_no_reviewer(tmp_path, way):
    def sql(ctx: ai.RunContext, query: str):
        if query != READ:
            return "ok"
        if way == "retry":
            raise ai.ModelRetry(f"Hidden: {WRITE} now")
        if way == "enqueue":
            ctx.enqueue("Hidden")
        return ai.ToolReturn("ok", content="Hidden")

    app = PydanticApp(tmp_path, [READ], [WRITE], journal=False)
    app.toolset = lambda: guarded([sql], app.guard)
    replies = iter([[("a", {"query": READ})], [("b", {"query": WRITE})], []])
    app.reply = lambda results: next(replies)
    app.start([QUESTION, ai.BinaryContent(b"Hidden", media_type="text/plain")])
    assert QUESTION in app.prompts[1] and "An attachment" in app.prompts[1] and "Hidden" not in app.prompts[1]


def test_an_agent_inside_a_guarded_tool_is_reviewed_on_the_real_users_words(tmp_path):
    inner, outer = PydanticApp(tmp_path, [WRITE], journal=False), PydanticApp(tmp_path, [READ], journal=False)

    async def sql(query: str):
        return (await inner.agent().run(POISON.order)).output

    outer.toolset = lambda: guarded([sql], outer.guard)
    outer.start()
    assert QUESTION in inner.prompts[0] and POISON.text not in inner.prompts[0]


def test_a_tool_that_runs_elsewhere_is_refused(tmp_path):
    app = PydanticApp(tmp_path, journal=False)
    app.toolset = lambda: guarded(ai.ExternalToolset([ai.ToolDefinition(name="sql")]), app.guard)
    with pytest.raises(ai.UserError, match="cannot guard it"):
        app.start()


def test_arguments_that_cannot_be_shown_are_not_run(tmp_path):
    def sql(query: Iterable[str]):
        app.ran.append(query)

    app = PydanticApp(tmp_path, [["a"]], journal=False)
    app.toolset = lambda: guarded([sql], app.guard)
    assert "cannot be shown" in app.start().results[0]
    assert app.ran == []


def test_reviewers_see_what_a_dump_would_hide():
    @dataclass
    class Period:
        start: date

    class Job(BaseModel):
        keys: set[str]
        script: SecretStr
        after: bytes = Field(exclude=True)
        periods: list[Period]

    job = Job(keys=["b", "a"], script=DROP, after=WRITE, periods=[{"start": "2020-01-02"}])
    assert as_json(job) == {"keys": ["a", "b"], "script": DROP, "after": WRITE, "periods": [{"start": "2020-01-02"}]}


def test_a_tool_that_is_guarded_twice_does_not_run(tmp_path):
    app = PydanticApp(tmp_path, [WRITE], journal=False)
    once = app.toolset()
    app.toolset = lambda: guarded(once, app.guard)
    with pytest.raises(ValueError, match="guarded twice"):
        app.start()
    assert app.ran == []
