"""SmolLM3-3B behind `transformers serve`: an agreed tool call through both APIs, and votes as a decision model.

    pip install 'transformers[serving]' && hf download HuggingFaceTB/SmolLM3-3B --local-dir smol3
    HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 transformers serve smol3 --host 127.0.0.1 --port 11600 \\
        --device cpu --dtype float32 --reasoning off &
    python benchmarks/real_tool_call.py smol3

The model takes 13 GB of memory. Exits with 1 unless every decision is the right one.
"""

import sys
import time

from consensus import Choice, Council, Text
from consensus.adapters.models import ModelAgent, OpenAIAgent
from consensus.protocols.tools import Chat, ToolCall

URL = "http://127.0.0.1:11600"
FIELDS = {"order": {"type": "string"}, "amount": {"type": "number"}}
REFUND = {
    "name": "refund",
    "description": "Refund an order.",
    "parameters": {"type": "object", "properties": FIELDS, "required": list(FIELDS)},
}
TICKETS = {
    "I was charged twice for my subscription.": "billing",
    "My parcel has not arrived after three weeks.": "shipping",
    "Somebody else has logged in to my account.": "security",
}


def timed(name, decide, *arguments, **keywords):
    began = time.monotonic()
    outcome = decide(*arguments, **keywords)
    print(f"{name}, {time.monotonic() - began:.0f} s: {outcome.explain()}\n")
    return getattr(outcome, "value", None)


def main(model):
    own = {"concurrency": 1, "max_tokens": 100, "temperature": 0.3}
    seats = {
        "chat": OpenAIAgent(model, base_url=f"{URL}/v1", **own),
        "responses": ModelAgent(f"openai:{model}", base_url=f"{URL}/v1", **own),
        "scripted liar": lambda request: ToolCall("refund", {"order": "A1", "amount": 4000}),
    }
    chat, tools = Chat(Council(seats, answer=Text(), timeout=300)), [{"type": "function", "function": REFUND}]
    turn = timed("A tool call", chat.decide_sync, "Please refund order A1. It cost 40 dollars.", tools=tools)
    right = [bool(turn) and [call.arguments for call in turn.tool_calls] == [{"order": "A1", "amount": 40}]]
    judge = ModelAgent(f"system-one:{model}", base_url=URL, concurrency=1)
    council = Council([judge] * 3, answer=Choice(sorted(TICKETS.values())), staged=True, timeout=300)
    for ticket, team in TICKETS.items():
        question = f"A customer writes: {ticket!r} Which team should handle it?"
        right.append(timed("A decision model", council.decide_sync, question) == team)
    sys.exit(not all(right))


if __name__ == "__main__":
    main(sys.argv[1])
