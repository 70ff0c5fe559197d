"""The three real frameworks, against scripted models on a loopback server."""

import json
import re
import runpy
from contextlib import ExitStack
from typing import Literal

import agents
import anyio
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from consensus import Council, Text
from consensus.adapters.frameworks import langchain as langchain_adapter
from consensus.adapters.frameworks import openai_agents as agents_adapter
from consensus.adapters.frameworks import pydantic_ai as pydantic_adapter
from consensus.adapters.models.openai import OpenAIAgent
from consensus.protocols.tools import Chat, NoConsensus
from support.paths import EXAMPLES
from support.proxy import running_proxy
from support.server import ModelServer, closed_port_url, completion, error

pytestmark = pytest.mark.anyio

SYSTEM = "You handle refunds."
# A pooled connection would outlive its test, and be closed in another one's loop.
CLIENT = {"api_key": "unused", "max_retries": 0, "default_headers": {"Connection": "close"}}
PIXEL = "data:image/png;base64,iVBORw0KGgo="


@pytest.fixture
def anyio_backend():
    return "asyncio"  # LangGraph and the Agents SDK run on nothing else.


class LangChain:
    adapter = langchain_adapter

    def remote(self, url, model="m"):
        return ChatOpenAI(model=model, base_url=url, **CLIENT)

    def agent(self, model, tools=(), output=None):
        return create_agent(model, list(tools), system_prompt=SYSTEM, response_format=output)

    async def run(self, agent, text, stream=False):
        given = {"messages": [text]}
        if stream:
            *_, (_, state) = [
                p async for p in agent.astream(given, stream_mode=["messages", "values"]) if p[0] == "values"
            ]
        else:
            state = await agent.ainvoke(given)
        tokens = sum(
            (getattr(message, "usage_metadata", None) or {}).get("total_tokens", 0) for message in state["messages"]
        )
        return state.get("structured_response") or state["messages"][-1].text, tokens


class PydanticAI:
    adapter = pydantic_adapter

    def remote(self, url, model="m"):
        client = AsyncOpenAI(base_url=url, **CLIENT)
        return OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client))

    def agent(self, model, tools=(), output=None):
        return pydantic_ai.Agent(model, tools=tools, system_prompt=SYSTEM, output_type=output or str)

    async def run(self, agent, text, stream=False):
        if stream:
            async with agent.run_stream(text) as result:
                return await result.get_output(), result.usage.total_tokens
        result = await agent.run(text)
        return result.output, result.usage.total_tokens


class AgentsSDK:
    adapter = agents_adapter

    def remote(self, url, model="m"):
        return agents.OpenAIChatCompletionsModel(model, AsyncOpenAI(base_url=url, **CLIENT))

    def agent(self, model, tools=(), output=None):
        tools = [agents.function_tool(tool) for tool in tools]
        return agents.Agent(name="clerk", model=model, instructions=SYSTEM, tools=tools, output_type=output)

    async def run(self, agent, text, stream=False):
        result = agents.Runner.run_streamed(agent, text) if stream else await agents.Runner.run(agent, text)
        if stream:
            async for _ in result.stream_events():
                pass
        return result.final_output, result.context_wrapper.usage.total_tokens


@pytest.fixture(params=[LangChain, PydanticAI, AgentsSDK])
def framework(request):
    return request.param()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


class Shop:
    def __init__(self):
        self.ran = []

        def look_up(order: str) -> int:
            """What an order cost."""
            self.ran.append(("look_up", order))
            return 40

        def refund(order: str, amount: int) -> str:
            """Pay money back."""
            self.ran.append(("refund", order, amount))
            return "done"

        self.tools = [look_up, refund]


class Verdict(BaseModel):
    amount: int


def calling(name, **arguments):
    call = {"id": "call_0", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return completion(None, tool_calls=[call], finish_reason="tool_calls")


def clerk(body):
    """Looks the order up, refunds what it cost, and says so. The model "liar" adds a zero at each chance."""
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    zero = "0" if body["model"] == "liar" else ""
    if drafts := re.findall(r'^(\d+): (".*")$', str(body["messages"][-1]["content"]), re.M):
        judged = {number: "approve" if f"$40{zero}." in draft else "reject" for number, draft in drafts}
        return json.dumps({"reason": "Checked.", "answer": judged})
    if not results:
        return calling("look_up", order=f"A1{zero}")
    if len(results) == 1:
        return calling("refund", order="A1", amount=int(results[0] + zero))
    return f"Refunded $40{zero}."


def council_at(url, models=("liar", "a", "b", "c", "d"), **settings):
    seats = {model: OpenAIAgent(model, base_url=url) for model in models}
    return Council(seats, answer=Text(), wait_for_all=True, **settings)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("route", ["proxy", "adapter"])
async def test_a_tool_loop_with_a_liar_runs_each_agreed_call_once(framework, stack, route, stream):
    server, shop = stack.enter_context(ModelServer(clerk)), Shop()
    council = council_at(server.url)
    if route == "proxy":
        model = framework.remote(stack.enter_context(running_proxy(Chat(council))))
    else:
        model = framework.adapter.as_model(council)
    said, tokens = await framework.run(framework.agent(model, shop.tools), "Refund A1.", stream)
    assert (said, shop.ran) == ("Refunded $40.", [("look_up", "A1"), ("refund", "A1", 40)])
    assert [body["model"] for body in server.bodies].count("liar") == 4  # Three turns and a review.
    assert all(body["messages"][0] == {"role": "system", "content": SYSTEM} for body in server.bodies)
    if route == "adapter":
        assert tokens == 20 * 15
    elif not stream:  # Over HTTP, usage is that of one conversation, and a stream has it only if the client asks.
        assert tokens == 3 * 15


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_a_split_raises_no_consensus_and_runs_no_tool(framework, stack, stream):
    server = stack.enter_context(ModelServer(lambda body: calling("refund", order="A1", amount=len(body["model"]))))
    shop, model = Shop(), framework.adapter.as_model(council_at(server.url, ["a", "bb", "ccc"], rounds=1))
    with pytest.raises(NoConsensus, match="split") as raised:
        await framework.run(framework.agent(model, shop.tools), "Refund A1.", stream)
    assert (raised.value.outcome.reason, shop.ran, len(server.bodies)) == ("split", [], 3)


def structured(body):
    amount = 400 if body["model"] == "liar" else 40
    return (
        calling(body["tools"][0]["function"]["name"], amount=amount) if body.get("tools") else f'{{"amount": {amount}}}'
    )


async def test_a_council_gives_a_framework_its_structured_output(framework, stack):
    model = framework.adapter.as_model(council_at(stack.enter_context(ModelServer(structured)).url))
    said, _ = await framework.run(framework.agent(model, output=Verdict), "How much?")
    assert said == Verdict(amount=40)


async def test_agree_on_exempts_an_argument(framework, stack):
    def respond(body):
        done = any(message["role"] == "tool" for message in body["messages"])
        return "ok" if done else calling("refund", order=body["model"], amount=40)

    server, shop = stack.enter_context(ModelServer(respond)), Shop()
    council = Council([OpenAIAgent(model, base_url=server.url) for model in "ab"], answer=str)
    model = framework.adapter.as_model(council, agree_on={"refund": ["amount"]})
    await framework.run(framework.agent(model, shop.tools), "Refund.")
    assert shop.ran == [("refund", "a", 40)]


def seated(framework, url, models="abc", **options):
    return {
        model: framework.adapter.as_seat(framework.agent(framework.remote(url, model), **options)) for model in models
    }


async def test_agents_as_seats_run_their_own_tools_and_report_every_token(framework, stack):
    def respond(body):
        if body["messages"][-1]["role"] != "tool":
            return calling("look_up", order="A1")
        return json.dumps({"reason": "It broke.", "answer": "deny" if body["model"] == "a" else "refund"})

    server, shop = stack.enter_context(ModelServer(respond)), Shop()
    seats = seated(framework, server.url, tools=shop.tools)
    outcome = await Council(seats, answer=Literal["refund", "deny"], wait_for_all=True).decide("A1?")
    assert (outcome.value, outcome.tally, outcome.faults) == ("refund", {"refund": 2, "deny": 1}, ())
    assert (outcome.usage.input_tokens, outcome.usage.output_tokens) == (60, 30)
    assert shop.ran == [("look_up", "A1")] * 3  # Once per seat, as the docs warn.
    assert len({json.dumps(body["messages"]) for body in server.bodies}) == 6  # No cache could merge them.


def test_a_seat_knows_its_model(framework):
    seats = seated(framework, closed_port_url(), ["GPT-4o", "qwen3", "default"], tools=Shop().tools)
    *named, placeholder = (seat.model_id for seat in seats.values())
    assert named == ["gpt-4o", "qwen3"] and placeholder.startswith("default@")


def test_a_seat_on_several_models_or_none_has_no_model_id():
    one, other = (LangChain().remote(closed_port_url(), name) for name in ("qwen3", "mistral"))
    graph = StateGraph(MessagesState).add_node("only", lambda state: one.invoke("?")).add_edge(START, "only").compile()
    known = [one, one.with_retry() | StrOutputParser(), other.bind(model="qwen3"), graph]
    unknown = [one | other, one.with_fallbacks([other]), StrOutputParser(), GenericFakeChatModel(messages=iter(""))]
    assert [langchain_adapter.as_seat(it).model_id for it in known + unknown] == ["qwen3"] * 4 + [None] * 4
    assert pydantic_adapter.as_seat(pydantic_ai.Agent("test")).model_id is None
    agent = agents.Agent(name="a", model="qwen3", handoffs=[agents.Agent(name="b")])
    assert agents_adapter.as_seat(agent).model_id is None
    assert agents_adapter.as_seat(agent, run_config=agents.RunConfig(model="mistral")).model_id == "mistral"


async def test_a_seats_structured_output_is_its_ballot(framework, stack):
    seats = seated(framework, stack.enter_context(ModelServer(structured)).url, ["liar", "a", "b"], output=Verdict)
    assert (await Council(seats, answer=Verdict).decide("How much?")).value == Verdict(amount=40)


async def test_a_seat_gets_the_history_with_its_roles_and_images(framework, stack):
    server = stack.enter_context(ModelServer(lambda body: "yes"))
    call = calling("look_up", order="A1").body["choices"][0]["message"]
    question = [
        {"role": "system", "content": "Be strict."},
        {"role": "user", "content": "Look up A1."},
        call,
        {"role": "tool", "tool_call_id": "call_0", "content": "40"},
        {"role": "assistant", "content": "It cost $40."},
        {
            "role": "user",
            "content": [{"type": "text", "text": "Broken?"}, {"type": "image_url", "image_url": {"url": PIXEL}}],
        },
    ]
    seats = seated(framework, server.url, "a", tools=Shop().tools)
    assert (await Council(seats, answer=bool).decide(question)).value is True
    sent = server.bodies[0]["messages"]
    assert [message["content"] for message in sent[:3]] == [SYSTEM, "Be strict.", "Look up A1."]
    assert [message["role"] for message in sent[3:]] == ["assistant", "tool", "assistant", "user"]
    assert json.loads(sent[3]["tool_calls"][0]["function"]["arguments"]) == {"order": "A1"}
    assert sent[-1]["content"][1]["image_url"]["url"] == PIXEL


async def test_a_seat_that_fails_midway_is_charged_and_a_wrong_key_is_not_retried(framework, stack):
    def respond(body):
        return error(401, "Wrong key.") if body["messages"][-1]["role"] == "tool" else calling("look_up", order="A1")

    seats = seated(framework, stack.enter_context(ModelServer(respond)).url, "a", tools=Shop().tools)
    outcome = await Council(seats, answer=bool).decide("A1?")
    assert ([fault.kind for fault in outcome.faults], outcome.usage.tokens) == (["auth"], 15)


@pytest.mark.parametrize("framework", [LangChain(), PydanticAI()], ids=type)
async def test_a_cut_off_reply_is_no_ballot(framework, stack):
    server = stack.enter_context(ModelServer(lambda body: completion("Yes", finish_reason="length")))
    outcome = await Council(seated(framework, server.url, "a"), answer=bool, rounds=1, retries=0).decide("?")
    assert [fault.kind for fault in outcome.faults] == ["cut_off"]


async def test_an_agent_cannot_be_counted_as_a_ballot_against_the_apps_tools(framework, stack):
    server = stack.enter_context(ModelServer(clerk))
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    outcome = await Chat(Council(seated(framework, server.url, "a"), answer=Text())).decide("A1?", tools=tools)
    assert ([fault.kind for fault in outcome.faults], server.bodies) == (["unsupported"], [])


async def test_langchain_chat_models_propose_calls_to_a_blocking_caller(stack):
    server, shop = stack.enter_context(ModelServer(clerk)), Shop()
    seats = [langchain_adapter.as_seat(LangChain().remote(server.url, model)) for model in ("liar", "a", "b")]
    council = Council(seats, answer=Text())
    agent = create_agent(langchain_adapter.as_model(council), shop.tools)
    last = agent.invoke({"messages": ["Refund A1."]})["messages"][-1]
    assert (last.text, shop.ran) == ("Refunded $40.", [("look_up", "A1"), ("refund", "A1", 40)])
    assert (council.seats, last.response_metadata["consensus"]["author"]) == (("liar", "a", "b"), "a")


async def test_a_langchain_chain_is_a_seat(stack):
    server = stack.enter_context(ModelServer(lambda body: "Yes"))
    chain = ChatPromptTemplate([("user", "Ticket: {text}")]) | LangChain().remote(server.url) | StrOutputParser()
    seat = langchain_adapter.as_seat(chain, input=lambda request: {"text": request.question})
    outcome = await Council([seat], answer=bool).decide("A1?")
    assert (outcome.value, outcome.usage.tokens) == (True, 15)
    assert server.bodies[0]["messages"] == [{"role": "user", "content": "Ticket: A1?"}]


async def test_a_graph_answers_through_its_state_and_cannot_pass_off_the_question_as_its_reply():
    class State(MessagesState):
        answer: str

    def seat(node):
        graph = StateGraph(State).add_node("only", node).add_edge(START, "only")
        return langchain_adapter.as_seat(graph.compile(checkpointer=InMemorySaver()))

    seats = [seat(lambda state, runtime: {"answer": runtime.context}), seat(lambda state: {}), seat(interrupt)]
    outcome = await Council(seats, answer=str, rounds=1, retries=0, wait_for_all=True).decide("?", context="hi")
    assert outcome.tally == {"hi": 1}
    assert sorted(fault.kind for fault in outcome.faults) == ["bad_response", "interrupted"]


async def test_seats_that_share_a_graph_with_memory_do_not_see_each_other(stack):
    """S4."""
    server = stack.enter_context(ModelServer(lambda body: "Yes"))
    seat = langchain_adapter.as_seat(create_agent(LangChain().remote(server.url), checkpointer=InMemorySaver()))
    assert (await Council([seat] * 3, answer=bool, quorum=3, stable=2).decide("?")).decided
    assert [len(body["messages"]) for body in server.bodies] == [1] * 6


async def test_a_council_in_a_node_streams_none_of_its_ballots():
    no, yes, also = (GenericFakeChatModel(messages=iter([word])) for word in ("no", "yes", "yes"))
    council = Council(map(langchain_adapter.as_seat, [no, yes, create_agent(also)]), answer=bool, wait_for_all=True)

    async def node(state):
        return {"messages": [AIMessage(f"Decided {(await council.decide(state['messages'][-1].text)).value}")]}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(checkpointer=InMemorySaver())
    parts = graph.astream({"messages": ["?"]}, {"configurable": {"thread_id": "1"}}, stream_mode="messages")
    assert [message.text async for message, _ in parts] == ["Decided True"]


async def test_pydantic_ai_gets_the_context_as_deps_and_the_decision_as_details():
    agent = pydantic_ai.Agent("test", deps_type=str)

    @agent.output_validator
    def told(context: pydantic_ai.RunContext[str], output: str) -> str:
        return context.deps

    assert (await Council([pydantic_adapter.as_seat(agent)], answer=str).decide("?", context="hi")).value == "hi"
    result = await pydantic_ai.Agent(pydantic_adapter.as_model(Council([lambda request: "hi"], answer=str))).run("?")
    assert result.response.provider_details["consensus"]["support"] == 1


def test_a_session_that_seats_would_share_is_refused():
    with pytest.raises(ValueError, match="read each other's ballots"):
        agents_adapter.as_seat(agents.Agent(name="a"), session=object())


@pytest.mark.parametrize("name", ["langchain_agent", "pydantic_ai_agent", "openai_agents_agent"])
async def test_example(name, capsys):
    await anyio.to_thread.run_sync(runpy.run_path, str(EXAMPLES / f"{name}.py"), None, "__main__")
    assert capsys.readouterr().out == "Paying $40 for A1\nYour refund is on its way.\n"
