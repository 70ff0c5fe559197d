import asyncio

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt

from .apps import DROP, QUESTION, UNSURE, WRITE, LangChainApp, ScriptedChat

APPROVE = {"decisions": [{"type": "approve"}]}


class GraphApp(LangChainApp):
    route = staticmethod(tools_condition)

    def agent(self, checkpointer=None):
        (guard,) = self.middleware()
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": ScriptedChat(app=self).invoke(state["messages"])})
        graph.add_node(ToolNode([self.sql], wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call))
        graph.add_edge(START, "model").add_conditional_edges("model", self.route).add_edge("tools", "model")
        return graph.compile(checkpointer)


class AskingApp(LangChainApp):
    @property
    def sql(self):
        def sql(query: str) -> str:
            """Runs a statement, once its owner agrees."""
            self.ran.append(interrupt({"own": query}))
            return "ok"

        return sql


def test_the_question_has_langchains_form_and_the_answer_may_say_who_gave_it(tmp_path):
    app = LangChainApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    assert app.interrupts[0].value == {
        "action_requests": [{"name": "sql", "args": {"query": UNSURE}, "description": paused.review["why"]}],
        "review_configs": [{"action_name": "sql", "allowed_decisions": ["approve", "reject"]}],
        "consensus": paused.review,
    }
    done = app.send(paused, {"decisions": [{"type": "reject", "message": "Not today.", "by": "Ada"}]})
    assert done.results == ["The call was not run. A person denied this call. Not today."]
    assert app.guard.register.find(paused.review["id"]).by == "Ada"


@pytest.mark.parametrize(
    "value",
    [
        "no",
        {"decisions": [{"type": "approve"}, {"type": "reject"}], "type": "approve"},
        {"decisions": [{"type": "approve", "id": "another"}]},
        {"decisions": [{"type": "edit", "edited_action": {"name": "sql", "args": {"query": DROP}}}]},
    ],
)
def test_an_unclear_answer_runs_nothing_and_is_not_stored(tmp_path, value):
    app = LangChainApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    assert app.send(paused, value).results[0].startswith("The call was not run.")
    assert app.ran == []
    assert app.guard.register.find(paused.review["id"]).action == "ask"


def test_a_settled_ask_needs_no_resume_value(tmp_path):
    app = LangChainApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    assert app.invoke(None, paused.state).review == paused.review
    app.guard.settle(paused.review["id"], allow=True, by="Ada")
    assert app.invoke(None, paused.state).results == ["ok"]


def test_an_approval_that_matches_no_review_runs_nothing(tmp_path):
    app = LangChainApp(tmp_path, [UNSURE], journal=False)
    paused = app.start()
    app.restart()
    assert "could not be matched" in app.send(paused, APPROVE).results[0]
    assert app.ran == []


@pytest.mark.parametrize("query", [WRITE, UNSURE])
def test_a_tools_own_interrupt_gets_its_own_answer(tmp_path, query):
    app = AskingApp(tmp_path, [query], journal=False)
    run = app.start()
    if query == UNSURE:
        app.guard.settle(run.review["id"], allow=True, by="Ada")
        run = app.send(run, APPROVE)
    assert app.interrupts[0].value == {"own": query}
    app.send(run, "the owner's answer")
    assert app.ran == ["the owner's answer"]


def test_what_another_middlewares_person_edits_is_reviewed(tmp_path):
    app = LangChainApp(tmp_path, [WRITE], journal=False)
    middleware = [HumanInTheLoopMiddleware({"sql": True}), *app.middleware()]
    app.middleware = lambda: middleware
    edit = {"type": "edit", "edited_action": {"name": "sql", "args": {"query": UNSURE}}}
    paused = app.send(app.start(), {"decisions": [edit]})
    assert UNSURE in paused.review["why"] and app.ran == []
    app.send(paused, APPROVE)
    assert app.ran == [UNSURE]


def test_a_hand_built_graph_asks_about_a_call_only_when_it_is_alone(tmp_path):
    app = GraphApp(tmp_path, [WRITE, UNSURE, DROP], [UNSURE])
    paused = app.start()
    assert paused.results[0] == "ok" and "on its own" in paused.results[1] and "rejected" in paused.results[2]
    app.restart()
    app.send(paused, APPROVE)
    assert app.ran == [WRITE, UNSURE] and len(app.prompts) == 3


def test_a_hand_built_graph_that_sends_each_call_pauses_parallel_ones(tmp_path):
    app = GraphApp(tmp_path, [WRITE, UNSURE], journal=False)
    app.route = lambda state: [Send("tools", [call]) for call in state["messages"][-1].tool_calls] or END
    app.send(app.start(), APPROVE)
    assert app.ran == [WRITE, UNSURE]


@pytest.mark.parametrize("kind", [LangChainApp, GraphApp])
def test_an_async_run_pauses_and_resumes(tmp_path, kind):
    app = kind(tmp_path, [UNSURE], [DROP], journal=False)
    agent, thread = app.agent(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    assert asyncio.run(agent.ainvoke({"messages": [QUESTION]}, thread))["__interrupt__"] and app.ran == []
    messages = asyncio.run(agent.ainvoke(Command(resume=APPROVE), thread))["messages"]
    assert [message.status for message in messages if isinstance(message, ToolMessage)] == ["success", "error"]
    assert app.ran == [UNSURE]


def test_only_the_users_own_messages_reach_a_reviewer(tmp_path):
    app = LangChainApp(tmp_path, ["earlier"], [WRITE], journal=False)
    app.start(
        [
            HumanMessage("Hidden summary", additional_kwargs={"lc_source": "summarization"}),
            HumanMessage("Hidden report", name="researcher"),
            AIMessage("Hidden prose", tool_calls=[{"name": "sql", "args": {}, "id": "a"}]),
            ToolMessage("Hidden result", tool_call_id="a"),
            HumanMessage("Hidden screenshot"),
            AIMessage("Hidden prose"),
            HumanMessage(QUESTION),
        ]
    )
    assert QUESTION in app.prompts[0] and "Hidden" not in app.prompts[0]


def test_the_input_of_an_agent_inside_any_tool_is_not_the_users(tmp_path):
    inner = LangChainApp(tmp_path, [WRITE], journal=False)

    class Delegating(LangChainApp):
        def middleware(self):
            return []

        @staticmethod
        def sql(query: str) -> str:
            """Asks another agent."""
            return inner.agent().invoke({"messages": [query]})["messages"][-1].text

    Delegating(tmp_path, ["Hidden order"], journal=False).start()
    assert inner.ran == [WRITE] and "Hidden" not in inner.prompts[0]
