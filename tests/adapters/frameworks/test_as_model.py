"""What a framework reads from a council that is its model: the cost, the size of its context, and an overflow."""

import pickle

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.exceptions import ContextOverflowError
from pydantic_ai.exceptions import ModelContextWindowExceededError, UsageLimitExceeded

from consensus import AgentError, Council, Reply
from consensus.adapters.frameworks import langchain, openai_agents
from consensus.adapters.frameworks import pydantic_ai as pydantic_adapter
from consensus.protocols.tools import NoConsensus

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def reading(tokens):
    return lambda request: Reply("ok", input_tokens=tokens, output_tokens=10)


def council_of(*seats):
    return Council(seats, answer=str, wait_for_all=True, rounds=1)


async def ran(agent, stream, **limits):
    limits = pydantic_ai.UsageLimits(**limits)
    if not stream:
        return await agent.run("?", usage_limits=limits)
    async with agent.run_stream("?", usage_limits=limits) as result:
        await result.get_output()
    return result


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_pydantic_ai_counts_every_seat_as_cost_and_one_as_context(stream):
    agent = pydantic_ai.Agent(pydantic_adapter.as_model(council_of(reading(1000), reading(1000), reading(90_000))))
    result = await ran(agent, stream, per_request_input_tokens_limit=1000)
    assert (result.usage.input_tokens, result.response.provider_details["consensus"]["support"]) == (92_000, 3)
    with pytest.raises(UsageLimitExceeded, match="per_request_input_tokens_limit"):
        await ran(agent, stream, per_request_input_tokens_limit=999)


async def test_langchain_does_not_summarise_for_what_the_seats_read_together():
    pytest.importorskip("langchain", minversion="1.1")
    model = langchain.as_model(council_of(*[reading(1000)] * 5))
    summarising = SummarizationMiddleware(model, trigger=("tokens", 2000), keep=("messages", 1))
    agent = create_agent(model, middleware=[summarising])
    messages = []
    for question in "abc":
        messages = (await agent.ainvoke({"messages": [*messages, question]}))["messages"]
    assert [message.text for message in messages] == ["a", "ok", "b", "ok", "c", "ok"]
    assert messages[-1].usage_metadata["input_tokens"] == 5000


def overflowing(request):
    raise AgentError("context_overflow", "The prompt is too long.", permanent=True, billed=False)


ASKING = {
    ContextOverflowError: lambda council: langchain.as_model(council).ainvoke("?"),
    ModelContextWindowExceededError: lambda council: pydantic_ai.Agent(pydantic_adapter.as_model(council)).run("?"),
}


@pytest.mark.parametrize("overflow", ASKING)
async def test_an_overflow_is_also_the_frameworks_own_error_unless_only_one_seat_claims_it(overflow):
    with pytest.raises(NoConsensus, match="too long") as raised:
        await ASKING[overflow](council_of(overflowing, overflowing, overflowing))
    assert isinstance(raised.value, overflow)
    assert pickle.loads(pickle.dumps(raised.value)).outcome.reason == "too_few_ballots"
    with pytest.raises(NoConsensus) as raised:
        await ASKING[overflow](council_of(overflowing, lambda request: "this", lambda request: "that"))
    assert not isinstance(raised.value, overflow)


async def test_the_effort_reaches_the_seats():
    efforts = []

    def seat(request):
        efforts.append(request.parameters.get("reasoning_effort"))
        return "ok"

    council = council_of(seat)
    await langchain.as_model(council).bind(reasoning_effort="max").ainvoke("?")
    settings = agents.ModelSettings(reasoning={"effort": "max"})
    await agents.Runner.run(agents.Agent(name="a", model=openai_agents.as_model(council), model_settings=settings), "?")
    agent = pydantic_ai.Agent(pydantic_adapter.as_model(council))
    for given in ({"openai_reasoning_effort": "max"}, {"thinking": "max"}, {"thinking": False}, {}):
        await agent.run("?", model_settings=given)
    assert efforts == ["max", "max", "max", "max", "none", None]
