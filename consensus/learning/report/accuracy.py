"""Whether a council beats its best seat, on the labels that were drawn at random."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from consensus.explain import count, first_few, printable
from consensus.learning.advice.identity import CouncilIdentity, Occupants
from consensus.learning.answers import TIE
from consensus.learning.past import PastDecision
from consensus.learning.report.hearing import HeardSeats
from consensus.learning.report.kinds import DecisionKind, kind_of_decision
from consensus.learning.report.marks import MARKED_KINDS, LabelLosses, marks_of
from consensus.learning.report.standings import Standings
from consensus.learning.report.words import listed
from consensus.learning.sealed import FEWEST_LABELS
from consensus.machine.verdict import Verdict
from consensus.report.intervals import number
from consensus.rules.calibrated.bound import RISK, chance_of_so_few

MAX_SCORECARDS = 100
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
        self._has_undecided = False
        self._heard = {seat: Match() for seat in seats}
        self._at_best = {seat: Match() for seat in seats}
        self._at_worst = {seat: Match() for seat in seats}

    def add(self, marks: LabelLosses, *, is_undecided: bool) -> None:
        self.decisions += 1
        self._has_undecided = self._has_undecided or is_undecided
        for seat, heard in self._heard.items():
            if seat in marks.seats:
                heard.add(marks.council, marks.seats[seat])
            self._at_best[seat].add(marks.council, marks.seats.get(seat, 0.0))
            self._at_worst[seat].add(marks.council, marks.seats.get(seat, marks.miss))

    def in_words(self) -> str:
        labelled = count(self.decisions, f"labelled {self.kind.value.decision}")
        return f"On {labelled}, {self._finding()}"

    def _finding(self) -> str:
        seats = self._best_first()
        best = seats[0]
        if self._is_surely_no_worse(best):
            return f"the council does not beat {self._against(best)}"

        unbeaten = [seat for seat in seats if not self._is_surely_beaten(seat)]
        if not unbeaten:
            return f"the council beats {self._against(best)}"

        close = [seat for seat in unbeaten if self._is_surely_close(seat)]
        if not close:
            return self._why_it_is_open(unbeaten)
        finding = f"the council does not clearly beat {self._against(close[0])}"
        if self._heard[close[0]].is_ahead:
            finding += " Its lead may be chance."
        return finding

    def _best_first(self) -> list[str]:
        return sorted(self._heard, key=lambda seat: (self._at_worst[seat].seat, -self._heard[seat].decisions))

    def _is_surely_no_worse(self, seat: str) -> bool:
        """Than the council, even if all of its missing ballots were wrong."""
        return not self._at_worst[seat].is_ahead

    def _is_surely_beaten(self, seat: str) -> bool:
        """Even if all of its missing ballots were right."""
        return self._at_best[seat].is_won

    def _is_surely_close(self, seat: str) -> bool:
        """Whether no missing ballot could give the council a clear lead."""
        return self._heard[seat].decisions > 0 and not self._at_worst[seat].is_won

    def _against(self, seat: str) -> str:
        words = f"{self._named(seat)}: {self._figures(seat)}."
        if self.kind is DecisionKind.RANKINGS:
            return f"{words} The council is judged by its preference."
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


class LabelledCouncil:
    """A council's scorecard, and how its seats' errors compare."""

    def __init__(self, identity: CouncilIdentity, card: Scorecard, seats: Sequence[str], occupants: Occupants) -> None:
        self.identity = identity
        self.card = card
        self.errors = Standings(occupants)
        self._occupants = occupants
        self._seated = [occupants.of(seat) for seat in seats]

    @property
    def changed_seats(self) -> list[str]:
        """Those that have had another model, prompt or sampling since."""
        return [it.seat for it in self._seated if not self._occupants.is_seated(it)]

    def in_words(self) -> str:
        words = self.card.in_words()
        if changed := [printable(seat, 80) for seat in self.changed_seats]:
            words += f" That was before a change to the model or settings of {first_few(changed, 3)}."
        return words


class Accuracy:
    """`sample` holds the ids whose labels can measure accuracy."""

    def __init__(self, sample: Collection[str], occupants: Occupants) -> None:
        self._sample = sample
        self._occupants = occupants
        self._kinds: set[DecisionKind] = set()
        self._councils: list[LabelledCouncil] = []
        self._without_ballots: Counter[DecisionKind] = Counter()  # Of the sample.

    def add(self, decision: PastDecision, verdict: Verdict, in_turn: Sequence[str]) -> None:
        """`in_turn` are the seats that were heard, the earliest first."""
        stored = decision.stored
        kind = kind_of_decision(stored.setup)
        if len(stored.setup["seats"]) < 2:
            return
        self._kinds.add(kind)
        if decision.label is None or decision.id not in self._sample or kind not in MARKED_KINDS:
            return
        marks = marks_of(decision, verdict, kind)
        if marks is None:
            if not verdict.ballots:
                self._without_ballots[kind] += 1
            return
        council = self._council_of(decision, kind)
        if council is None:
            return
        council.card.add(marks, is_undecided=decision.winner is None and str(verdict.result) != TIE)
        heard = [seat for seat in (*in_turn, *marks.seats) if seat in marks.seats]
        council.errors.add(marks.seats, HeardSeats.of(stored, verdict, heard))

    def _council_of(self, decision: PastDecision, kind: DecisionKind) -> LabelledCouncil | None:
        identity = CouncilIdentity(decision.stored)
        for council in reversed(self._councils):
            if council.card.kind is kind and council.identity.admits(identity):
                council.identity.join(identity)
                return council
        if len(self._councils) == MAX_SCORECARDS:
            return None
        seats = decision.stored.setup["seats"]
        self._councils.append(LabelledCouncil(identity, Scorecard(kind, seats), seats, self._occupants))
        return self._councils[-1]

    def judged(self) -> dict[DecisionKind, LabelledCouncil]:
        """For each kind, one with enough labels: that with the most, of those whose seats are unchanged if any are."""
        enough = [council for council in self._councils if council.card.decisions >= FEWEST_LABELS]
        enough.sort(key=lambda council: (not council.changed_seats, council.card.decisions))
        found = {council.card.kind: council for council in enough}
        return {kind: found[kind] for kind in DecisionKind if kind in found}

    def sentences(self) -> list[str]:
        judged = self.judged()
        found = [council.in_words() for council in judged.values()]
        unknown = [kind for kind in MARKED_KINDS if kind in self._kinds and kind not in judged]
        if unknown:
            found.append(self._how_to_find_out(unknown))
        elif self._kinds and not judged:
            found.append(_UNMARKED + (_MARK_A_GUARD if DecisionKind.CALLS in self._kinds else ""))
        return found

    def _how_to_find_out(self, kinds: list[DecisionKind]) -> str:
        where = ""
        if len(self._kinds) > 1:
            where = " for " + listed([f"{kind.value.decision}s" for kind in kinds])
        unknown = f"Whether the council beats its best seat is not known{where}"
        labels = [council.card.decisions for council in self._councils if council.card.kind in kinds]
        most = max(labels, default=0)
        unusable = sum(self._without_ballots[kind] for kind in kinds)
        if unusable and most + unusable >= FEWEST_LABELS:
            return f"{unknown}, since no seat gave a ballot on {count(unusable, 'labelled decision')}."
        so_far = ""
        if len(labels) > 1:
            so_far = f" for one council (at most {most} so far)"
        elif labels:
            so_far = f" ({most} so far)"
        return (
            f"{unknown}. That takes {FEWEST_LABELS} or more labels "
            f"drawn at random{so_far}: run `consensus review JOURNAL --sample 50`."
        )
