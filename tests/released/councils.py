"""A council under every rule and protocol, as an app would have written it. The seats are scripted."""

from pathlib import Path

import anyio

from consensus import (
    Adaptive,
    Calibrated,
    Choice,
    Council,
    Deliberation,
    Econ,
    Estimate,
    Lottery,
    Median,
    Plurality,
    Quorum,
    Text,
)
from consensus.chat import Chat, ToolCall
from consensus.protocol.rules import Pick, Rule
from consensus.protocol.vote import Vote
from consensus.protocols import Protocol

FIXTURES = Path(__file__).parent.parent / "fixtures"
LABELS = Choice(["a", "b", "c"])
SEATS = ("weak", "strong", "fair", "fourth", "fifth")
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]


class Leader(Rule):
    name = "pinned_leader"

    def decide(self, tally, settings, draw):
        return Pick(tally.leader) if tally.top > tally.second else "split"


class LeadBy(Rule):
    name = "pinned_lead_by"

    def __init__(self, lead):
        self.lead = lead

    def decide(self, tally, settings, draw):
        return Pick(tally.leader) if tally.top >= tally.second + self.lead else "split"


class Strict(Plurality):
    def decide(self, tally, settings, draw):
        return "split"


class Nameless(Protocol):
    def script(self, settings, seed):
        return Vote(settings, seed, brief={"note": "careful"}).script()


class Named(Nameless):
    name = "pinned_named"


# For each: the council's keywords, and what each seat answers.
BUILT_IN = {
    "quorum": ({"answer": LABELS, "rule": Quorum()}, "aabab"),
    "split": ({"answer": LABELS}, "aabbc"),
    "plurality": ({"answer": Choice(list("abcd")), "rule": Plurality(), "tolerate": 1}, "aabcd"),
    "median": ({"answer": Estimate(0, 50), "rule": Median()}, [1, 2, 30, 4, 5]),
    "lottery": ({"answer": LABELS, "rule": Lottery(seed=7)}, "aabbc"),
    "adaptive": ({"answer": LABELS, "rule": Adaptive(0.8), "tolerate": 0}, "abaaa"),
    "calibrated": ({"answer": LABELS, "rule": Calibrated(FIXTURES / "profile-v1.json"), "tolerate": 0}, "abc"),
    "text": ({"answer": Text()}, ["Sorry."] * 3),
    "deliberation": ({"answer": LABELS, "protocol": Deliberation()}, "aab"),
    "econ": ({"answer": LABELS, "protocol": Econ(coordinator="weak")}, "aaba"),
    "tools": ({"answer": Text()}, [ToolCall("refund", {"amount": amount}) for amount in (40, 4000, 40)]),
}
OWN = {
    "named_rule": ({"answer": Choice(list("abcd")), "rule": Leader()}, "aabcd"),
    "rule_with_a_parameter": ({"answer": Choice(list("abcd")), "rule": LeadBy(1)}, "aabcd"),
    "nameless_rule": ({"answer": Choice(list("abcd")), "rule": Strict(), "tolerate": 1}, "aabcd"),
    "named_protocol": ({"answer": LABELS, "protocol": Named()}, "aab"),
    "nameless_protocol": ({"answer": LABELS, "protocol": Nameless()}, "aab"),
}
CASES = BUILT_IN | OWN


def fitting(schema, answer):
    """Data that fits the schema of any phase."""
    if "enum" in schema:
        return answer if answer in schema["enum"] else schema["enum"][0]
    if schema.get("type") == "object":
        return {name: fitting(part, answer) for name, part in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [fitting(schema["items"], answer)] * schema.get("minItems", 0)
    return {"boolean": True, "string": "text"}.get(schema.get("type"), 1)


def decide(name, journal, *, interrupt_after=None):
    """The outcome under the id `name`, and the calls that were made. If interrupted, the outcome is `None`."""
    keywords, answers = CASES[name]
    calls, scope = [], None

    def seat(answer):
        async def agent(request):
            calls.append(request)
            if interrupt_after is not None and len(calls) > interrupt_after:
                await anyio.sleep(0.2)  # The earlier replies are stored meanwhile.
                scope.cancel()
                await anyio.sleep_forever()
            return answer if request.phase in ("vote", "draft") or name == "tools" else fitting(request.schema, answer)

        return agent

    seats = {named: seat(answer) for named, answer in zip(SEATS, answers, strict=False)}
    council = Council(seats, journal=journal, wait_for_all=True, **keywords)

    async def run():
        nonlocal scope
        with anyio.CancelScope() as scope:
            if name == "tools":
                return await Chat(council).decide("Refund?", tools=TOOLS, id=name)
            return await council.decide("Which?", id=name)

    return anyio.run(run), calls
