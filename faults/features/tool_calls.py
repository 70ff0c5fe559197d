"""A turn with tools in the simulator. Each of its two steps is held to the invariants of the vote, or of `Text()`."""

import copy
import json
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations

from consensus.answers.json_schema import Schema
from consensus.faults.features.text import DRAFTS, TEXT, VETOED_TEXT, TextSubject
from consensus.faults.simulator.history import Hearing, History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD, thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import LABELS, Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.veto_invariants import consenting
from consensus.faults.simulator.vote_invariants import earned, honest_backing, unanimity
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.events import Call
from consensus.machine.rules import Plurality, Quorum
from consensus.machine.verdict import Winner
from consensus.protocols.text import Text
from consensus.protocols.text.script import DRAFT, REVIEW
from consensus.protocols.tool_calls.protocol import ToolsProtocol
from consensus.protocols.tool_calls.readers import Shape, Toolbox, ToolCall
from consensus.protocols.tool_calls.script import ACT, NO_TOOL

_TOOLBOX = Toolbox({"pay": Shape(Schema({"type": "object"}), None)}, required=False, parallel=True)
_PROSE = Text().reader()
_SAYS_NOTHING = Value(NO_TOOL, "")
_SINGLE_CALLS = [(), (), (), (), (40,), (40,), (4000,)]  # The amounts that a seat pays, as often as each is drawn.
_ORDERS = list(permutations((1, 2, 3)))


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
            protocol = ToolsProtocol(True, _TOOLBOX, ordered=ordered, vote_rounds=rng.choice((1, None)))
            return Setup(protocol, settings, DRAFTS, reader=Text().reader())
        settings = draw_settings(rng, seats, rng.choice((Quorum, Plurality))())
        return Setup(ToolsProtocol(False, _TOOLBOX, ordered=ordered), settings, LABELS)

    def ballot(self, turn: SeatCall) -> Value:
        scenario = turn.scenario
        if turn.ask.call.phase != ACT:
            return TextSubject().ballot(turn) if _is_prose(scenario) else turn.value()
        has_several = scenario.seed % 4 < (1 if _is_ordered(scenario) else 3)
        kinds = [(), *_ORDERS] if has_several else _SINGLE_CALLS
        amounts = random.Random(scenario.seed).choices(kinds, k=len(scenario.values))
        if amounts[0] in _ORDERS:
            amounts[-1] = amounts[0][::-1]  # Liars gather on the last value, and honest seats on the first.
        acts = [_paying(paid, turn) for paid in amounts]
        act, said = turn._replace(scenario=replace(scenario, values=acts)).value(), turn.value()
        if act is not _SAYS_NOTHING:
            return act
        whole = {"tool_calls": [], "answer": said.json, "key": said.key, "content": json.loads(said.json)}
        return Value(NO_TOOL, json.dumps(whole))

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == REVIEW or call.round == 1

    def skips_drafts(self, scenario: Scenario) -> bool:
        return _is_prose(scenario)

    def most_calls(self, scenario: Scenario) -> int:
        return (3 if _is_prose(scenario) else 2) * calls_per_poll(scenario) * scenario.settings.rounds

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        backing, agreeing = (Conditional(*pair) for pair in (("S2", honest_backing), ("L2", unanimity)))
        saying = TEXT if _is_prose(scenario) else (backing, agreeing, Conditional("S2", earned))
        return (
            *GENERIC,
            *RECORD,
            thrift(scenario.settings.quorum, scenario.settings.quorum),
            *waiting(ACT, DRAFT, REVIEW, "vote"),
            Conditional("S2", acts_as_agreed),
            Conditional("S2", order_is_voted_on if _is_ordered(scenario) else order_is_no_liars),
            Conditional("S2", partial(_on, _saying, _tally_is_kept)),
            *(found._replace(check=partial(_on, _acting, found.check)) for found in (backing, agreeing)),
            *(found._replace(check=partial(_on, _saying, found.check)) for found in saying),
        )

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return [] if _is_prose(scenario) else [value.key for value in scenario.values]

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        vote = [found for found in consenting("vote") if not found.every_step]
        return (
            *GENERIC,
            *(found._replace(check=partial(_on, _acting, found.check)) for found in vote),
            *(
                it._replace(check=partial(_on, _saying, it.check))
                for it in (VETOED_TEXT if _is_prose(scenario) else vote)
            ),
        )


def _paying(amounts: Sequence[int], turn: SeatCall) -> Value:
    """The ballot as the protocol's own reader makes it, since that is what tells one order from another."""
    if not amounts:
        return _SAYS_NOTHING
    calls = [ToolCall("pay", {"amount": amount}) for amount in amounts]
    reading = turn.scenario.protocol.reader(turn.ask, _PROSE).read(calls)
    return Value(reading.key, reading.value)


def _is_ordered(scenario: Scenario) -> bool:
    return bool(scenario.protocol.describe().get("ordered"))


def _is_prose(scenario: Scenario) -> bool:
    return bool(scenario.protocol.describe()["prose"])


def _acts(history: History) -> bool | None:
    """`None` if the first step gave no result."""
    return history.verdict.details.get("acts") if history.verdict else None


def _on(
    view: Callable[[History], History | None], check: Callable[[History], str | None], history: History
) -> str | None:
    step = view(history)
    return None if step is None else check(step)


def _acting(history: History) -> History:
    """The first step, as a plain vote."""
    view = copy.copy(history)
    view.hearings = {(number, "vote"): hearing for (number, phase), hearing in history.hearings.items() if phase == ACT}
    if history.verdict and _acts(history) is False:
        last = max(number for (number, _), hearing in view.hearings.items() if NO_TOOL in hearing.keys())  # noqa: SIM118
        said_nothing = Winner(key=NO_TOOL, value="", author="", round=last, rule="", support=0, withstands=0)
        view.verdict = replace(history.verdict, result=said_nothing)
    return view


def _saying(history: History) -> History | None:
    """The second step, with the replies of the first where they stand in for its sealed round."""
    if _acts(history) is not False:
        return None
    view, first = copy.copy(history), (1, DRAFT if _is_prose(history.scenario) else "vote")
    view.hearings = {poll: hearing for poll, hearing in history.hearings.items() if poll[1] != ACT}
    if (2, ACT) not in history.hearings and first not in view.hearings:
        ballots = {
            seat: replace(ballot, key=json.loads(ballot.value)["key"], value=json.loads(ballot.value)["answer"])
            for seat, ballot in history.hearing(1, ACT).ballots.items()
            if ballot.key == NO_TOOL
        }
        asked = history.hearing(1, ACT).asks.keys()
        silent = {seat for seat in history.scenario.seats if seat in asked or seat not in history.suspects} - {*ballots}
        view.hearings = {first: Hearing(silent, ballots=ballots), **view.hearings}
    return view


def _tally_is_kept(saying: History) -> str | None:
    return None if saying.verdict and saying.verdict.details["act_tally"][NO_TOOL] else "the first step's tally is lost"


def acts_as_agreed(history: History) -> str | None:
    """A call needs the ballots that its rule asks for, and so does leaving every tool alone."""
    settings, acts, acting = history.scenario.settings, _acts(history), _acting(history)
    said = [phase for _, phase in history.hearings if phase != ACT]
    if acts is not False:
        history.notes += ["turn acts"] * bool(acts)
        if said or bool(acts) != (history.winner is not None) or (history.winner and history.winner.key == NO_TOOL):
            return "the turn is wrong about whether a tool is to run"
        return earned(acting)
    afresh = (1, DRAFT) in history.hearings or (1, "vote") in history.hearings
    history.notes.append("turn asks afresh" if afresh else "turn reuses its replies")
    if afresh and (2, ACT) not in history.hearings and not history.limited:
        return "the seats were asked again for what their sealed replies held"
    needed = settings.tolerate + 1 if isinstance(settings.rule, Plurality) else settings.quorum
    most = max(hearing.keys().count(NO_TOOL) for hearing in acting.hearings.values())
    return None if most >= needed else f"no tool was called on only {most} ballots"


def order_is_voted_on(history: History) -> str | None:
    """Only a seat that wrote the calls in the decided order counts as their backer."""
    winner = history.winner
    if winner is None or not _acts(history):
        written = {tuple(_amounts(ballot.value)) for ballot in history.hearing(1, ACT).ballots.values()}
        history.notes += ["turn order splits"] if len(written.intersection(_ORDERS)) > 1 else []
        return None
    ballots = history.hearing(winner.round, ACT).ballots.values()
    writers = sum(_amounts(ballot.value) == _amounts(winner.value) for ballot in ballots)
    if winner.support != writers or winner.withstands >= writers:
        return (
            f"{writers} seats wrote the decided order, yet it has {winner.support} and withstands {winner.withstands}"
        )
    return None


def _amounts(value: str) -> list[int]:
    return [call["arguments"]["amount"] for call in json.loads(value)["tool_calls"]]


def order_is_no_liars(history: History) -> str | None:
    """Where any order will do: more than f seats wrote the decided one, or else none could, and the outcome says so."""
    winner, settings = history.winner, history.scenario.settings
    if history.verdict is None or winner is None or not _acts(history):
        return None
    hearing = history.hearing(winner.round, ACT)
    orders = Counter(str(json.loads(b.value)["tool_calls"]) for b in hearing.ballots.values() if b.key == winner.key)
    if history.verdict.details.get("order_agreed", True):
        backers = orders[str(json.loads(winner.value)["tool_calls"])]
        return None if backers > settings.tolerate else f"only {backers} seats wrote the calls in the decided order"
    history.notes.append("turn order not agreed")
    unheard = 0 if history.limited else len(set(settings.seats) - {*hearing.ballots, *hearing.silent})
    return "an order could have been agreed" if max(orders.values()) + unheard > settings.few else None
