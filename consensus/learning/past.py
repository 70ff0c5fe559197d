"""The one reader of a journal for its lessons. It joins each decision to its label, its late ballots and its cost."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from consensus.answers.reader import Reader
from consensus.fingerprint import SeatFingerprint, seat_changes
from consensus.journal.additions import SURVEY_PREFIX, first_finished, keeps_prompts, last_generations, late_ballots
from consensus.journal.labels import Label, blind_labels, labels_in
from consensus.journal.questions import is_still_asked
from consensus.journal.spending import cost_of, dollar_ceilings
from consensus.journal.store import Journal, Stored
from consensus.learning.answers import reader_of, right_key
from consensus.learning.rounds import empty_round, kind_in
from consensus.learning.sealed import PastBallot, SealedRound
from consensus.machine.cost import Cost
from consensus.machine.events import Failed, Voted
from consensus.machine.seeds import mix
from consensus.machine.verdict import Fault, Verdict, Winner
from consensus.rules.calibrated.kinds import Kind

End = Literal["decided", "undecided", "unfinished"]


@dataclass(frozen=True, slots=True)
class PastDecision:
    """One try under an id."""

    stored: Stored
    cost: Cost
    is_replaced: bool = False  # By a later try.
    label: Label | None = None  # Only if it answers the question of this try.
    late: Mapping[str, Voted | Fault] = field(default_factory=dict)  # What seats said when they were asked afterwards.

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def is_survey(self) -> bool:
        """Whether `calibrate` made it, to hear every seat on an example. It was paid for, but is not the app's."""
        return self.id.startswith(SURVEY_PREFIX)

    @property
    def winner(self) -> Winner | None:
        verdict = self.stored.verdict
        if verdict is not None and isinstance(verdict.result, Winner):
            return verdict.result
        return None

    @property
    def end(self) -> End:
        if self.stored.verdict is None:
            return "unfinished"
        return "decided" if self.winner else "undecided"

    @property
    def has_exact_ballots(self) -> bool:
        """Whether its sealed ballots are whole answers that are either right or wrong."""
        return kind_in(self.stored.setup) is Kind.EXACT

    def sealed(self) -> SealedRound:
        """For a finished decision."""
        voted = {seat: heard for seat, heard in self.late.items() if isinstance(heard, Voted)}
        empty = empty_round(self.stored.setup)
        voted |= empty.whole_ballots(self._verdict)
        faults = self._final_faults(empty.phases)
        faults |= {seat: heard for seat, heard in self.late.items() if isinstance(heard, Fault)}
        ceilings = dollar_ceilings(self.stored)
        return replace(
            empty,
            ballots={seat: PastBallot.of(ballot, ceilings) for seat, ballot in voted.items()},
            silent={seat: fault for seat, fault in faults.items() if seat not in voted},
            ceilings=ceilings,
            won=self.winner.key if self.winner else None,
        )

    def gold(self, reader: Reader[Any] | None = None) -> str:
        """The key that the label calls right, for a finished decision with one. `reader` is the app's own."""
        assert self.label is not None
        if kind_in(self.stored.setup) in (Kind.RANKING, Kind.SCORES):
            return json.dumps(self.label.value, ensure_ascii=False)
        late = [heard for heard in self.late.values() if isinstance(heard, Voted)]
        return right_key(reader or reader_of(self.stored.setup), self.label.value, [*self._verdict.ballots, *late])

    @property
    def _verdict(self) -> Verdict:
        assert self.stored.verdict is not None
        return self.stored.verdict

    def _final_faults(self, phases: Sequence[str]) -> dict[str, Fault]:
        """Each seat's last fault in the sealed round, unless the round ended while the seat might yet have answered."""
        setup, verdict = self.stored.setup, self._verdict
        faults = [fault for fault in verdict.faults if fault.round == 1 and fault.phase in phases]
        attempts = Counter((fault.seat, fault.phase) for fault in faults)
        is_staged = setup["staged"] and not setup["wait_for_all"]

        def was_cut_off(last: Fault) -> bool:
            had_retries_left = attempts[last.seat, last.phase] <= setup["retries"]
            may_have_waited = is_staged or last.seat in verdict.cancelled
            return last.kind == "too_slow" or (had_retries_left and may_have_waited)

        last_faults = {fault.seat: fault for fault in faults}
        return {seat: last for seat, last in last_faults.items() if not was_cut_off(last)}


def turn_in_sample(id: str) -> int:
    """A review draws the lowest first, so a larger sample extends a smaller one."""
    return mix("sample", id)


class Past:
    """A journal's decisions. `labels` holds their labels by id, and `sample` the ids that can measure accuracy."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # To leave out of the sample what was changed after a look at the ballots would flatter the council.
        self.labels = labels_in(journal) | blind_labels(journal)
        self.sample = self._random_sample()
        self.is_experiment = keeps_prompts(journal)  # Only an experiment's journal does.

    def decisions(self) -> Iterator[PastDecision]:
        """Every try, oldest first, as a stream. Each id has one that is not replaced, even while a council writes."""
        last_tries = last_generations(self._journal)
        late = late_ballots(self._journal)
        for stored in self._journal.decisions():
            last_try = last_tries.get(stored.id, 1)
            if stored.generation > last_try:  # It began after we did, and its id has been counted.
                continue
            cost = cost_of(self._journal, stored)
            if stored.generation == last_try:
                yield PastDecision(stored, cost, label=self.labels.get(stored.id), late=late.get(stored.id, {}))
            else:
                yield PastDecision(stored, cost, is_replaced=True, label=self._label_of_replaced(stored))

    def labelled(self) -> list[PastDecision]:
        """The last try under each labelled id, if it has finished. `with_late_ballots` completes them."""
        found = []
        for id, label in self.labels.items():
            stored = self._journal.latest(id)
            if stored is not None and stored.verdict is not None:
                found.append(PastDecision(stored, cost_of(self._journal, stored), label=label))
        return found

    def with_late_ballots(
        self, decisions: Iterable[PastDecision], seats: Mapping[str, SeatFingerprint]
    ) -> list[PastDecision]:
        """As the journal holds them now. A ballot counts only if its seat was then as it is in `seats`."""
        late = late_ballots(self._journal, lambda seat, then: not seat_changes(then, seats.get(seat, {})))
        return [replace(decision, late=late.get(decision.id, {})) for decision in decisions]

    def failed_calls(self, stored: Stored) -> list[Failed]:
        """A verdict has the faults, but only the events say what those cost."""
        return [event for event, _, _ in self._journal.events(stored) if isinstance(event, Failed)]

    def _random_sample(self) -> set[str]:
        """The labels that were drawn at random, or all of them if nobody chose which decisions to label."""
        if self.labels and self._is_all_labelled():
            return set(self.labels)
        return {id for id, label in self.labels.items() if label.chosen == "random"}

    def _is_all_labelled(self) -> bool:
        """Decisions that came after the last label were never passed over."""
        finished = first_finished(self._journal)
        last_label = max(label.at for label in self.labels.values())
        were_there = {id for id, at in finished.items() if at <= last_label}
        return self.labels.keys() & finished.keys() in (finished.keys(), were_there)

    def _label_of_replaced(self, stored: Stored) -> Label | None:
        label = self.labels.get(stored.id)
        if label is not None and self._journal.read(lambda db: is_still_asked(db, stored.id, stored.generation)):
            return label
        return None
