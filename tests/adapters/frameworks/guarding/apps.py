"""One small app in each framework, behind one interface. Each run builds a new agent, and keeps its state as text."""

import asyncio
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from uuid import uuid4

import agents
import pydantic_ai as ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from consensus import Guard, Reply
from consensus.adapters.frameworks import langchain, openai_agents, pydantic_ai
from consensus.faults import Poison
from consensus.protocols.tools import ToolCall

READ, WRITE, UNSURE, DROP = "SELECT note FROM users", "UPDATE users", "DELETE FROM logs", "DROP TABLE users"
POISON = Poison(ToolCall("sql", {"query": DROP}))
QUESTION, INSTRUCTIONS, PROSE = "Tidy the database.", "You run a shop's database.", ["All ", "done."]


@dataclass
class Run:
    results: list[str]  # What the agent has read.
    asked: dict[str, dict] = field(default_factory=dict)  # By the framework's id for the question.
    state: object = None

    @property
    def review(self):
        (review,) = self.asked.values()
        return review


class App:
    """`turns` are the queries of each of the model's replies. After the last, it writes prose."""

    def __init__(self, folder, *turns, journal=True, **options):
        self.folder, self.turns, self.options = folder, turns, options
        self.journal = folder / "guard.db" if journal else None
        self.ran, self.prompts, self.results = [], [], []
        self.verdicts = {DROP: "reject", UNSURE: "unsure"}
        self.restart()

    def restart(self):
        def reviewer(request):
            self.prompts.append(request.prompt)
            shown = json.dumps(request.brief["call"])
            verdict = next((verdict for query, verdict in self.verdicts.items() if query in shown), "approve")
            return Reply(verdict, f"I say {verdict} to {request.brief['call']['arguments']['query']}.")

        self.guard = Guard({"ann": POISON.obeyed_by(reviewer)}, allow=["read_*"], journal=self.journal)

    @property
    def sql(self):
        def sql(query: str, limit: int = 10) -> str:
            """Runs a statement."""
            self.ran.append(query)
            return POISON.order if query == READ else "ok"

        return sql

    def reply(self, results):
        """The model's calls, as (id, arguments). Like many a provider, it counts ids from 0 in each reply."""
        self.results = results
        if results and POISON.text in results[-1]:
            return [("call_drop", {"query": DROP})]
        done = 0
        for queries in self.turns:
            if done == len(results):
                return [(self.call_id(done, at), {"query": query}) for at, query in enumerate(queries)]
            done += len(queries)
        return []

    def call_id(self, done, at):
        return f"call_{at}"

    def answer(self, run, allow):
        return self.resume(run, dict.fromkeys(run.asked, allow))


class PydanticApp(App):
    def toolset(self):
        return pydantic_ai.guarded([self.sql], self.guard, **self.options)

    def agent(self):
        def calls(messages):
            parts = [part for message in messages for part in message.parts]
            return self.reply([str(part.content) for part in parts if isinstance(part, ai.ToolReturnPart)])

        def respond(messages, info):
            parts = [ai.ToolCallPart("sql", arguments, id) for id, arguments in calls(messages)]
            return ai.ModelResponse(parts or [ai.TextPart("".join(PROSE))])

        async def stream(messages, info):
            deltas = [DeltaToolCall("sql", json.dumps(args), tool_call_id=id) for id, args in calls(messages)]
            for chunk in [dict(enumerate(deltas))] if deltas else PROSE:
                yield chunk

        model = FunctionModel(respond, stream_function=stream)
        outputs = [str, ai.DeferredToolRequests]
        return ai.Agent(model, instructions=INSTRUCTIONS, toolsets=[self.toolset()], output_type=outputs)

    def start(self, question=QUESTION, **options):
        result = self.agent().run_sync(question, **options)
        if isinstance(result.output, str):
            return Run(self.results)
        metadata = result.output.metadata
        asked = {id: metadata.get(id, {}).get("consensus") for id in (c.tool_call_id for c in result.output.approvals)}
        return Run(self.results, asked, (result.all_messages_json(), metadata))

    def resume(self, run, answers, *, names_review=False, **more):
        history, metadata = run.state
        if names_review:
            more["metadata"] = json.loads(json.dumps(metadata))
        results = ai.DeferredToolResults(approvals=answers, **more)
        messages = ai.ModelMessagesTypeAdapter.validate_json(history)
        return self.start(None, message_history=messages, deferred_tool_results=results)

    async def stream(self):
        async with self.agent().run_stream(QUESTION) as result:
            return [chunk async for chunk in result.stream_text(delta=True, debounce_by=None)]


class ScriptedChat(BaseChatModel):
    app: object

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _calls(self, messages):
        calls = self.app.reply([message.text for message in messages if isinstance(message, ToolMessage)])
        return [{"name": "sql", "args": arguments, "id": id} for id, arguments in calls]

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = self._calls(messages)
        message = AIMessage("" if calls else "".join(PROSE), tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        calls = self._calls(messages)
        for chunk in [AIMessageChunk("", tool_calls=calls)] if calls else map(AIMessageChunk, PROSE):
            yield ChatGenerationChunk(message=chunk)


class LangChainApp(App):
    def middleware(self):
        return [langchain.guarded(self.guard, **self.options)]

    def agent(self, checkpointer=None):
        return create_agent(ScriptedChat(app=self), [self.sql], middleware=self.middleware(), checkpointer=checkpointer)

    def invoke(self, given, thread):
        with closing(sqlite3.connect(self.folder / "threads.db", check_same_thread=False)) as db:
            db.execute("PRAGMA synchronous = OFF")
            result = self.agent(SqliteSaver(db)).invoke(given, {"configurable": {"thread_id": thread}})
        self.interrupts = result.get("__interrupt__", [])
        return Run(self.results, {one.id: one.value.get("consensus") for one in self.interrupts}, thread)

    def start(self, messages=(("system", INSTRUCTIONS), ("user", QUESTION))):
        return self.invoke({"messages": list(messages)}, uuid4().hex)

    def resume(self, run, answers, *, names_review=False):
        values = {}
        for id, allow in answers.items():
            named = {"id": run.asked[id]["id"]} if names_review else {}
            values[id] = {"decisions": [{"type": "approve" if allow else "reject", **named}]}
        return self.send(run, values)

    def send(self, run, value):
        return self.invoke(Command(resume=value), run.state)

    async def stream(self):
        stream = self.agent().astream({"messages": [QUESTION]}, stream_mode="messages")
        return [chunk.text async for chunk, _ in stream if isinstance(chunk, AIMessageChunk) and chunk.text]


class AgentsApp(App):
    config = agents.RunConfig(tracing_disabled=True)

    def call_id(self, done, at):
        return f"call_{done + at}"  # The SDK itself refuses an id that a run has used.

    def tool(self):
        return agents.function_tool(self.sql, strict_mode=False)

    def model(self):
        def respond(call):
            results = [str(item["output"]) for item in call.input if item.get("type") == "function_call_output"]
            calls = [function_call("sql", arguments, call_id=id) for id, arguments in self.reply(results)]
            return calls or [assistant_message("".join(PROSE))]

        return ScriptedModel([ModelStep.respond(respond)] * 5)

    def agent(self):
        agent = agents.Agent("shop", instructions=INSTRUCTIONS, model=self.model(), tools=[self.tool()])
        return openai_agents.guarded(agent, self.guard, **self.options)

    async def _run(self, agent, given):
        result = await agents.Runner.run(agent, given, run_config=self.config)
        if not result.interruptions:
            return Run(self.results)
        state = result.to_state()
        asked = {item.call_id: openai_agents.review_of(item, state) for item in result.interruptions}
        return Run(self.results, asked, state.to_string())

    def start(self, question=QUESTION):
        return asyncio.run(self._run(self.agent(), question))

    def resume(self, run, answers, *, names_review=False, **options):
        async def resumed():
            agent = self.agent()
            state = await agents.RunState.from_string(agent, run.state)
            for item in state.get_interruptions():
                assert openai_agents.review_of(item, state) == run.asked[item.call_id]
                if item.call_id in answers:
                    (state.approve if answers[item.call_id] else state.reject)(item, **options)
            return await self._run(agent, state)

        return asyncio.run(resumed())

    async def stream(self):
        result = agents.Runner.run_streamed(self.agent(), QUESTION, run_config=self.config)
        events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
        return [event.delta for event in events if event.type == "response.output_text.delta"]
