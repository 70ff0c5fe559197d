"""What the page counts and lists, taken from one decision at a time."""

from array import array
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime

from consensus.agent import text_of
from consensus.explain import printable
from consensus.journal.replay import explain_stored
from consensus.learning.past import PastDecision
from consensus.learning.report.disputes import Disputes
from consensus.machine.cost import Cost
from consensus.machine.verdict import Verdict, Winner
from consensus.report import Transcript
from consensus.report.archive import Archive
from consensus.stored_setup import shown_question

MAX_LISTED = 15
SURVEY = "calibration"  # How the page names a survey's decisions, in the place of an end.
WON_LATE = "won late"


@dataclass
class SeatTotals:
    ballots: int = 0
    cancelled: int = 0
    faults: Counter[str] = field(default_factory=Counter)  # By kind.
    compared: int = 0  # Its first ballots in decided decisions.
    dissents: int = 0  # Those of them that differ from the value decided.


@dataclass
class DayTotals:
    """`cost` is that of every try. The rest count those that finished."""

    decisions: int = 0
    decided: int = 0
    calls: int = 0
    tokens: int = 0
    cost: Cost = field(default_factory=Cost)


class JournalTotals:
    def __init__(self) -> None:
        # Of every try:
        self.days: defaultdict[str, DayTotals] = defaultdict(DayTotals)
        self.seconds = array("d")
        self.seats: defaultdict[str, SeatTotals] = defaultdict(SeatTotals)
        self.fault_details: dict[str, str] = {}  # The latest of each kind.
        self.archive = Archive()
        self.disputes = Disputes()
        self.replaced = 0
        # Of each id's last try:
        self.ends: Counter[tuple[str, str]] = Counter()  # By the end and how it came about.
        self.won_late = 0
        self.latest: dict[str, deque[Transcript]] = {
            group: deque(maxlen=MAX_LISTED) for group in (WON_LATE, "undecided", "unfinished", "decided")
        }

    def add(self, decision: PastDecision) -> None:
        stored = decision.stored
        for seat in stored.setup["seats"]:
            self.seats.setdefault(seat, SeatTotals())
        day = self.days[f"{datetime.fromtimestamp(stored.started):%Y-%m-%d}"]
        day.cost += decision.cost
        if stored.verdict is not None and stored.finished is not None:
            self.seconds.append(max(0.0, stored.finished - stored.started))
            self._add_to_day(day, stored.verdict)
            self._add_to_seats(stored.verdict)
            self.disputes.add(decision.id, stored.verdict)
        transcript = _transcript(decision)
        self.archive.add(transcript)
        if decision.is_replaced:
            self.replaced += 1
        elif decision.is_survey:
            self.ends[SURVEY, "examples put to every seat"] += 1
        else:
            self._add_end(decision, transcript)

    def _add_end(self, decision: PastDecision, transcript: Transcript) -> None:
        self.ends[decision.end, _how_it_ended(decision.stored.verdict)] += 1
        if decision.winner and decision.winner.herded:
            self.won_late += 1
            self.latest[WON_LATE].append(transcript)
        else:
            self.latest[decision.end].append(transcript)

    def _add_to_day(self, day: DayTotals, verdict: Verdict) -> None:
        day.decisions += 1
        if isinstance(verdict.result, Winner):
            day.decided += 1
        day.calls += verdict.usage.calls
        day.tokens += verdict.usage.tokens

    def _add_to_seats(self, verdict: Verdict) -> None:
        for fault in verdict.faults:
            self.seats[fault.seat or "(the protocol's jobs)"].faults[fault.kind] += 1
            self.fault_details[fault.kind] = fault.detail
        for seat in verdict.cancelled:
            self.seats[seat].cancelled += 1
        first_keys: dict[str, str] = {}
        for ballot in verdict.ballots:
            self.seats[ballot.call.seat].ballots += 1
            if ballot.call.phase == "vote":
                first_keys.setdefault(ballot.call.seat, ballot.key)
        if isinstance(verdict.result, Winner):
            for seat, key in first_keys.items():
                self.seats[seat].compared += 1
                if key != verdict.result.key:
                    self.seats[seat].dissents += 1


def _how_it_ended(verdict: Verdict | None) -> str:
    if verdict is None:
        return "running or interrupted"
    if isinstance(verdict.result, Winner):
        return f"by {verdict.result.rule} in round {verdict.result.round}"
    return verdict.result


def _status(decision: PastDecision) -> str:
    verdict = decision.stored.verdict
    if decision.is_survey:
        return SURVEY
    if verdict is None:
        return "unfinished"
    if not isinstance(verdict.result, Winner):
        return f"undecided ({verdict.result})"
    decided = f"decided {printable(verdict.result.value, 40)}"
    return f"{decided}, {WON_LATE}" if verdict.result.herded else decided


def _transcript(decision: PastDecision) -> Transcript:
    stored = decision.stored
    name = printable(stored.id)
    if stored.generation > 1:
        name += f" (try {stored.generation})"
    asked = shown_question(stored.setup)
    question = printable(asked if isinstance(asked, str) else text_of(asked[-1]), 1000)
    if stored.verdict is None:
        rounds = "No outcome yet. `consensus show` has its ballots."
    else:
        rounds = explain_stored(stored, stored.verdict)
    return Transcript(
        title=f"{name} · {_status(decision)} · {printable(question, 70)}",
        text=f"{datetime.fromtimestamp(stored.started):%Y-%m-%d %H:%M:%S}\n{question}\n\n{rounds}",
    )
