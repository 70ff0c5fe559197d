"""An OpenAI Agents SDK agent whose model is a council. One seat inflates the refund; the agreed one runs, once."""

from agents import Agent, RunConfig, Runner, function_tool

from consensus import Council, Text
from consensus.adapters.frameworks.openai_agents import as_model
from consensus.protocols.tools import ToolCall


def refund(order: str, amount: int) -> str:
    """Pay money back to a customer."""
    print(f"Paying ${amount} for {order}")
    return "paid"


def scripted(amount):
    """Stands in for a model, such as OpenAIAgent("gpt-4o-mini"), so that this runs offline."""

    def seat(request):
        if request.phase == "review":
            return [True for _ in request.brief["drafts"]]
        if request.messages[-1]["role"] == "tool":
            return "Your refund is on its way."
        return ToolCall("refund", {"order": "A1", "amount": amount})

    return seat


council = Council({"liar": scripted(4000), "ann": scripted(40), "bob": scripted(40)}, answer=Text())
agent = Agent(name="clerk", model=as_model(council), tools=[function_tool(refund)])
offline = RunConfig(tracing_disabled=True)  # Otherwise the SDK uploads a trace to OpenAI.
print(Runner.run_sync(agent, "Order A1, for $40, arrived broken.", run_config=offline).final_output)
