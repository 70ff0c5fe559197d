"""Councils that may call a tool. Each of a turn's two steps is held to the invariants of the vote, or of `Text()`."""

import json
import random
from collections.abc import Sequence
from dataclasses import replace

from consensus.answers.json_schema import Schema
from consensus.faults.features.text.subject import DRAFTS, TEXT, VETOED_TEXT, TextSubject
from consensus.faults.features.tool_calls import turns
from consensus.faults.features.tool_calls.turns import ORDERS, acting, applied_to, is_prose, saying
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.round_invariants import thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import LABELS, Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.veto_invariants import consenting
from consensus.faults.simulator.vote_invariants import earned, honest_backing, unanimity
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.events import Call
from consensus.machine.rules import Plurality, Quorum
from consensus.protocols.text import Text
from consensus.protocols.text.script import DRAFT, REVIEW
from consensus.protocols.tool_calls.protocol import ToolsProtocol
from consensus.protocols.tool_calls.readers import Shape, Toolbox, ToolCall
from consensus.protocols.tool_calls.script import ACT, NO_TOOL

TOOLBOX = Toolbox({"pay": Shape(Schema({"type": "object"}), None)}, required=False, parallel=True)
_PROSE = Text().reader()
_SAYS_NOTHING = Value(NO_TOOL, "")
_SINGLE_CALLS = [(), (), (), (), (40,), (40,), (4000,)]  # The amounts that a seat pays, as often as each is drawn.
_AGREEMENT = (Conditional("S2", honest_backing), Conditional("L2", unanimity))


class ToolsSubject(Subject):
    """Seats differ on whether to call a tool, on which call, and on what to say without one.

    Where there are several calls, a liar makes those of the first honest seat, in reverse.
    """

    name, protocol = "tools", ToolsProtocol
    expected = (
        "turn acts",
        "turn reuses its replies",
        "turn asks afresh",
        "turn order not agreed",
        "turn order splits",
    )

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        ordered = chance(rng, 50)
        if chance(rng, 50):
            settings = draw_settings(rng, seats, Quorum(), rounds=rng.randint(1, 3), stable=1)
            protocol = ToolsProtocol(True, TOOLBOX, ordered=ordered, vote_rounds=rng.choice((1, None)))
            return Setup(protocol, settings, DRAFTS, reader=Text().reader())
        settings = draw_settings(rng, seats, rng.choice((Quorum, Plurality))())
        return Setup(ToolsProtocol(False, TOOLBOX, ordered=ordered), settings, LABELS)

    def ballot(self, turn: SeatCall) -> Value:
        scenario = turn.scenario
        if turn.ask.call.phase != ACT:
            return TextSubject().ballot(turn) if is_prose(scenario) else turn.value()
        has_several = scenario.seed % 4 < (1 if _is_ordered(scenario) else 3)
        kinds = [(), *ORDERS] if has_several else _SINGLE_CALLS
        amounts = random.Random(scenario.seed).choices(kinds, k=len(scenario.values))
        if amounts[0] in ORDERS:
            amounts[-1] = amounts[0][::-1]  # Liars gather on the last value, and honest seats on the first.
        acts = [_paying(paid, turn) for paid in amounts]
        act = turn._replace(scenario=replace(scenario, values=acts)).value()
        return without_a_call(turn.value()) if act is _SAYS_NOTHING else act

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == REVIEW or call.round == 1

    def skips_drafts(self, scenario: Scenario) -> bool:
        return is_prose(scenario)

    def most_calls(self, scenario: Scenario) -> int:
        return (3 if is_prose(scenario) else 2) * calls_per_poll(scenario) * scenario.settings.rounds

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        quorum = scenario.settings.quorum
        said = TEXT if is_prose(scenario) else (*_AGREEMENT, Conditional("S2", earned))
        return (
            *GENERIC,
            *RECORD,
            thrift(quorum, quorum),
            *waiting(ACT, DRAFT, REVIEW, "vote"),
            Conditional("S2", turns.acts_as_agreed),
            Conditional("S2", turns.order_is_voted_on if _is_ordered(scenario) else turns.order_is_no_liars),
            Conditional("S2", turns.first_tally_is_kept),
            *applied_to(acting, _AGREEMENT),
            *applied_to(saying, said),
        )

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return [] if is_prose(scenario) else [value.key for value in scenario.values]

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        voted = [invariant for invariant in consenting("vote") if not invariant.every_step]
        said = VETOED_TEXT if is_prose(scenario) else voted
        return (*GENERIC, *applied_to(acting, voted), *applied_to(saying, said))


def without_a_call(said: Value) -> Value:
    """The first step's ballot of a seat that only says something."""
    whole = {"tool_calls": [], "answer": said.json, "key": said.key, "content": json.loads(said.json)}
    return Value(NO_TOOL, json.dumps(whole))


def _is_ordered(scenario: Scenario) -> bool:
    return bool(scenario.protocol.describe().get("ordered"))


def _paying(amounts: Sequence[int], turn: SeatCall) -> Value:
    """The ballot as the protocol's own reader makes it, since that is what tells one order from another."""
    if not amounts:
        return _SAYS_NOTHING
    calls = [ToolCall("pay", {"amount": amount}) for amount in amounts]
    reading = turn.scenario.protocol.reader(turn.ask, _PROSE).read(calls)
    return Value(reading.key, reading.value)
