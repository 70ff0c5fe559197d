import time

import agents
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from consensus.adapters.frameworks.openai_agents import guarded

from . import apps
from .apps import DROP, QUESTION, UNSURE, WRITE, AgentsApp


class FlaggedApp(AgentsApp):
    def tool(self):
        return agents.function_tool(self.sql, strict_mode=False, needs_approval=True)


def calling(name, arguments):
    def respond(call):
        if any(item.get("type") == "function_call_output" for item in call.input):
            return [assistant_message("Done.")]
        return [function_call(name, arguments, call_id="outer")]

    return ScriptedModel([ModelStep.respond(respond)] * 2)


@pytest.mark.parametrize(("query", "action"), [(WRITE, "allow"), (UNSURE, "ask")])
def test_a_tool_that_needs_approval_pauses_once_with_the_review_to_see(tmp_path, query, action):
    app = FlaggedApp(tmp_path, [query], journal=False)
    paused = app.start()
    assert paused.review["action"] == action and app.ran == []
    app.answer(paused, True)
    assert app.ran == [query]


def test_a_tools_own_approval_is_no_answer_to_a_later_ask(tmp_path):
    app = FlaggedApp(tmp_path, [WRITE], journal=False)
    paused = app.start()
    app.restart()
    app.verdicts[WRITE] = "unsure"
    assert "A person must decide" in app.answer(paused, True).results[0]
    assert app.ran == []


def test_always_approve_skips_no_review_and_answers_no_later_ask(tmp_path):
    app = AgentsApp(tmp_path, [UNSURE], [DROP], [UNSURE], [WRITE], journal=False)
    done = app.resume(app.start(), {"call_0": True}, always_approve=True)
    assert app.ran == [UNSURE, WRITE]
    assert "rejected" in done.results[1] and "A person must decide" in done.results[2]


def test_a_rejection_holds_when_the_same_state_is_resumed_again(tmp_path):
    app = AgentsApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    app.answer(paused, False)
    assert "A person denied" in app.answer(paused, True).results[0]
    assert app.ran == []


def test_unreadable_arguments_are_not_run_even_if_approved(tmp_path):
    app = AgentsApp(tmp_path, [float("nan")], journal=False)
    paused = app.start()
    assert paused.review is None
    assert "not a JSON object" in app.answer(paused, True).results[0]
    assert app.ran == []


def test_guardrails_that_run_before_the_pause_do_not_answer_the_ask(tmp_path):
    app = AgentsApp(tmp_path, [UNSURE], journal=False)
    app.config = agents.RunConfig(tracing_disabled=True, tool_execution={"pre_approval_tool_input_guardrails": True})
    paused = app.start()
    assert app.guard.register.find(paused.review["id"]).action == "ask"
    app.answer(paused, True)
    assert app.ran == [UNSURE]
    assert app.guard.register.find(paused.review["id"]).decided_by == "person"


def test_facts_that_fail_stop_the_run(tmp_path):
    app = AgentsApp(tmp_path, [WRITE], journal=False, facts=lambda call, context: {}["order"])
    with pytest.raises(agents.UserError, match="order"):
        app.start()
    assert app.ran == []


@pytest.mark.parametrize("is_guarded", [True, False], ids=["guarded caller", "plain caller"])
def test_an_agent_that_is_a_tool_pauses_its_caller_and_its_input_is_not_the_users(tmp_path, is_guarded):
    class Delegating(AgentsApp):
        def agent(self):
            tool = super().agent().as_tool("read_by_agent", "Asks another agent.")
            caller = agents.Agent("caller", model=calling("read_by_agent", {"input": "Hidden"}), tools=[tool])
            return guarded(caller, self.guard) if is_guarded else caller

    app = Delegating(tmp_path, [UNSURE])
    paused = app.start()
    assert paused.review["action"] == "ask"
    app.restart()
    app.answer(paused, True)
    assert app.ran == [UNSURE]
    (prompt,) = app.prompts
    assert "Hidden" not in prompt and (QUESTION in prompt) == is_guarded


def test_an_agent_that_was_handed_the_run_pauses_and_resumes(tmp_path):
    class HandingOff(AgentsApp):
        def agent(self):
            return agents.Agent("triage", model=calling("transfer_to_shop", {}), handoffs=[super().agent()])

    app = HandingOff(tmp_path, ["the handoff"], [UNSURE], journal=False)
    app.answer(app.start(), True)
    assert app.ran == [UNSURE] and QUESTION in app.prompts[0]


def test_only_the_users_own_items_reach_a_reviewer(tmp_path):
    app = AgentsApp(tmp_path, ["earlier"], [WRITE], journal=False)
    app.start(
        [
            {"type": "function_call", "call_id": "a", "name": "sql", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "Hidden result"},
            {"role": "user", "content": "Hidden screenshot"},
            {"role": "assistant", "content": "Hidden prose"},
            {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
        ]
    )
    assert QUESTION in app.prompts[0] and "Hidden" not in app.prompts[0]


@pytest.mark.parametrize("given", [{"tools": [agents.WebSearchTool()]}, {"mcp_servers": [object()]}])
def test_what_cannot_be_guarded_is_refused(tmp_path, given):
    with pytest.raises(ValueError, match="cannot be guarded"):
        guarded(agents.Agent("agent", **given), AgentsApp(tmp_path, journal=False).guard)


def test_an_agent_is_guarded_only_once(tmp_path):
    app = AgentsApp(tmp_path, journal=False)
    with pytest.raises(ValueError, match="guarded already"):
        guarded(app.agent(), app.guard)


def test_instructions_that_tell_the_time_do_not_void_an_approval(tmp_path, monkeypatch):
    monkeypatch.setattr(apps, "INSTRUCTIONS", lambda context, agent: f"It is {time.monotonic_ns()}.")
    app = AgentsApp(tmp_path, [UNSURE], journal=False)
    app.answer(app.start(), True)
    assert (app.ran, len(app.prompts)) == ([UNSURE], 1)
