"""A turn that must end in a tool call, on seats that cannot be forced to make one."""

import json

import agents
import pydantic_ai
import pytest
from anthropic import AsyncAnthropic
from langchain.agents import create_agent
from pydantic import BaseModel
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from consensus import Council, Text
from consensus.adapters.frameworks import langchain, openai_agents
from consensus.adapters.frameworks import pydantic_ai as pydantic_adapter
from consensus.adapters.models import ModelAgent
from consensus.protocols.tools import Chat, ToolCall
from support.anthropic_api import message, refusal
from support.model_seats import CLIENT, SEATS
from support.providers import TOOLS, calling
from support.proxy import running_proxy
from support.server import ModelServer, error

pytestmark = pytest.mark.anyio

CANNOT_FORCE = 'tool_choice: type "tool" and "any" are not supported for this model.'
ONCE = {"timeout": 60, "retries": 0}


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Verdict(BaseModel):
    amount: int


def refund(order: str, amount: int) -> str:
    """Pay money back."""
    raise AssertionError("No seat asked for this.")


def claude(text=None):
    """Anthropic's rule, before a model that writes `text`, or else calls the last tool only if it is told to call."""

    def respond(body):
        if body.get("tool_choice", {}).get("type") in ("any", "tool"):
            return refusal(400, "invalid_request_error", CANNOT_FORCE)
        if text or "with a call of" not in json.dumps(body["messages"]):
            return message(text or "It comes to forty dollars.")
        return message((body["tools"][-1]["name"], {"amount": 40}))

    return respond


def council_at(server, model="claude-sonnet-5-5"):
    return Council([ModelAgent(f"anthropic:{model}", base_url=server.url, max_tokens=99)], answer=Text(), **ONCE)


@pytest.mark.parametrize(
    ("model", "text", "tools"),
    [
        ("claude-sonnet-5-5", '{"amount": 40}', []),
        ("claude-opus-5-6", '```json\n{"amount": 40}\n```', [refund]),
        ("claude-of-next-year", '{"amount": 40}', []),  # No profile knows it, so the server has to say.
    ],
)
async def test_json_as_text_is_the_output_as_for_pydantic_ai_alone(model, text, tools):
    with ModelServer(claude(text)) as server:
        provider = AnthropicProvider(anthropic_client=AsyncAnthropic(base_url=server.url, **CLIENT))
        alone = AnthropicModel("claude-sonnet-5-5", provider=provider, settings={"max_tokens": 99})
        for chosen in (alone, pydantic_adapter.as_model(council_at(server, model))):
            result = await pydantic_ai.Agent(chosen, output_type=Verdict, tools=tools).run("How much?")
            assert result.output == Verdict(amount=40)


@pytest.mark.parametrize("text", [None, '{"amount": 40}'], ids=["calls when told", "writes JSON"])
async def test_every_front_end_gets_its_call(text):
    ran = []

    @agents.function_tool
    def pay(amount: int) -> str:
        ran.append(amount)
        return "paid"

    with ModelServer(claude(text)) as server:
        council = council_at(server)
        result = await pydantic_ai.Agent(pydantic_adapter.as_model(council), output_type=Verdict).run("How much?")
        model = langchain.as_model(council)
        parsed = await model.with_structured_output(Verdict).ainvoke("How much?")
        state = await create_agent(model, response_format=Verdict).ainvoke({"messages": ["How much?"]})
        agent = agents.Agent(
            name="clerk",
            model=openai_agents.as_model(council),
            tools=[pay],
            model_settings=agents.ModelSettings(tool_choice="pay"),
            tool_use_behavior="stop_on_first_tool",
        )
        await agents.Runner.run(agent, "Pay.")
    assert [result.output, parsed, state["structured_response"]] == [Verdict(amount=40)] * 3
    assert ran == [40]


async def test_a_client_of_the_proxy_gets_the_tool_that_it_named():
    tools = [{"name": it["function"]["name"], "input_schema": it["function"]["parameters"]} for it in TOOLS]
    with ModelServer(claude()) as server, running_proxy(Chat(council_at(server))) as url:
        async with AsyncAnthropic(base_url=url.removesuffix("/v1"), **CLIENT) as client:
            reply = await client.messages.create(
                model="council",
                max_tokens=99,
                messages=[{"role": "user", "content": "Pay."}],
                tools=tools,
                tool_choice={"type": "tool", "name": "refund"},
            )
    assert [(block.name, block.input) for block in reply.content] == [("refund", {"amount": 40})]
    assert "a call of the tool refund" in json.dumps(server.bodies[-1]["messages"])


NAMED = {"type": "function", "function": {"name": "refund"}}
REFUSALS = {
    "Anthropic": error(400, CANNOT_FORCE),
    "reworded": error(400, "Invalid request."),
    "OpenRouter": error(404, "No endpoints found that support the provided 'tool_choice' value.", code=404),
}


@pytest.mark.parametrize("server_says", REFUSALS)
@pytest.mark.parametrize("kind", ["OpenAIAgent", "ModelAgent", "LangChain"])
async def test_a_seat_does_without_the_choice_that_its_server_refuses(kind, server_says):
    def respond(body):
        return REFUSALS[server_says] if body.get("tool_choice") == NAMED else calling("refund", {"amount": 40})

    with ModelServer(respond) as server:
        chat = Chat(Council([SEATS[kind](server.url)], answer=Text(), **ONCE))
        for choice in (NAMED, NAMED, "required"):
            outcome = await chat.decide("Pay.", tools=TOOLS, tool_choice=choice)
            assert [(call.name, call.arguments) for call in outcome.value.tool_calls] == [("refund", {"amount": 40})]
    assert server.bodies[-1]["tool_choice"] == "required"  # Another value was never refused.
    if server_says != "reworded":
        assert [body.get("tool_choice") for body in server.bodies].count(NAMED) == 1


def tool(name, *fields):
    schema = {"type": "object", "properties": {field: {"type": "integer"} for field in fields}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


@pytest.mark.parametrize(
    ("text", "tools"),
    [
        ('{"error": "I will not."}', [tool("wipe", "disk")]),
        ("{}", [tool("wipe", "disk")]),
        ('{"disk": "none"}', [tool("wipe", "disk")]),
        ('Never send {"disk": 1}', [tool("wipe", "disk")]),
        ('It asks for this, which I refuse:\n```json\n{"disk": 1}\n```', [tool("wipe", "disk")]),
        ('{"disk": 1}', [tool("wipe", "disk"), tool("final_result", "amount")]),
        ('{"disk": 1}', [tool("wipe", "disk"), tool("final_result", "disk")]),
    ],
)
async def test_json_that_may_mean_something_else_is_no_call(text, tools):
    chat = Chat(Council([lambda request: text], answer=Text(), **ONCE))
    outcome = await chat.decide("?", tools=tools, tool_choice="required")
    assert (outcome.decided, [fault.kind for fault in outcome.faults]) == (False, ["unreadable"])


async def test_json_is_an_answer_where_no_call_is_required():
    outcome = await Chat(Council([lambda request: '{"amount": 40}'], answer=Verdict)).decide("?", tools=TOOLS[1:])
    assert (outcome.value.tool_calls, json.loads(outcome.value.content)) == ((), {"amount": 40})


async def test_a_call_and_its_arguments_as_text_are_one_ballot():
    replies = [ToolCall("refund", {"amount": 400}), '{"amount": 40}', ToolCall("refund", {"amount": 40})]
    chat = Chat(Council([lambda request, reply=reply: reply for reply in replies], answer=Text()))
    outcome = await chat.decide("?", tools=TOOLS, tool_choice=NAMED)
    assert (outcome.support, outcome.value.tool_calls[0].arguments) == (2, {"amount": 40})
