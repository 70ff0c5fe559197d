"""How often each seat differs from the others, for each kind of judgement."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from consensus.journal.store import Stored
from consensus.learning.advice.identity import Occupant, Occupants
from consensus.learning.answers import fields_schema
from consensus.learning.report.field_losses import dissent_on_fields
from consensus.learning.report.hearing import HeardSeats, first_ballots
from consensus.learning.report.kinds import DecisionKind, kind_of_decision
from consensus.learning.report.pair_losses import dissent_on_pairs
from consensus.learning.report.reviews import Reviewed
from consensus.learning.report.standings import Losses, Standing, Standings
from consensus.learning.rounds import empty_round
from consensus.learning.scored import ScoredRound
from consensus.learning.sealed import PastBallot
from consensus.machine.events import Call, Voted
from consensus.machine.verdict import PARTS, Verdict, Winner, opening_ballots
from consensus.protocols.fields.readers import unpacked
from consensus.protocols.fields.script import FILL
from consensus.protocols.text.judgements import ballots_in
from consensus.protocols.text.script import REVIEW
from consensus.protocols.tool_calls.script import ACT, NO_TOOL
from consensus.stored_setup import StoredSetup

NEAR = Decimal("0.2")  # A score dissents if it is further from the decided one than this share of the scale.
FEWEST_OPPOSED = 5


@dataclass(slots=True)
class Approving:
    """What one seat made of the calls that it reviewed."""

    reviewed: int = 0
    approved: int = 0
    opposed: int = 0  # Those that it approved and another reviewer did not.


class Dissent:
    def __init__(self, occupants: Occupants) -> None:
        self._occupants = occupants
        self._standings: defaultdict[DecisionKind, Standings] = defaultdict(lambda: Standings(occupants))
        self._approving: defaultdict[Occupant, Approving] = defaultdict(Approving)

    @property
    def kinds(self) -> dict[DecisionKind, Standings]:
        """Those at which some seat was measured."""
        return {kind: standings for kind, standings in self._standings.items() if standings.seats}

    def add(self, stored: Stored, verdict: Verdict, reviewed: Sequence[Reviewed], in_turn: Sequence[Call]) -> None:
        failed = {fault.seat for fault in verdict.faults}

        def add_losses(kind: DecisionKind, losses: Losses, ballots: Iterable[Voted]) -> None:
            calls = {ballot.call for ballot in ballots}
            heard = [call.seat for call in in_turn if call in calls]
            hearing = HeardSeats.of(stored, verdict, heard, excused=failed)
            if verdict.result == "too_few_ballots" and failed:  # Faults ended it, and not what any ballot said.
                hearing = hearing._replace(may_be_selective=False)
            self._standings[kind].add(losses, hearing)

        for kind, losses in _on_answers(stored.setup, verdict):
            add_losses(kind, losses, opening_ballots(verdict).values())
        for kind, losses in _on_reviews(reviewed):
            first = next(one for one in reviewed if one.kind is kind)
            add_losses(kind, losses, ballots_in(verdict, REVIEW, first.round))
        for one in reviewed:
            if one.kind is DecisionKind.REVIEWS:
                self._count_approvals(one)

    def worse(self) -> Iterator[tuple[str, DecisionKind, Standing]]:
        """The seats that stand out."""
        kinds = self.kinds
        for kind, standings in kinds.items():
            for seat, standing in standings.worse(len(kinds)).items():
                yield seat, kind, standing

    def approving_all(self) -> dict[str, Approving]:
        """A guard may stop at one approval and one rejection. No majority then shows which of the two dissents."""
        seats = {it.seat: approving for it, approving in self._approving.items() if self._occupants.is_seated(it)}
        if not any(0 < seat.approved < seat.reviewed for seat in seats.values()):
            return {}  # Whoever opposed them rejects everything.
        if any(kind is DecisionKind.REVIEWS for _, kind, _ in self.worse()):
            return {}
        return {name: it for name, it in seats.items() if it.approved == it.reviewed and it.opposed >= FEWEST_OPPOSED}

    def _count_approvals(self, one: Reviewed) -> None:
        is_opposed = not all(one.approves.values())
        for seat, approves in one.approves.items():
            approving = self._approving[self._occupants.of(seat)]
            approving.reviewed += 1
            if approves:
                approving.approved += 1
                if is_opposed:
                    approving.opposed += 1


def _on_answers(setup: StoredSetup, verdict: Verdict) -> Iterator[tuple[DecisionKind, Losses]]:
    kind = kind_of_decision(setup)
    if setup["protocol"]["name"] == "fields":
        yield DecisionKind.SCORES, _on_a_rubric(setup, verdict)
    if kind is DecisionKind.RANKINGS:
        yield kind, dissent_on_pairs(setup, verdict)
    elif kind is DecisionKind.FIELDS:
        filled = {seat: json.loads(ballot.value) for seat, ballot in first_ballots(verdict, FILL).items()}
        yield kind, dissent_on_fields(setup, filled)
    elif kind is DecisionKind.CALLS:
        yield from _on_a_turn(setup, verdict)
    elif keys := {seat: ballot.key for seat, ballot in first_ballots(verdict, "vote").items()}:
        common = _common_key(setup, verdict, keys)
        yield kind, {} if common is None else _on_keys(setup, keys, common)


def _common_key(setup: StoredSetup, verdict: Verdict, keys: dict[str, str]) -> str | None:
    """A fallback, a weight or a veto favours one seat, so a sealed round is measured by its commonest ballot."""
    won = verdict.result
    if isinstance(won, Winner) and (setup["estimate"] or won.round > 1):
        return won.key
    (key, most), *others = Counter(keys.values()).most_common(2)
    if setup["estimate"] or any(times == most for _, times in others):
        return None
    return key


def _on_a_rubric(setup: StoredSetup, verdict: Verdict) -> Losses:
    """Against the medians that were taken, in a partly agreed object too."""
    empty = empty_round(setup)
    if not isinstance(empty, ScoredRound):
        return {}
    ballots = {seat: PastBallot(ballot.key, ballot.value) for seat, ballot in empty.whole_ballots(verdict).items()}
    scored = replace(empty, ballots=ballots, gold=json.dumps(verdict.details.get(PARTS, {}).get("partial")))
    shares = {seat: scored.share_far_off(seat, NEAR) for seat in ballots}
    return {seat: share for seat, share in shares.items() if share is not None}


def _on_keys(setup: StoredSetup, keys: dict[str, str], won: str) -> Losses:
    if not setup["estimate"]:
        return {seat: float(key != won) for seat, key in keys.items()}
    try:
        decided = Decimal(won)
        near = NEAR * _scale(setup, decided)
        return {seat: float(abs(Decimal(key) - decided) > near) for seat, key in keys.items()}
    except ArithmeticError:  # A key that is no bare number, as an app's own protocol may have.
        return {}


def _scale(setup: StoredSetup, decided: Decimal) -> Decimal:
    """The estimate's range or, where it has none, the size of the decided number."""
    low, high = setup["answer"].get("minimum"), setup["answer"].get("maximum")
    if low is None or high is None:
        return abs(decided)
    return Decimal(str(high)) - Decimal(str(low))


def _on_a_turn(setup: StoredSetup, verdict: Verdict) -> Iterator[tuple[DecisionKind, Losses]]:
    """The vote on how to act, and on a typed answer. Calls that were approved never had to match."""
    acts = first_ballots(verdict, ACT)
    won = verdict.result
    if "act_tally" not in verdict.details:
        if isinstance(won, Winner) and won.rule != "lead" and not verdict.details.get("reviewed"):
            yield DecisionKind.CALLS, {seat: float(ballot.key != won.key) for seat, ballot in acts.items()}
        return
    yield DecisionKind.CALLS, {seat: float(ballot.key != NO_TOOL) for seat, ballot in acts.items()}
    said = {seat: json.loads(ballot.value) for seat, ballot in acts.items() if ballot.key == NO_TOOL}
    if fields_schema(setup) is not None:
        yield (
            DecisionKind.FIELDS,
            dissent_on_fields(setup, {seat: unpacked(it["answer"])[0] for seat, it in said.items()}),
        )
    elif isinstance(won, Winner) and not setup["protocol"]["settings"].get("prose"):
        kind = DecisionKind.SCORES if setup["estimate"] else DecisionKind.VOTES
        yield kind, _on_keys(setup, {seat: it["key"] for seat, it in said.items()}, won.key)


def _on_reviews(reviewed: Sequence[Reviewed]) -> Iterator[tuple[DecisionKind, Losses]]:
    """Against the majority, since one seat can keep a guard from deciding, and a veto can decide alone."""
    for kind in dict.fromkeys(one.kind for one in reviewed):
        compared: Counter[str] = Counter()
        differing: Counter[str] = Counter()
        for one in reviewed:
            if one.kind is kind and (majority := one.majority) is not None:
                compared.update(one.approves.keys())
                differing.update(seat for seat, approves in one.approves.items() if approves != majority)
        yield kind, {seat: differing[seat] / times for seat, times in compared.items()}
