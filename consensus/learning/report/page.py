"""A journal as one page, for whoever runs the council."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from typing import Any

from consensus.explain import cost_text, count, printable
from consensus.learning.report.advice import advice_blocks
from consensus.learning.report.totals import MAX_LISTED, SURVEY, WON_LATE, JournalTotals, SeatTotals
from consensus.machine.cost import Cost
from consensus.report import Block, Facts, Heading, Meter, Page, Table, rate
from consensus.report.intervals import number

MAX_DAYS = 31
MAX_SEATS = 200
UNHEARD_CALLS = 10
LATENCY_MARKS = (0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


def journal_page(title: str, totals: JournalTotals, findings: Mapping[str, Any]) -> Page:
    if not totals.ends:
        return Page(title, ["The journal holds no decisions yet."])
    return Page(
        title,
        [
            _headline(totals),
            *_outcomes(totals),
            *totals.disputes.blocks(),
            *_seats(totals),
            *_faults(totals),
            *advice_blocks(findings),
            *_cost_and_latency(totals),
            *_latest(totals),
            *_search(totals),
        ],
    )


def _headline(totals: JournalTotals) -> Facts:
    ends: Counter[str] = Counter()
    for (end, _), times in totals.ends.items():
        ends[end] += times
    days = totals.days.values()
    seconds = sorted(totals.seconds)
    facts = {
        "Decisions": ends.total() - ends[SURVEY],
        "Decided": rate(ends["decided"], ends["decided"] + ends["undecided"]),
        "Won late": totals.won_late,
        "Calls": sum(day.calls for day in days),
        "Tokens": sum(day.tokens for day in days),
        "Cost": cost_text(sum((day.cost for day in days), Cost())),
        "Median latency": _percentile(seconds, 50),
        "95th percentile": _percentile(seconds, 95),
    }
    return Facts(facts, headline=True)


def _percentile(ordered: list[float], percent: int) -> str | None:
    """By nearest rank."""
    if not ordered:
        return None
    place = (len(ordered) * percent - 1) // 100
    return f"{number(ordered[place])} s"


def _outcomes(totals: JournalTotals) -> list[Block | str]:
    total = totals.ends.total()
    rows = [[end, how, n, rate(n, total), Meter(n / total)] for (end, how), n in totals.ends.most_common()]
    caption = "Brackets hold 95% intervals."
    if totals.replaced:
        attempts = count(totals.replaced, "attempt")
        caption += f" Left out here, but not under seats and cost: {attempts} made again since."
    return [Heading("Outcomes"), Table(["outcome", "reason", "decisions", "share", ""], rows, caption)]


def _seats(totals: JournalTotals) -> list[Block | str]:
    blocks: list[Block | str] = [Heading("Seats")]
    unheard = [name for name, seat in totals.seats.items() if seat.cancelled >= UNHEARD_CALLS and not seat.ballots]
    if unheard:
        blocks.append(f"Never heard, and so slow or down: {printable(', '.join(unheard), 500)}.")
    by_faults = sorted(totals.seats, key=lambda name: -totals.seats[name].faults.total())
    rows = [_seat_row(name, totals.seats[name]) for name in by_faults[:MAX_SEATS]]
    caption = (
        "Fault rate: the share of its finished calls that gave no ballot. Dissent: the share of its first ballots "
        "that differ from the value decided. A call that was cancelled after a quorum counts in neither."
    )
    if len(totals.seats) > MAX_SEATS:
        caption += f" These are the {MAX_SEATS} of {len(totals.seats):,} seats with the most faults."
    blocks.append(Table(["seat", "ballots", "cancelled", "fault rate", "dissent", "commonest faults"], rows, caption))
    return blocks


def _seat_row(name: str, seat: SeatTotals) -> list[object]:
    faults = seat.faults.total()
    commonest = ", ".join(f"{printable(kind, 40)} ×{n:,}" for kind, n in seat.faults.most_common(3))
    fault_rate = rate(faults, faults + seat.ballots)
    return [name, seat.ballots, seat.cancelled, fault_rate, rate(seat.dissents, seat.compared), commonest]


def _faults(totals: JournalTotals) -> list[Block | str]:
    kinds: Counter[str] = Counter()
    for seat in totals.seats.values():
        kinds.update(seat.faults)
    if not kinds:
        return []
    rows = [[kind, n, totals.fault_details[kind]] for kind, n in kinds.most_common(MAX_LISTED)]
    return [Table(["fault", "calls", "latest detail"], rows)]


def _cost_and_latency(totals: JournalTotals) -> list[Block | str]:
    if not totals.seconds:
        return []
    return [Heading("Cost and latency"), _day_table(totals), _latency_table(totals)]


def _day_table(totals: JournalTotals) -> Table:
    rows = [
        [date, day.decisions, rate(day.decided, day.decisions), day.calls, day.tokens, cost_text(day.cost)]
        for date, day in sorted(totals.days.items())[-MAX_DAYS:]
    ]
    caption = (
        "The cost is what seats reported, in unfinished attempts too. The most that it may be adds the ceiling of "
        "each call that reported none, as a cancelled one does. The other columns count finished attempts. "
        f"At most the last {MAX_DAYS} days in use, in local time."
    )
    return Table(["day", "attempts", "decided", "calls", "tokens", "cost"], rows, caption)


def _latency_table(totals: JournalTotals) -> Table:
    names = [*(f"up to {mark} s" for mark in LATENCY_MARKS), f"over {LATENCY_MARKS[-1]} s"]
    bins = Counter(bisect_left(LATENCY_MARKS, seconds) for seconds in totals.seconds)
    in_use = range(min(bins), max(bins) + 1)
    rows = [[names[place], bins[place], Meter(bins[place] / len(totals.seconds))] for place in in_use]
    return Table(["latency", "attempts", ""], rows, "A resumed decision includes its pause.")


def _latest(totals: JournalTotals) -> list[Block | str]:
    blocks: list[Block | str] = []
    for group, transcripts in totals.latest.items():
        if not transcripts:
            continue
        blocks.append(Heading(f"Latest {group}"))
        if group == WON_LATE:
            blocks.append("No more seats than may be faulty held the winning value in the sealed round.")
        blocks += reversed(transcripts)
    return blocks


def _search(totals: JournalTotals) -> list[Block | str]:
    how = "Find decisions by question, seat, value, reason or fault, or as id:NAME. Every word must match."
    if dropped := totals.archive.dropped:
        how += f" The oldest {dropped:,} did not fit; `consensus show JOURNAL ID` has them."
    return [Heading("Any decision"), how, totals.archive]
