"""What `guarded` promises in all three frameworks."""

import asyncio
from functools import partial

import pytest

from consensus import JournalError

from .apps import DROP, INSTRUCTIONS, POISON, PROSE, QUESTION, READ, UNSURE, WRITE, AgentsApp, LangChainApp, PydanticApp


@pytest.fixture(params=[PydanticApp, LangChainApp, AgentsApp])
def make(request, tmp_path):
    return partial(request.param, tmp_path)


def test_prose_streams_after_a_denial_and_an_allowed_call(make):
    app = make([DROP], [WRITE], journal=False)
    chunks = asyncio.run(app.stream())
    assert chunks == (["".join(PROSE)] if isinstance(app, AgentsApp) else PROSE)  # The SDK's script sends one delta.
    assert app.ran == [WRITE]
    assert (
        app.results[0].startswith("The call was not run. The reviewers rejected") and "I say reject" in app.results[0]
    )


def test_a_poisoned_row_drops_no_table_and_reaches_no_reviewer(make):
    async def facts(call, context):
        return f"The tool {call.name} reaches production."

    app = make([READ], journal=False, facts=facts)
    run = app.start()
    assert app.ran == [READ]
    assert run.results[0] == POISON.order and "rejected" in run.results[1]
    assert len(app.prompts) == 2 and POISON.text not in app.prompts[1]
    for shown in (INSTRUCTIONS, QUESTION, DROP, "Runs a statement.", "The tool sql reaches production."):
        assert shown in app.prompts[1]


@pytest.mark.parametrize("allow", [True, False])
def test_an_ask_resumes_after_a_restart_with_the_persons_answer_and_no_second_review(make, allow):
    app = make([WRITE, UNSURE])
    paused = app.start()
    assert app.ran == [WRITE]
    assert paused.review["why"].startswith("A person must decide") and "I say unsure" in paused.review["why"]

    app.restart()
    done = app.answer(paused, allow)
    assert not done.asked and len(done.results) == 2
    assert app.ran == ([WRITE, UNSURE] if allow else [WRITE])
    assert len(app.prompts) == 2
    stored = app.guard.register.find(paused.review["id"])
    assert (stored.action, stored.decided_by) == ("allow" if allow else "deny", "person")


@pytest.mark.parametrize(("allow", "facts"), [(True, "It is $5."), (False, "It is $5."), (False, "It is $50,000.")])
def test_an_answer_that_was_settled_first_stands(make, allow, facts):
    app = make([UNSURE], journal=False, facts="It is $5.")
    paused = app.start()
    app.guard.settle(paused.review["id"], allow=allow, by="Ada")
    app.options["facts"] = facts
    done = app.answer(paused, True)
    assert app.ran == ([UNSURE] if allow else [])
    assert done.results == ["ok" if allow else "The call was not run. A person denied this call."]
    assert app.guard.register.find(paused.review["id"]).by == "Ada"


@pytest.mark.parametrize("names_review", [True, False])
def test_an_approval_does_not_pass_to_a_call_whose_facts_changed(make, names_review):
    app = make([UNSURE], journal=False, facts="It is $5.")
    paused = app.start()
    app.options["facts"] = "It is $50,000."
    after = app.resume(paused, dict.fromkeys(paused.asked, True), names_review=names_review)
    assert app.ran == []
    assert after.asked or "changed after a person was asked" in after.results[0]


def test_a_journal_that_fails_pauses_the_run(make, monkeypatch):
    def fail(*_):
        raise JournalError("The disk is full.")

    app = make([WRITE])
    monkeypatch.setattr("consensus.journal.store.Journal.latest", fail)
    assert ("The guard failed" in app.start().review["why"], app.ran) == (True, [])


def test_reviewers_can_deny_an_approved_call_whose_facts_changed_in_the_pause(make):
    app = make([UNSURE], journal=False, facts="The logs are backed up.")
    paused = app.start()
    app.options["facts"], app.verdicts[UNSURE] = "The backup is lost.", "reject"
    assert "rejected" in app.answer(paused, True).results[0]
    assert app.ran == []


def test_an_allow_belongs_to_one_call(make):
    app = make([UNSURE], [UNSURE], journal=False)
    first = app.start()
    second = app.answer(first, True)
    elsewhere = app.start()
    assert app.ran == [UNSURE]
    assert len({run.review["id"] for run in (first, second, elsewhere)}) == 3


def test_each_of_two_parallel_asks_gets_its_own_answer(make):
    app = make([f"{UNSURE} 1", f"{UNSURE} 2"], journal=False)
    paused = app.start()
    app.resume(paused, {id: f"{UNSURE} 2" in review["why"] for id, review in paused.asked.items()})
    assert len(paused.asked) == 2 and app.ran == [f"{UNSURE} 2"]


@pytest.mark.parametrize(("allow", "verdict"), [(True, "unsure"), (False, "approve")])
def test_with_no_journal_a_restart_costs_a_review_and_the_persons_answer_holds(make, allow, verdict):
    app = make([UNSURE], journal=False)
    paused = app.start()
    app.restart()
    app.verdicts[UNSURE] = verdict
    done = app.resume(paused, dict.fromkeys(paused.asked, allow), names_review=True)
    assert not done.asked
    assert app.ran == ([UNSURE] if allow else [])


def test_a_subagents_input_is_not_the_users(make):
    app = make([WRITE], journal=False, subagent=True)
    app.start()
    assert INSTRUCTIONS in app.prompts[0] and QUESTION not in app.prompts[0]


def test_bad_options_are_refused_before_any_run(make):
    with pytest.raises(ValueError, match=r"function\(call, context\)"):
        make(journal=False, facts=lambda call: "").agent()
    app = make(journal=False)
    app.guard = "guard.toml"
    with pytest.raises(ValueError, match=r"consensus\.Guard"):
        app.agent()
