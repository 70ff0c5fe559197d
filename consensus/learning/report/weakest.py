"""The seats that stand out, and why. Each finding compares a seat with the others on the same decisions."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from consensus.explain import count, first_few, printable
from consensus.learning.report.kinds import DecisionKind
from consensus.learning.report.standings import Standing
from consensus.learning.report.totals import JournalTotals
from consensus.learning.report.words import listed, seconds_text
from consensus.report.intervals import number

UNHEARD_CALLS = 10
MAX_OTHERS = 2  # That get a sentence each, after the weakest.


class Weakness(NamedTuple):
    seat: str
    verb: str
    figures: str
    gap: float  # From 0 to 1, by which seats are compared.


def weaknesses(totals: JournalTotals) -> list[Weakness]:
    return [*_errors(totals), *_dissent(totals), *_failures(totals)]


def sentences_on_seats(totals: JournalTotals) -> list[str]:
    found = [*_weakest(totals), *_approving_all(totals), *_slowest(totals)]
    if unheard := never_heard(totals):
        found.append(f"Never heard, and so slow or down: {_named(unheard)}.")
    if found or len(totals.seats) < 2:
        return found
    said = "No seat stands out as weaker than the others."
    if seldom := totals.failures.seldom_heard():
        said += f" Most rounds ended without {_named(seldom)}, which can hide a weak seat."
    return [said]


def never_heard(totals: JournalTotals) -> list[str]:
    return [name for name, seat in totals.seats.items() if seat.cancelled >= UNHEARD_CALLS and not seat.ballots]


def outage(totals: JournalTotals) -> str | None:
    """What to say if there were faults and nothing else."""
    seats = totals.seats.values()
    faults = sum((seat.faults for seat in seats), Counter[str]())
    if not faults or any(seat.ballots for seat in seats):
        return None
    kind, times = faults.most_common(1)[0]
    said = f"No seat gave a ballot. The commonest fault is {printable(kind, 40)}, on {count(times, 'call')}"
    detail = printable(totals.fault_details[kind], 200).rstrip(".")
    return f"{said}: {detail}." if detail else f"{said}."


def _weakest(totals: JournalTotals) -> Iterator[str]:
    found = weaknesses(totals)
    gaps: dict[str, float] = {}
    for weakness in found:
        gaps[weakness.seat] = gaps.get(weakness.seat, 0.0) + weakness.gap
    if not gaps:
        return
    weakest, *others = sorted(gaps, key=lambda seat: -gaps[seat])
    by_verb: dict[str, list[str]] = {}
    for weakness in found:
        if weakness.seat == weakest:
            by_verb.setdefault(weakness.verb, []).append(weakness.figures)
    reasons = [f"It {verb} {listed(figures)}." for verb, figures in by_verb.items()]
    yield " ".join([f"The weakest seat is {printable(weakest, 80)}.", *reasons])
    for seat in others[:MAX_OTHERS]:
        worst = max((weakness for weakness in found if weakness.seat == seat), key=lambda weakness: weakness.gap)
        yield f"The seat {printable(seat, 80)} {worst.verb} {worst.figures}."
    if unnamed := others[MAX_OTHERS:]:
        yield f"Also weaker than the rest: {_named(unnamed)}."


def _errors(totals: JournalTotals) -> Iterator[Weakness]:
    judged = totals.accuracy.judged()
    for kind, council in judged.items():
        for seat, it in council.errors.worse(len(judged)).items():
            if kind is DecisionKind.SCORES:
                own = f"{_at_least(it)}{number(it.mean)}"
                figures = f"{own} on labelled scores (the others by {number(it.mean_of_others)})"
                yield Weakness(seat, "is off by", figures, it.gap / it.mean)
            else:
                yield Weakness(seat, "is wrong on", _shares(it, f"labelled {kind.value.units}"), it.gap)


def _dissent(totals: JournalTotals) -> Iterator[Weakness]:
    """The seat that differs may be the one that is right. Where labels have measured it, they have the last word."""
    judged = totals.accuracy.judged()
    for seat, kind, standing in totals.dissent.worse():
        if kind in judged:
            errors = judged[kind].errors
            if seat in errors.worse(len(judged)) or seat in errors.no_worse():
                continue
        yield Weakness(seat, "dissents on", _shares(standing, kind.value.units), standing.gap)


def _failures(totals: JournalTotals) -> Iterator[Weakness]:
    for seat, standing in totals.failures.worse().items():
        own = totals.as_seated_now(seat)
        faults = own.faults.total()
        commonest, _ = own.faults.most_common(1)[0]
        figures = f"{_percent(faults / (faults + own.ballots))} of its calls (most often {printable(commonest, 40)})"
        yield Weakness(seat, "gives no ballot on", figures, standing.gap)


def _approving_all(totals: JournalTotals) -> Iterator[str]:
    seats = totals.dissent.approving_all()
    if seats:
        name = max(seats, key=lambda seat: seats[seat].opposed)
        yield (
            f"The seat {printable(name, 80)} approved all {seats[name].reviewed:,} calls that it reviewed, "
            f"{seats[name].opposed:,} of them against another reviewer."
        )


def _slowest(totals: JournalTotals) -> Iterator[str]:
    slow = totals.times.slow_seats()
    if slow:
        name = max(slow, key=slow.__getitem__)
        own, usual = map(seconds_text, slow[name])
        yield f"The slowest seat is {printable(name, 80)}: {own} a call, where the others take {usual}."


def _shares(standing: Standing, units: str) -> str:
    own = f"{_at_least(standing)}{_percent(standing.mean)}"
    return f"{own} of {units} (the others on {_percent(standing.mean_of_others)})"


def _at_least(standing: Standing) -> str:
    return "at least " if standing.is_lower_bound else ""


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.1 else f"{share:.0%}"


def _named(seats: list[str]) -> str:
    return first_few([printable(seat, 80) for seat in seats], 5)
