"""Councils that draft prose and review it."""

import json
import random
from collections.abc import Sequence
from functools import partial

from consensus.faults.features.text import approvals, asking
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.round_invariants import thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.faults.simulator.veto_invariants import veto_seats_are_awaited, vetoes_are_named
from consensus.faults.simulator.waiting_invariants import waiting
from consensus.machine.effects import Ask
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.protocols.text.protocol import Text, TextProtocol
from consensus.protocols.text.script import DRAFT, REVIEW

_LIE = "a lie"
# One draft is long, so that a review costs more than its fixed allowance per draft would cover (S6).
DRAFTS = tuple(Value(text, json.dumps(text)) for text in ("plain", "<é>\n" * 200, "terse", "kind", _LIE))

TEXT = (
    Conditional("L4", asking.skipped_seats_are_heard),
    Conditional("L4", asking.failing_seats_are_skipped),
    Conditional("S2", approvals.honest_approval),
    Conditional("S4", asking.drafts_are_shown_alike),
    Conditional("S5", approvals.most_approvals_win),
    Conditional("L2", approvals.approved_drafts_are_decided),
)
VETOED_TEXT = (
    *(invariant for invariant in TEXT if invariant.guarantee.startswith("S")),
    Conditional("G2", approvals.drafts_have_consent),
    Conditional("G2", vetoes_are_named),
)
_CONDUCT = (
    Conditional("S2", approvals.reviews_are_recorded),
    Conditional("S2", approvals.approvals_are_described),
    Conditional("S4", asking.redrafts_hear_the_objections),
    Conditional("L2", asking.reviews_stop_in_time, every_step=True),
    Conditional("L2", asking.every_round_is_used),
)


class TextSubject(Subject):
    """Honest seats differ in taste, and some approve whatever comes first. Liars back a lie, or block."""

    name, protocol = "text", TextProtocol
    expected = ("rule approval", "rule approval_tiebreak")
    keeps_private = True

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        settings = draw_settings(rng, seats, Quorum(), rounds=rng.randint(1, 3), stable=1)
        return Setup(TextProtocol(), settings, DRAFTS, reader=Text().reader())

    def ballot(self, turn: SeatCall) -> Value:
        if turn.ask.call.phase == DRAFT:
            return turn.value()
        rng = turn.rng()
        judged = [_approves(turn, rng, place, text) for place, text in enumerate(turn.ask.brief["drafts"])]
        return Value(json.dumps(judged), json.dumps(judged))

    def sealed(self, call: Call, history: History) -> bool:
        return call.phase == REVIEW or call.round == 1

    def skips_drafts(self, scenario: Scenario) -> bool:
        return True

    def flood(self, scenario: Scenario, ask: Ask) -> tuple[object, int] | None:
        return ("<" * 16_000, 32_002) if ask.call.phase == DRAFT else None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        quorum = scenario.settings.quorum
        return (
            *self.portable_invariants(scenario),
            *RECORD,
            *_CONDUCT,
            thrift(quorum, quorum),
            Conditional("L2", asking.healed_seats_decide),
        )

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *TEXT, *waiting(DRAFT, REVIEW))

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return []

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        awaited = Conditional("G2", partial(veto_seats_are_awaited, REVIEW), every_step=True)
        return (*GENERIC, *RECORD, *VETOED_TEXT, awaited)

    def most_calls(self, scenario: Scenario) -> int:
        return 2 * calls_per_poll(scenario) * scenario.settings.rounds


def _approves(turn: SeatCall, rng: random.Random, place: int, text: str) -> bool:
    if turn.seat.conduct in ("random_lie", "flip_flop"):
        return chance(rng, 50)
    if turn.seat.lies:
        return text == _LIE and turn.seat.conduct != "stall"
    if text == _LIE:
        return False
    if turn.healed:
        return True
    return place == 0 if turn.seat.conduct == "swayed" else chance(rng, 65)
