"""What each seat said about one question before it saw the others."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from consensus.machine.events import Voted
from consensus.machine.verdict import Fault, Verdict, opening_ballots


@dataclass(frozen=True, slots=True)
class Sealed:
    """A seat that is in neither `ballots` nor `silent` was cut off, or never asked."""

    ballots: Mapping[str, Voted]
    silent: Mapping[str, Fault]
    ceilings: Mapping[str, float] = field(default_factory=dict)  # In dollars. A seat with 0 is known to be free.

    def missing(self, seats: Iterable[str]) -> list[str]:
        return [seat for seat in seats if seat not in self.ballots and seat not in self.silent]

    def keys(self) -> dict[str, str]:
        return {seat: ballot.key for seat, ballot in self.ballots.items()}


def sealed_of(setup: Mapping[str, Any], verdict: Verdict, late: Mapping[str, Voted | Fault] = {}) -> Sealed:
    """For the plain vote. `late` holds what seats said when they were asked afterwards."""
    ballots, faults = opening_ballots(verdict), [f for f in verdict.faults if (f.round, f.phase) == (1, "vote")]
    attempts, is_staged = Counter(fault.seat for fault in faults), setup["staged"] and not setup["wait_for_all"]

    def was_cut_off(last: Fault) -> bool:
        may_have_waited = is_staged or last.seat in verdict.cancelled
        return last.kind == "too_slow" or (attempts[last.seat] <= setup["retries"] and may_have_waited)

    silent = {seat: last for seat, last in {f.seat: f for f in faults}.items() if not was_cut_off(last)}
    ballots = {seat: heard for seat, heard in late.items() if isinstance(heard, Voted)} | ballots
    silent |= {seat: heard for seat, heard in late.items() if isinstance(heard, Fault)}
    return Sealed(ballots, {seat: fault for seat, fault in silent.items() if seat not in ballots})


def has_exact_ballots(setup: Mapping[str, Any]) -> bool:
    """Whether its sealed ballots are whole answers that are either right or wrong."""
    return setup["protocol"]["name"] == "vote" and not setup["estimate"] and "parameters" not in setup


def is_contested(keys: Iterable[str]) -> bool:
    """Whether the top answer has at most two thirds of the ballots."""
    counts = Counter(keys)
    return bool(counts) and 3 * max(counts.values()) <= 2 * counts.total()


def known_costs(ballots: Iterable[Voted], ceilings: Mapping[str, float | None]) -> dict[str, float]:
    """By seat. A ballot that reported no dollars was free only if its seat's ceiling says so."""
    return {it.call.seat: it.usage.dollars for it in ballots if it.usage.dollars or ceilings.get(it.call.seat) == 0}


def mean_prices(seats: Sequence[str], questions: Sequence[Sealed]) -> dict[str, float]:
    """The dollars that a ballot has cost, for each seat where that is known. Empty if none has cost any."""
    costs = [known_costs(one.ballots.values(), one.ceilings) for one in questions]
    paid = {seat: [known[seat] for known in costs if seat in known] for seat in seats}
    prices = {seat: fmean(dollars) for seat, dollars in paid.items() if dollars}
    return prices if any(prices.values()) else {}
