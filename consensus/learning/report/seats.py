"""The page's tables of seats."""

from collections import Counter, defaultdict

from consensus.explain import money, printable
from consensus.learning.report.kinds import DecisionKind
from consensus.learning.report.latency import DECISIONS_EACH, percentile
from consensus.learning.report.totals import MAX_LISTED, JournalTotals
from consensus.learning.report.weakest import never_heard, weaknesses
from consensus.learning.report.words import seconds_text
from consensus.machine.budget import NANOS
from consensus.report import Block, Heading, Meter, Table, rate

MAX_SEATS = 200
MAX_SEATS_OF_A_KIND = 20
MARK = "▲"

_COMPARED = {
    DecisionKind.VOTES: "Votes: first ballots that differ from the commonest, or from a value that won later.",
    DecisionKind.SCORES: "Scores: those more than a fifth of the scale from the one decided.",
    DecisionKind.FIELDS: "Fields: those that differ from a quorum of the sealed ballots.",
    DecisionKind.RANKINGS: "Rankings: pairs of options that are put otherwise than by a quorum.",
    DecisionKind.CALLS: "Tool calls: first proposals that differ from the action decided.",
    DecisionKind.REVIEWS: "Reviews of calls: verdicts against the majority of reviewers.",
    DecisionKind.DRAFTS: "Reviews of drafts: verdicts against the majority of reviewers.",
}


def seat_blocks(totals: JournalTotals) -> list[Block | str]:
    return [Heading("Seats"), _seat_table(totals), *_faults(totals), *_dissent(totals)]


def _seat_table(totals: JournalTotals) -> Table:
    marks = _marks(totals)
    names = sorted(totals.seats, key=lambda name: (name not in marks, -totals.seats[name].faults.total()))
    rows = [_seat_row(totals, name, marks.get(name, [])) for name in names[:MAX_SEATS]]
    caption = (
        "Fault rate: the share of its finished calls that gave no ballot. Latency: of one call, with any wait in a "
        f"queue, in its latest {DECISIONS_EACH} decisions of each kind. Cost: what it reported. A call that was "
        "cancelled after a quorum counts in none of these."
    )
    if len(names) > MAX_SEATS:
        caption += f" These are {MAX_SEATS} of {len(names):,} seats: those that stand out, or have the most faults."
    columns = ["seat", "ballots", "cancelled", "fault rate", "median latency", "95th percentile", "cost"]
    return Table([*columns, "commonest faults"], rows, caption)


def _marks(totals: JournalTotals) -> dict[str, list[str]]:
    """For each seat that stands out, a word on each reason."""
    reasons = {
        "weak": {weakness.seat for weakness in weaknesses(totals)},
        "approves all": set(totals.dissent.approving_all()),
        "slow": set(totals.times.slow_seats()),
        "never heard": set(never_heard(totals)),
    }
    marks = defaultdict(list)
    for word, seats in reasons.items():
        for seat in seats:
            marks[seat].append(word)
    return dict(marks)


def _seat_row(totals: JournalTotals, name: str, marks: list[str]) -> list[object]:
    seat = totals.seats[name]
    faults = seat.faults.total()
    seconds = totals.times.of(name)
    return [
        f"{MARK} {name} ({', '.join(marks)})" if marks else name,
        seat.ballots,
        seat.cancelled,
        rate(faults, faults + seat.ballots),
        seconds_text(percentile(seconds, 50)),
        seconds_text(percentile(seconds, 95)),
        money(seat.nanos / NANOS) if seat.nanos else None,
        ", ".join(f"{printable(kind, 40)} ×{n:,}" for kind, n in seat.faults.most_common(3)),
    ]


def _faults(totals: JournalTotals) -> list[Block | str]:
    kinds: Counter[str] = Counter()
    for seat in totals.seats.values():
        kinds.update(seat.faults)
    if not kinds:
        return []
    rows = [[kind, n, totals.fault_details[kind]] for kind, n in kinds.most_common(MAX_LISTED)]
    return [Table(["fault", "calls", "latest detail"], rows)]


def _dissent(totals: JournalTotals) -> list[Block | str]:
    kinds = [kind for kind in DecisionKind if kind in totals.dissent.kinds]
    if not kinds:
        return []
    worse = {(seat, kind) for seat, kind, _ in totals.dissent.worse()}
    rows = [row for kind in kinds for row in _dissent_rows(totals, kind, worse)]
    caption = " ".join(_COMPARED[kind] for kind in kinds)
    caption += (
        " Rounds that stop early skew these shares, since a late seat is heard only when the others leave the outcome "
        "open. The marks allow for that. A seat whose model has changed is shown with its present one."
    )
    if worse:
        caption = f"{MARK} marks more dissent than the others' on the same decisions, beyond chance. {caption}"
    if any(len(totals.dissent.kinds[kind].seats) > MAX_SEATS_OF_A_KIND for kind in kinds):
        caption += f" Each kind has the {MAX_SEATS_OF_A_KIND} seats that dissent most."
    return [Heading("Dissent"), Table(["kind", "seat", "dissent", "", "decisions"], rows, caption)]


def _dissent_rows(
    totals: JournalTotals, kind: DecisionKind, worse: set[tuple[str, DecisionKind]]
) -> list[list[object]]:
    seats = totals.dissent.kinds[kind].seats
    names = sorted(seats, key=lambda name: ((name, kind) not in worse, -seats[name].mean))
    rows: list[list[object]] = []
    for name in names[:MAX_SEATS_OF_A_KIND]:
        standing = seats[name]
        marked = f"{MARK} {name}" if (name, kind) in worse else name
        rows.append(
            ["" if rows else kind.value.title, marked, standing.share(), Meter(standing.mean), standing.decisions]
        )
    return rows
