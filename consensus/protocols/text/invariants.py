"""`Text()` in the simulator. The checks count approvals afresh, from the words that each seat was shown."""

import json
import random
from collections import Counter
from collections.abc import Sequence

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.subject import Subject, calls_per_poll, draw_settings
from consensus.machine.events import Call
from consensus.machine.rules import Quorum
from consensus.protocols.text.protocol import Text, TextProtocol
from consensus.protocols.text.script import DRAFT, REVIEW

_LIE = "a lie"
DRAFTS = tuple(Value(text, json.dumps(text)) for text in ("plain", "<é>\n" * 20, "terse", "kind", _LIE))


class TextSubject(Subject):
    """Honest seats differ in taste, and some approve whatever comes first. Liars back a lie, or block."""

    name, protocol = "text", TextProtocol
    expected = ("rule approval", "rule approval_tiebreak")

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

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *TEXT, *RECORD, Conditional("L2", healed_seats_decide))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return (*GENERIC, *TEXT)

    def most_calls(self, scenario: Scenario) -> int:
        return 2 * calls_per_poll(scenario) * scenario.settings.rounds


def _approves(turn: SeatCall, rng: random.Random, place: int, text: str) -> bool:
    if turn.seat.conduct in ("random_lie", "flip_flop"):
        return chance(rng, 50)
    if turn.seat.lies:
        return text == _LIE and turn.seat.conduct != "stall"
    return text != _LIE and (turn.healed or (place == 0 if turn.seat.conduct == "swayed" else chance(rng, 65)))


def _approvers(history: History, round: int) -> dict[str, list[str]]:
    """The seats that approved each text."""
    hearing = history.hearing(round, REVIEW)
    approvers: dict[str, list[str]] = {}
    for seat, review in hearing.ballots.items():
        for text, approves in zip(hearing.asks[seat].brief["drafts"], json.loads(review.value), strict=True):
            approvers.setdefault(text, []).extend([seat] * approves)
    return approvers


def honest_approval(history: History) -> str | None:
    winner, scenario = history.winner, history.scenario
    if winner is None:
        return None
    draft = history.hearing(winner.round, DRAFT).ballots.get(winner.author)
    if draft is None or draft.value != winner.value:
        return f"the decided text is not what {winner.author} drafted"
    seats = _approvers(history, winner.round).get(json.loads(winner.value), [])
    if not scenario.settings.quorum <= len(seats) == winner.support:
        return f"the decided text has {len(seats)} approvals, and claims {winner.support}"
    if len(scenario.liars) > scenario.settings.tolerate:
        return None
    history.notes.append("claim S2")
    return None if set(seats) - set(scenario.liars) else "no honest seat approved the decided text"


def most_approvals_win(history: History) -> str | None:
    if (winner := history.winner) is None:
        return None
    counts = [len(seats) for seats in _approvers(history, winner.round).values()]
    if max(counts, default=0) > winner.support:
        return "another draft has more approvals than the decided one"
    if (counts.count(winner.support) > 1) != (winner.rule == "approval_tiebreak"):
        return "the outcome is wrong about whether a tie was broken"
    return None


def drafts_are_shown_alike(history: History) -> str | None:
    for (number, phase), hearing in history.hearings.items():
        if phase != REVIEW:
            continue
        written = sorted({json.loads(draft.value) for draft in history.hearing(number, DRAFT).ballots.values()})
        briefs = [ask.brief for ask in hearing.asks.values()]
        if any(list(brief) != ["drafts"] or sorted(brief["drafts"]) != written for brief in briefs):
            return f"a review of round {number} shows something other than each draft once"
        firsts = Counter(brief["drafts"][0] for brief in briefs)
        if (max(firsts.values()) - 1) * len(written) >= len(history.scenario.settings.seats):
            return f"one draft of round {number} is shown first more often than its share"
    return None


def approved_drafts_are_decided(history: History) -> str | None:
    scenario, winner = history.scenario, history.winner
    quorum, rounds = scenario.settings.quorum, range(1, scenario.settings.rounds + 1)
    due = [n for n in rounds if any(len(seats) >= quorum for seats in _approvers(history, n).values())]
    history.notes += ["claim L2"] * bool(due)
    if due and (winner is None or winner.round > min(due)):
        return f"a quorum was ready to approve a draft in round {min(due)}, which did not decide"
    return None


def healed_seats_decide(history: History) -> str | None:
    scenario, winner = history.scenario, history.winner
    if (
        scenario.heals is None
        or len({*scenario.liars, *history.retired}) > scenario.settings.tolerate
        or history.limited
    ):
        return None
    history.notes.append("claim L2")
    late = winner is None or winner.round > scenario.heals
    return (
        f"the honest seats would all approve a draft in round {scenario.heals}, which did not decide" if late else None
    )


TEXT = (
    Conditional("S2", honest_approval),
    Conditional("S4", drafts_are_shown_alike),
    Conditional("S5", most_approvals_win),
    Conditional("L2", approved_drafts_are_decided),
)
