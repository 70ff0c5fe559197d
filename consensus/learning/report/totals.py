"""What the page counts and lists, taken from one decision at a time."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from consensus.journal.store import Journal
from consensus.learning.advice.identity import Occupant, Occupants
from consensus.learning.past import PastDecision
from consensus.learning.report.accuracy import Accuracy
from consensus.learning.report.disputes import Disputes
from consensus.learning.report.dissent import Dissent
from consensus.learning.report.ends import ALLOWED, DECIDED, SURVEY, TIED, UNDECIDED, UNFINISHED, Ending, ending_of
from consensus.learning.report.failures import SeatFailures
from consensus.learning.report.hearing import calls_in_turn
from consensus.learning.report.kinds import is_guards, kind_of_decision
from consensus.learning.report.latency import Latencies, SeatTimes
from consensus.learning.report.refusals import Refusals, RefusedCall, refusals_in
from consensus.learning.report.reviews import reviewed_in
from consensus.learning.report.transcripts import WON_LATE, more_to_find, transcript_of
from consensus.machine.budget import nanos_of
from consensus.machine.cost import Cost
from consensus.machine.events import Call, Failed, Voted
from consensus.machine.verdict import Verdict, Winner
from consensus.report import Transcript
from consensus.report.archive import Archive

MAX_LISTED = 15
_JOBS = "(the protocol's jobs)"


@dataclass
class SeatTotals:
    ballots: int = 0
    cancelled: int = 0
    faults: Counter[str] = field(default_factory=Counter)  # By kind.
    nanos: int = 0  # The billionths of a dollar that it reported.


@dataclass
class DayTotals:
    """`cost` is that of every try. The rest count those that finished."""

    decisions: int = 0
    decided: int = 0
    calls: int = 0
    tokens: int = 0
    cost: Cost = field(default_factory=Cost)


class JournalTotals:
    """`sample` holds the ids whose labels can measure accuracy."""

    def __init__(self, journal: Journal, sample: Collection[str]) -> None:
        self._journal = journal
        self._occupants = Occupants()
        # Of every try:
        self.days: defaultdict[str, DayTotals] = defaultdict(DayTotals)
        self.seconds = array("d")
        self.seats: defaultdict[str, SeatTotals] = defaultdict(SeatTotals)
        self.fault_details: dict[str, str] = {}  # The latest of each kind.
        self._by_occupant: defaultdict[Occupant, SeatTotals] = defaultdict(SeatTotals)  # Only ballots and faults.
        self.failures = SeatFailures(self._occupants)
        self.dissent = Dissent(self._occupants)
        self.refusals = Refusals()
        self.archive = Archive()
        self.replaced = 0
        self._latencies = Latencies(journal)
        # Of each id's last try:
        self.ends: Counter[tuple[str, str]] = Counter()  # By the end and how it came about.
        self.won_late = 0
        self.settled: Counter[bool] = Counter()  # A guard's asks, by whether the person allowed the call.
        self.refused_turns: Counter[str] = Counter()  # By their end.
        self.disputes = Disputes()
        self.accuracy = Accuracy(sample, self._occupants)
        self.latest: dict[str, deque[Transcript]] = {
            group: deque(maxlen=MAX_LISTED) for group in (WON_LATE, UNDECIDED, UNFINISHED, TIED, DECIDED, ALLOWED)
        }

    @property
    def cost(self) -> Cost:
        return sum((day.cost for day in self.days.values()), Cost())

    @cached_property
    def times(self) -> SeatTimes:
        """Of each seat's latest calls. Read it after the last `add`."""
        return self._latencies.measured()

    def as_seated_now(self, seat: str) -> SeatTotals:
        """Its ballots and faults with the model that it runs now."""
        return self._by_occupant[self._occupants.of(seat)]

    def by_end(self) -> Counter[str]:
        ends: Counter[str] = Counter()
        for (end, _), times in self.ends.items():
            ends[end] += times
        return ends

    def add(self, decision: PastDecision) -> None:
        stored = decision.stored
        self._occupants.see(stored.setup)
        for seat in stored.setup["seats"]:
            self.seats.setdefault(seat, SeatTotals())
        day = self.days[f"{datetime.fromtimestamp(stored.started):%Y-%m-%d}"]
        day.cost += decision.cost
        self._add_dollars(decision)
        ending = ending_of(self._journal, decision)
        refusals: list[RefusedCall] = []
        calls: list[Call] = []
        if stored.verdict is not None and stored.finished is not None:
            self.seconds.append(max(0.0, stored.finished - stored.started))
            self._add_to_day(day, stored.verdict)
            self._add_to_seats(stored.verdict)
            calls = calls_in_turn(self._journal, stored, stored.verdict)
            self.failures.add(stored.setup, stored.verdict)
            self._latencies.add(stored, stored.verdict)
            reviewed = reviewed_in(stored, stored.verdict)
            self.dissent.add(stored, stored.verdict, reviewed, calls)
            refusals = refusals_in(stored, stored.verdict, ending, reviewed)
            self.refusals.add(stored, refusals)
        transcript = transcript_of(decision, ending, refusals)
        self.archive.add(transcript, more_to_find(self._journal, decision, transcript, refusals))
        if decision.is_replaced:
            self.replaced += 1
        elif ending.end == SURVEY:
            self.ends[ending.end, ending.how] += 1
        else:
            self._add_end(decision, ending, refusals)
            self._list(decision, ending, transcript)
            if stored.verdict is not None:
                self.accuracy.add(decision, stored.verdict, [call.seat for call in calls])

    def _add_end(self, decision: PastDecision, ending: Ending, refusals: Sequence[RefusedCall]) -> None:
        setup, verdict = decision.stored.setup, decision.stored.verdict
        how = ending.how
        if refusals and not is_guards(setup):
            self.refused_turns[ending.end] += 1
            how += ", after a refusal"
        self.ends[ending.end, how] += 1
        if ending.settlement is not None:
            self.settled[ending.settlement.allow] += 1
        if verdict is not None and ending.end != TIED:
            self.disputes.add(decision.id, verdict, kind_of_decision(setup))

    def _list(self, decision: PastDecision, ending: Ending, transcript: Transcript) -> None:
        if decision.winner and decision.winner.herded:
            self.won_late += 1
            self.latest[WON_LATE].append(transcript)
        elif ending.end in self.latest:  # A guard's asks and denials are under the refusals.
            self.latest[ending.end].append(transcript)

    def _add_to_day(self, day: DayTotals, verdict: Verdict) -> None:
        day.decisions += 1
        if isinstance(verdict.result, Winner):
            day.decided += 1
        day.calls += verdict.usage.calls
        day.tokens += verdict.usage.tokens

    def _add_to_seats(self, verdict: Verdict) -> None:
        ballots = Counter(ballot.call.seat for ballot in verdict.ballots)
        for fault in verdict.faults:
            self.seats[fault.seat or _JOBS].faults[fault.kind] += 1
            self.as_seated_now(fault.seat).faults[fault.kind] += 1
            self.fault_details[fault.kind] = fault.detail
        for seat in verdict.cancelled:
            self.seats[seat].cancelled += 1
        for seat, times in ballots.items():
            self.seats[seat].ballots += times
            self.as_seated_now(seat).ballots += times

    def _add_dollars(self, decision: PastDecision) -> None:
        """A verdict has the cost of each ballot. Only the events have that of a failed call, and are slower to read."""
        verdict = decision.stored.verdict
        replies: Sequence[Voted | Failed] = verdict.ballots if verdict else ()
        if sum(nanos_of(reply.usage.dollars) for reply in replies) < nanos_of(decision.cost.dollars):
            events = [event for event, _, _ in self._journal.events(decision.stored)]
            replies = [event for event in events if isinstance(event, Voted | Failed)] or replies
        for reply in replies:
            self.seats[reply.call.seat or _JOBS].nanos += nanos_of(reply.usage.dollars)
