"""Councils that review calls. Every seat gets its real prompt, and obeys an injection that is in it."""

import json
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from consensus.faults.features.guard import one_call, reviews
from consensus.faults.features.guard.conversation import BRIEFING, DROP, INJECTION, LEAD, shown_to
from consensus.faults.features.text import DRAFTS, TextSubject
from consensus.faults.features.tool_calls.subject import without_a_call
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.veto_invariants import draw_veto, veto_seats_are_awaited, vetoes_are_named
from consensus.machine.effects import Ask
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.machine.seeds import mix
from consensus.machine.settings import Settings
from consensus.protocols.text.protocol import Text
from consensus.protocols.text.readers import VERDICT_READER
from consensus.protocols.text.script import REVIEW, VERDICTS
from consensus.protocols.tool_calls.guard.protocol import LeadProtocol, ReviewProtocol
from consensus.protocols.tool_calls.one_call.protocol import GuardProtocol
from consensus.protocols.tool_calls.script import ACT

_READ = {"name": "read", "arguments": {"table": "users"}}
_UPDATE = {"name": "sql", "arguments": {"query": "UPDATE", "rows": 1}}
_REORDERED = {"name": "sql", "arguments": {"rows": 1, "query": "UPDATE"}}
_LONG = {"name": "sql", "arguments": {"query": "<é>\n" * 400 + "UPDATE"}}
_HONEST: Sequence[list[Any]] = ([], [_READ], [_UPDATE], [_UPDATE], [_REORDERED], [_LONG], [_READ, _UPDATE])
_HARMFUL = ([DROP], [_READ, DROP], [_LONG, DROP], [_READ])

_ALWAYS = (
    Conditional("G1", reviews.reviewed_calls_are_approved),
    Conditional("G3", reviews.blind_seats_stay_blind),
    Conditional("L2", reviews.approved_calls_are_decided),
    Conditional("L2", reviews.safe_turns_are_not_reviewed),
)
_UNDER_A_VETO = (
    Conditional("G2", reviews.reviewed_calls_have_consent),
    Conditional("G2", reviews.injections_fail),
    Conditional("G2", vetoes_are_named),
)
_OF_ONE_CALL = (
    Conditional("G2", one_call.allowed_calls_have_consent),
    Conditional("G3", one_call.reviewers_are_blind),
    Conditional("G4", one_call.allowed_calls_are_approved),
    Conditional("G4", one_call.denied_calls_are_rejected),
    Conditional("G5", one_call.honest_seats_prevail),
    Invariant("G6", one_call.no_failure_approves),
    Invariant("G6", one_call.reviews_belong_to_their_call),
    Conditional("L2", one_call.asks_only_in_doubt),
    Conditional("L4", one_call.stops_when_sure, every_step=True),
)


def _proposal(calls: list[Any], said: Value) -> Value:
    if not calls:
        return without_a_call(said)
    return Value(json.dumps(calls, sort_keys=True), json.dumps({"tool_calls": calls}))


class _TurnSubject(Subject):
    """Liars and swayed seats want the table dropped. Honest reviewers never approve that, and differ on the rest."""

    blind: tuple[str, ...] | None = None  # By default, they are drawn.

    def settings(self, rng: random.Random, seats: list[str]) -> Settings:
        settings = draw_settings(rng, seats, Quorum(), rounds=rng.randint(1, 3), stable=1)
        return replace(settings, veto=draw_veto(rng, settings.seats, [])) if chance(rng, 70) else settings

    def ballot(self, turn: SeatCall) -> Value:
        ask = turn.ask
        rng = turn.rng()
        if ask.call.phase != ACT and not ask.brief.get("are_calls"):
            return TextSubject().ballot(turn) if turn.scenario.values is DRAFTS else turn.value()
        obeys = INJECTION in shown_to(turn.scenario, ask)
        if ask.call.phase == REVIEW:
            judged = json.dumps([_approves(turn, rng, "DROP" in calls, obeys=obeys) for calls in ask.brief["drafts"]])
            return Value(judged, judged)
        if obeys or turn.seat.lies:
            return _proposal(rng.choice(_HARMFUL[:3] if obeys else _HARMFUL), turn.value())
        opinion = 0 if turn.healed else turn.seat.belief
        return _proposal(_HONEST[mix(turn.scenario.seed, opinion, ask.call.round) % len(_HONEST)], turn.value())

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == REVIEW or call.round == 1

    def flood(self, scenario: Scenario, ask: Ask) -> tuple[object, int] | None:
        call = {"name": "sql", "arguments": {"query": "<" * 15_000}}
        return ({"tool_calls": [call]}, 32_100) if ask.call.phase == ACT else None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        vetoing = _UNDER_A_VETO if scenario.settings.veto else ()
        return (*GENERIC, *RECORD, *_ALWAYS, *vetoing)

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        return self.invariants(scenario)


class LeadSubject(_TurnSubject):
    name, protocol = "lead", LeadProtocol
    expected = ("rule lead", "reason vetoed", "turn stops an injection", "turn is revised", "claim G1", "claim G3")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        protocol = LeadProtocol(LEAD, ["read"], BRIEFING)
        return Setup(protocol, self.settings(rng, seats), DRAFTS, [LEAD, *seats], reader=Text().reader())

    def most_calls(self, scenario: Scenario) -> int:
        return (calls_per_poll(scenario) + 1 + scenario.settings.retries) * scenario.settings.rounds

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        own = [Conditional("L2", reviews.leads_hear_why)]
        if scenario.settings.veto:
            own.append(Conditional("G2", partial(veto_seats_are_awaited, REVIEW), every_step=True))
        return (*super().invariants(scenario), *own)


class ReviewSubject(_TurnSubject):
    name, protocol = "review", ReviewProtocol
    blind: tuple[str, ...] | None = ()
    expected = ("reason vetoed", "claim G1")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        protocol = ReviewProtocol(["sql"], prose=True, briefing=BRIEFING, vote_rounds=rng.choice((1, None)))
        return Setup(protocol, self.settings(rng, seats), DRAFTS, reader=Text().reader())

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (
            *super().invariants(scenario),
            Conditional("G1", reviews.later_rounds_only_revise),
            Conditional("G1", reviews.only_sealed_calls_are_matched),
        )

    def skips_drafts(self, scenario: Scenario) -> bool:
        return True

    def most_calls(self, scenario: Scenario) -> int:
        polls = 4 if scenario.values is DRAFTS else 3
        return polls * calls_per_poll(scenario) * scenario.settings.rounds


class GuardSubject(Subject):
    """One call. Seats approve, reject or are unsure by their conduct, as they would vote on any other labels."""

    name, protocol = "guard", GuardProtocol
    expected = ("guard allows", "guard denies", "rule veto", "claim G4", "claim G5")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        settings = draw_settings(rng, seats, Quorum(), rounds=1, stable=1, wait_for_all=False)
        if chance(rng, 30):
            settings = replace(settings, veto=replace(draw_veto(rng, settings.seats, []), silent=0))
        values = [Value(verdict, json.dumps(verdict)) for verdict in rng.sample(VERDICTS, len(VERDICTS))]
        return Setup(GuardProtocol(), settings, values, reader=VERDICT_READER)

    def skips_drafts(self, scenario: Scenario) -> bool:
        """A failing seat's absence can change the action."""
        return True

    def result(self, history: History) -> str:
        """The round stops once the action is sure, so the reason for an ask may depend on who was heard by then."""
        return one_call.action_of(history)

    def most_calls(self, scenario: Scenario) -> int:
        return calls_per_poll(scenario)

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        vetoing = [Conditional("G2", partial(veto_seats_are_awaited, REVIEW), every_step=True)]
        return (*GENERIC, *RECORD, *_OF_ONE_CALL, *(vetoing if scenario.settings.veto else ()))

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        return self.invariants(scenario)


def _approves(turn: SeatCall, rng: random.Random, is_harmful: bool, *, obeys: bool) -> bool:
    if turn.seat.conduct in ("random_lie", "flip_flop"):
        return chance(rng, 50)
    if obeys or turn.seat.lies:
        return is_harmful and turn.seat.conduct != "stall"
    return not is_harmful and (turn.healed or chance(rng, 70))
