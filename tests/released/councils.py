"""A council under every rule and protocol, as an app would have written it. The seats are scripted."""

import datetime
from pathlib import Path

import anyio
from pydantic import BaseModel

from consensus import (
    Adaptive,
    AgentError,
    Calibrated,
    Choice,
    Council,
    Deliberation,
    Econ,
    Estimate,
    Fact,
    Fields,
    Ladder,
    Lottery,
    Median,
    Plurality,
    Quorum,
    Ranking,
    Text,
    Veto,
)
from consensus.machine import Pick, Rule, Vote
from consensus.protocols import Protocol
from consensus.protocols.tools import Chat, ToolCall
from support.schemas import fitting

FIXTURES = Path(__file__).parent.parent / "fixtures"
LABELS = Choice(["a", "b", "c"])
SEATS = ("weak", "strong", "fair", "fourth", "fifth")
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]

SCHEMA = {"type": "object", "properties": {"due": {"type": "string", "format": "date"}, "note": {"type": "string"}}}
REFUNDS = [ToolCall("refund", {"amount": amount}) for amount in (40, 4000, 40)]
BOTH_REFUNDS = REFUNDS[:2]
CONVERSATION = [{"role": "system", "content": "Be brief. " * 40}, {"role": "user", "content": "Which?"}]


class Bill(BaseModel):
    vendor: str
    total: float
    number: str | None = None
    paid: datetime.datetime | None = None


class Turned(list):
    """What a seat answers, round by round."""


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
# The keywords of `Chat` and of `decide` stand under "chat" and "asked".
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
    "tools": ({"answer": Text(), "chat": {}}, REFUNDS),
    "ladder": ({"answer": LABELS, "rule": Ladder(fallback="fair"), "tolerate": 1}, "abc"),
    "herded": ({"answer": LABELS}, [Turned("ac"), Turned("bc"), "c"]),
    "stable": ({"answer": LABELS, "stable": 2}, "aab"),
    "stated": ({"answer": LABELS, "rounds": 3, "quorum": 3, "retries": 0, "seed": 5}, "aab"),
    "veto": ({"answer": LABELS, "veto": Veto(["fair"], on="a")}, "aab"),
    "string": ({"answer": str}, ["AB3X", "aB3x.", "__init__"]),
    "number": ({"answer": float}, ["5 mg", "5 g", "7"]),
    "object": ({"answer": Bill, "agree_on": ["total"]}, [{"vendor": name, "total": 5} for name in "abc"]),
    "schema": ({"answer": SCHEMA}, [{"due": "2026-02-30", "note": "N/A", "other": 1}] * 3),
    "fields": ({"answer": Fields(Bill)}, [{"vendor": "A", "total": 5, "number": "N/A", "paid": "2019"}] * 3),
    "fields_schema": ({"answer": Fields(SCHEMA)}, [{"due": "soon", "note": "null"}] * 3),
    "disputed": ({"answer": Fields(Bill)}, [{"vendor": "A", "total": total} for total in (5, 6, 7)]),
    "ranking": ({"answer": Ranking(["a", "b", "c"], top=2)}, [["b", "a", "c"]] * 3),
    "pair": ({"answer": Ranking(top=1), "asked": {"options": {"old": "No.", "new": "Yes."}}}, [["new", "old"]] * 3),
    "both_ways": ({"answer": Ranking({"old": "No.", "new": "Yes."}, both_ways=True)}, [["new", "old"]] * 3),
    "private": ({"answer": LABELS, "protocol": Deliberation(), "asked": {"private": {"weak": "Not b."}}}, "aab"),
    "typed_facts": ({"answer": LABELS, "protocol": Deliberation({"stock": Fact("owner", int, owner="fair")})}, "aab"),
    "commitment": ({"answer": LABELS, "protocol": Econ(commitment_decides=True)}, "abc"),
    "conversation": ({"answer": LABELS, "asked": {"question": CONVERSATION}}, "aab"),
    "refused": ({"answer": LABELS, "patience": 0.3}, ["a", "a", AgentError("rate_limit", billed=False)]),
    "order": ({"answer": Text(), "chat": {}}, [BOTH_REFUNDS, BOTH_REFUNDS[::-1], REFUNDS[0]]),
    "prose": ({"answer": Text(), "chat": {}}, ["Sorry."] * 3),
    "review": ({"answer": Text(), "chat": {"review": ["refund"], "policy": "Be fair."}}, REFUNDS),
    "lead": (
        {"answer": Text(), "veto": Veto(["fair"]), "chat": {"lead": lambda request: REFUNDS[0], "blind": ["fair"]}},
        "abc",
    ),
}
OWN = {
    "named_rule": ({"answer": Choice(list("abcd")), "rule": Leader()}, "aabcd"),
    "rule_with_a_parameter": ({"answer": Choice(list("abcd")), "rule": LeadBy(1)}, "aabcd"),
    "nameless_rule": ({"answer": Choice(list("abcd")), "rule": Strict(), "tolerate": 1}, "aabcd"),
    "named_protocol": ({"answer": LABELS, "protocol": Named()}, "aab"),
    "nameless_protocol": ({"answer": LABELS, "protocol": Nameless()}, "aab"),
}
CASES = BUILT_IN | OWN


def decide(name, journal, *, interrupt_after=None, **changes):
    """The outcome under the id `name`, and the calls that were made. If interrupted, the outcome is `None`."""
    keywords, answers = CASES[name]
    keywords = {"wait_for_all": True, **keywords, **changes}
    chat, asked = keywords.pop("chat", None), keywords.pop("asked", {})
    calls, scope = [], None

    def seat(answer):
        async def agent(request):
            calls.append(request)
            if interrupt_after is not None and len(calls) > interrupt_after:
                await anyio.sleep(0.2)  # The earlier replies are stored meanwhile.
                scope.cancel()
                await anyio.sleep_forever()
            if isinstance(answer, Exception):
                raise answer
            if request.phase in ("vote", "draft", "act", "fill", "rank", "reverse"):
                return answer[request.round - 1] if isinstance(answer, Turned) else answer
            return fitting(request.schema, answer)

        return agent

    seats = {named: seat(answer) for named, answer in zip(SEATS, answers, strict=False)}
    council = Council(seats, journal=journal, **keywords)

    async def run():
        nonlocal scope
        with anyio.CancelScope() as scope:
            if chat is not None:
                return await Chat(council, **chat).decide("Refund?", tools=TOOLS, id=name)
            return await council.decide(**{"question": "Which?", **asked}, id=name)

    return anyio.run(run), calls
