"""A journal as one page, for whoever runs the council. It reads the file once, as a stream."""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from consensus.agent import text_of
from consensus.explain import cost_text, count, printable
from consensus.journal.additions import SURVEY_PREFIX, last_generations
from consensus.journal.replay import explain_stored
from consensus.journal.spending import cost_of
from consensus.journal.store import Journal, Stored
from consensus.machine.cost import Cost
from consensus.machine.verdict import Verdict, Winner
from consensus.report.archive import Archive
from consensus.report.disputes import Disputes
from consensus.report.intervals import number, rate
from consensus.report.page import Block, Facts, Heading, Meter, Page, Table, Transcript

MAX_LISTED = 15
MAX_DAYS = 31
MAX_SEATS = 200
UNHEARD_CALLS = 10
LATENCY_MARKS = (0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


@dataclass
class _Seat:
    ballots: int = 0
    cancelled: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    compared: int = 0
    dissents: int = 0


@dataclass
class _Spend:
    decisions: int = 0
    decided: int = 0
    calls: int = 0
    tokens: int = 0
    cost: Cost = field(default_factory=Cost)


class JournalTotals:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.ends: Counter[tuple[str, str]] = Counter()
        self._last_tries = last_generations(journal)
        self.replaced = self.herded = 0
        self.days: defaultdict[str, _Spend] = defaultdict(_Spend)
        self.seconds = array("d")
        self.seats: defaultdict[str, _Seat] = defaultdict(_Seat)
        self.fault_details: dict[str, str] = {}
        self.latest: dict[str, deque[Transcript]] = {
            name: deque(maxlen=MAX_LISTED) for name in ("won late", "undecided", "unfinished", "decided")
        }
        self.disputes = Disputes()
        self.archive = Archive()

    def add(self, decision: Stored) -> None:
        verdict, began = decision.verdict, datetime.fromtimestamp(decision.started)
        for seat in decision.setup["seats"]:
            self.seats.setdefault(seat, _Seat())
        if decision.id.startswith(SURVEY_PREFIX):  # Paid for, but no decision of the app's.
            group, how, status = "calibration", "examples put to every seat", "calibration"
        elif verdict is None:
            group, how, status = "unfinished", "running or interrupted", "unfinished"
        elif isinstance(won := verdict.result, Winner):
            group, how = "won late" if won.herded else "decided", f"by {won.rule} in round {won.round}"
            status = f"decided {printable(won.value, 40)}" + ", won late" * won.herded
        else:
            group, how, status = "undecided", won, f"undecided ({won})"
        day = self.days[f"{began:%Y-%m-%d}"]
        day.cost += cost_of(self._journal, decision)
        if verdict is not None and decision.finished is not None:
            self.seconds.append(max(0.0, decision.finished - decision.started))
            self._add_spend(day, verdict)
            self._add_seats(verdict)
            self.disputes.add(decision.id, verdict)
        transcript = _transcript(decision, began, status)
        self.archive.add(transcript)
        if decision.generation < self._last_tries.get(decision.id, 1):
            self.replaced += 1
            return
        self.ends["decided" if group == "won late" else group, how] += 1
        if group == "won late":
            self.herded += 1
        if group in self.latest:
            self.latest[group].append(transcript)

    def _add_spend(self, day: _Spend, verdict: Verdict) -> None:
        day.decisions += 1
        day.decided += isinstance(verdict.result, Winner)
        day.calls += verdict.usage.calls
        day.tokens += verdict.usage.tokens

    def _add_seats(self, verdict: Verdict) -> None:
        for fault in verdict.faults:
            self.seats[fault.seat or "(the protocol's jobs)"].faults[fault.kind] += 1
            self.fault_details[fault.kind] = fault.detail
        for seat in verdict.cancelled:
            self.seats[seat].cancelled += 1
        first: dict[str, str] = {}
        for ballot in verdict.ballots:
            self.seats[ballot.call.seat].ballots += 1
            if ballot.call.phase == "vote":
                first.setdefault(ballot.call.seat, ballot.key)
        if isinstance(verdict.result, Winner):
            for seat, key in first.items():
                self.seats[seat].compared += 1
                self.seats[seat].dissents += key != verdict.result.key


def journal_page(name: str, totals: JournalTotals, advice: Sequence[Block | str]) -> Page:
    if not totals.ends:
        return Page(name, ["The journal holds no decisions yet."])
    opening = [*_outcomes(totals), *totals.disputes.blocks(), *_seats(totals)]
    return Page(name, [*opening, *advice, *_costs(totals), *_decisions(totals)])


def _outcomes(totals: JournalTotals) -> list[Block | str]:
    ends, days, seconds = +totals.ends, totals.days.values(), sorted(totals.seconds)
    decided, undecided = (sum(n for (end, _), n in ends.items() if end == e) for e in ("decided", "undecided"))
    headline = {
        "Decisions": sum(n for (end, _), n in ends.items() if end != "calibration"),
        "Decided": rate(decided, decided + undecided),
        "Won late": totals.herded,
        "Calls": sum(day.calls for day in days),
        "Tokens": sum(day.tokens for day in days),
        "Cost": cost_text(sum((day.cost for day in days), Cost())),
        "Median latency": _percentile(seconds, 50),
        "95th percentile": _percentile(seconds, 95),
    }
    note = "Brackets hold 95% intervals."
    if totals.replaced:
        note += f" Left out here, but not under seats and cost: {count(totals.replaced, 'attempt')} made again since."
    table = Table(
        ["outcome", "reason", "decisions", "share", ""],
        [[*end, n, rate(n, ends.total()), Meter(n / ends.total())] for end, n in ends.most_common()],
        note,
    )
    return [Facts(headline, headline=True), Heading("Outcomes"), table]


def _seats(totals: JournalTotals) -> list[Block | str]:
    rows = [
        [
            name,
            seat.ballots,
            seat.cancelled,
            rate(seat.faults.total(), seat.faults.total() + seat.ballots),
            rate(seat.dissents, seat.compared),
            ", ".join(f"{printable(kind, 40)} ×{n:,}" for kind, n in seat.faults.most_common(3)),
        ]
        for name, seat in sorted(totals.seats.items(), key=lambda item: -item[1].faults.total())[:MAX_SEATS]
    ]
    caption = (
        "Fault rate: the share of its finished calls that gave no ballot. Dissent: the share of its first ballots "
        "that differ from the value decided. A call that was cancelled after a quorum counts in neither."
    )
    if len(totals.seats) > MAX_SEATS:
        caption += f" These are the {MAX_SEATS} of {len(totals.seats):,} seats with the most faults."
    unheard = [name for name, seat in totals.seats.items() if seat.cancelled >= UNHEARD_CALLS and not seat.ballots]
    blocks: list[Block | str] = [
        Heading("Seats"),
        *([f"Never heard, and so slow or down: {printable(', '.join(unheard), 500)}."] if unheard else []),
        Table(["seat", "ballots", "cancelled", "fault rate", "dissent", "commonest faults"], rows, caption),
    ]
    kinds: Counter[str] = Counter()
    for seat in totals.seats.values():
        kinds.update(seat.faults)
    if kinds:
        faults = [[kind, n, totals.fault_details[kind]] for kind, n in kinds.most_common(MAX_LISTED)]
        blocks.append(Table(["fault", "calls", "latest detail"], faults))
    return blocks


def _costs(totals: JournalTotals) -> list[Block | str]:
    if not totals.seconds:
        return []
    days = [
        [date, day.decisions, rate(day.decided, day.decisions), day.calls, day.tokens, cost_text(day.cost)]
        for date, day in sorted(totals.days.items())[-MAX_DAYS:]
    ]
    bins, n = Counter(bisect_left(LATENCY_MARKS, seconds) for seconds in totals.seconds), len(totals.seconds)
    labels = [*(f"up to {mark} s" for mark in LATENCY_MARKS), f"over {LATENCY_MARKS[-1]} s"]
    latency = [[labels[place], bins[place], Meter(bins[place] / n)] for place in range(min(bins), max(bins) + 1)]
    return [
        Heading("Cost and latency"),
        Table(
            ["day", "attempts", "decided", "calls", "tokens", "cost"],
            days,
            "The cost is what seats reported, in unfinished attempts too. The most that it may be adds the ceiling of "
            "each call that reported none, as a cancelled one does. The other columns count finished attempts. "
            f"At most the last {MAX_DAYS} days in use, in local time.",
        ),
        Table(["latency", "attempts", ""], latency, "A resumed decision includes its pause."),
    ]


def _decisions(totals: JournalTotals) -> list[Block | str]:
    blocks: list[Block | str] = []
    for group, latest in totals.latest.items():
        if latest:
            blocks.append(Heading(f"Latest {group}"))
            if group == "won late":
                blocks.append("No more seats than may be faulty held the winning value in the sealed round.")
            blocks += reversed(latest)
    dropped = totals.archive.dropped
    return [
        *blocks,
        Heading("Any decision"),
        "Find decisions by question, seat, value, reason or fault, or as id:NAME. Every word must match."
        + f" The oldest {dropped:,} did not fit; `consensus show JOURNAL ID` has them." * bool(dropped),
        totals.archive,
    ]


def _transcript(decision: Stored, began: datetime, status: str) -> Transcript:
    asked = decision.setup["question"]
    question = printable(asked if isinstance(asked, str) else text_of(asked[-1]), 1000)
    name = printable(decision.id) + (f" (try {decision.generation})" if decision.generation > 1 else "")
    verdict = decision.verdict
    rounds = explain_stored(decision, verdict) if verdict else "No outcome yet. `consensus show` has its ballots."
    opening = printable(question, 70)
    return Transcript(f"{name} · {status} · {opening}", f"{began:%Y-%m-%d %H:%M:%S}\n{question}\n\n{rounds}")


def _percentile(ordered: list[float], percent: int) -> str | None:
    """By nearest rank."""
    return f"{number(ordered[(len(ordered) * percent - 1) // 100])} s" if ordered else None
