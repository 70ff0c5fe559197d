"""Whether a council beats its best seat, on the labels that were drawn at random."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from consensus.explain import count, first_few, printable
from consensus.learning.answers import TIE
from consensus.learning.past import PastDecision
from consensus.learning.report.kinds import DecisionKind, kind_of_decision
from consensus.learning.report.marks import MARKED_KINDS, LabelLosses, marks_of
from consensus.learning.report.standings import Standings
from consensus.machine.verdict import Verdict
from consensus.report.intervals import number
from consensus.rules.calibrated.bound import RISK, chance_of_so_few

FEWEST_LABELS = 20
MAX_COUNCILS = 100
_SAME = 1e-9  # Losses that are this close differ only by rounding.
_UNMARKED = "Whether the council beats its best seat is not known, since labels cannot judge prose or a chat's turns."
_MARK_A_GUARD = " To measure seats as reviewers, put the calls to a Guard, and label a random sample of its journal."


@dataclass(slots=True)
class Match:
    """The council against one seat: the sum of each one's losses, and the decisions on which each did better."""

    decisions: int = 0
    council: float = 0.0
    seat: float = 0.0
    gained: int = 0
    lost: int = 0

    def add(self, council: float, seat: float) -> None:
        self.decisions += 1
        self.council += council
        self.seat += seat
        if council < seat - _SAME:
            self.gained += 1
        elif seat < council - _SAME:
            self.lost += 1

    @property
    def is_ahead(self) -> bool:
        return self.council < self.seat - _SAME

    @property
    def is_won(self) -> bool:
        """By the sign test."""
        return self.is_ahead and chance_of_so_few(self.lost, self.gained + self.lost, 0.5) <= RISK


class Scorecard:
    """One council's labelled decisions of one kind.

    Seats that were not waited for lack ballots, and not by chance: a staged seat sees only the hard questions.
    So a finding must hold whether those ballots would all have been right, or all wrong.
    """

    def __init__(self, kind: DecisionKind, seats: Sequence[str]) -> None:
        self.kind = kind
        self.decisions = 0
        self.errors = Standings()
        self._has_undecided = False
        self._heard = {seat: Match() for seat in seats}
        self._at_best = {seat: Match() for seat in seats}
        self._at_worst = {seat: Match() for seat in seats}

    def add(self, marks: LabelLosses, *, is_undecided: bool) -> None:
        self.decisions += 1
        self._has_undecided = self._has_undecided or is_undecided
        self.errors.add(marks.seats)
        for seat, heard in self._heard.items():
            if seat in marks.seats:
                heard.add(marks.council, marks.seats[seat])
            self._at_best[seat].add(marks.council, marks.seats.get(seat, 0.0))
            self._at_worst[seat].add(marks.council, marks.seats.get(seat, marks.miss))

    def in_words(self) -> str:
        opening = f"On {count(self.decisions, f'labelled {self.kind.value.decision}')}"
        best_first = sorted(self._heard, key=lambda seat: (self._at_worst[seat].seat, -self._heard[seat].decisions))
        best = best_first[0]
        if not self._at_worst[best].is_ahead:
            return f"{opening}, the council does not beat {self._against(best)}"
        open_seats = [seat for seat in best_first if not self._at_best[seat].is_won]
        if not open_seats:
            return f"{opening}, the council beats {self._against(best)}"
        for seat in open_seats:
            if self._heard[seat].decisions and not self._at_worst[seat].is_won:
                doubt = " Its lead may be chance." if self._heard[seat].is_ahead else ""
                return f"{opening}, the council does not clearly beat {self._against(seat)}{doubt}"
        return f"{opening}, {self._why_it_is_open(open_seats)}"

    def _against(self, seat: str) -> str:
        words = f"{self._named(seat)}: {self._figures(seat)}."
        return f"{words} What it left undecided counts as a miss." if self._has_undecided else words

    def _named(self, best: str) -> str:
        rivals = [match.seat for seat, match in self._at_best.items() if seat != best]
        is_best = all(self._at_worst[best].seat <= loss + _SAME for loss in rivals)
        name = printable(best, 80)
        return f"its best seat, {name}" if is_best else f"the seat {name}"

    def _figures(self, seat: str) -> str:
        match, name = self._heard[seat], printable(seat, 80)
        council_loss, seat_loss = match.council / match.decisions, match.seat / match.decisions
        if self.kind is DecisionKind.SCORES:
            figures = f"it is off by {number(council_loss)} on average, and {name} by {number(seat_loss)}"
        else:
            units = self.kind.value.units
            figures = f"it is right on {1 - council_loss:.1%} of {units}, and {name} on {1 - seat_loss:.1%}"
        if match.decisions < self.decisions:
            figures += f", in the {match.decisions:,} where that seat was heard"
        return figures

    def _why_it_is_open(self, seats: list[str]) -> str:
        names = first_few([printable(seat, 80) for seat in seats], 3)
        how = "Run the council with wait_for_all=True, and label a sample of those decisions."
        if self.kind is DecisionKind.VOTES:
            how = "`consensus calibrate --from-journal` asks for them."
        elif self.kind is DecisionKind.REVIEWS:
            how = "A guard stops once its action is certain, so put the same calls to each seat alone."
        return (
            f"it cannot be told whether the council beats its best seat: too many ballots of {names} "
            f"were not waited for. {how}"
        )


class Accuracy:
    """`sample` holds the ids whose labels can measure accuracy."""

    def __init__(self, sample: Collection[str]) -> None:
        self._sample = sample
        self._kinds: set[DecisionKind] = set()
        self._scorecards: dict[tuple[object, ...], Scorecard] = {}

    def add(self, decision: PastDecision, verdict: Verdict) -> None:
        setup = decision.stored.setup
        kind = kind_of_decision(setup)
        if len(setup["seats"]) < 2:
            return
        self._kinds.add(kind)
        if decision.label is None or decision.id not in self._sample or kind not in MARKED_KINDS:
            return
        marks = marks_of(decision, verdict, kind)
        if marks is None:
            return
        council = (kind, frozenset(setup["seats"]), setup["rule"]["name"], setup["quorum"])
        if council not in self._scorecards and len(self._scorecards) < MAX_COUNCILS:
            self._scorecards[council] = Scorecard(kind, setup["seats"])
        if council in self._scorecards:
            self._scorecards[council].add(marks, is_undecided=decision.winner is None and str(verdict.result) != TIE)

    def scorecards(self) -> dict[DecisionKind, Scorecard]:
        """For each kind, that of the council with the most labels, if they are enough."""
        fewest_first = sorted(self._scorecards.values(), key=lambda card: card.decisions)
        found = {card.kind: card for card in fewest_first if card.decisions >= FEWEST_LABELS}
        return {kind: found[kind] for kind in DecisionKind if kind in found}

    def sentences(self) -> list[str]:
        scorecards = self.scorecards()
        found = [card.in_words() for card in scorecards.values()]
        unknown = [kind for kind in MARKED_KINDS if kind in self._kinds and kind not in scorecards]
        if unknown:
            found.append(self._how_to_find_out(unknown))
        elif self._kinds and not scorecards:
            found.append(_UNMARKED + (_MARK_A_GUARD if DecisionKind.CALLS in self._kinds else ""))
        return found

    def _how_to_find_out(self, kinds: list[DecisionKind]) -> str:
        where = ""
        if len(self._kinds) > 1:
            where = " for " + listed([f"{kind.value.decision}s" for kind in kinds])
        most = max((card.decisions for card in self._scorecards.values() if card.kind in kinds), default=0)
        so_far = f" ({most} so far)" if most else ""
        return (
            f"Whether the council beats its best seat is not known{where}. That takes {FEWEST_LABELS} or more labels "
            f"drawn at random{so_far}: run `consensus review JOURNAL --sample 100`."
        )


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
