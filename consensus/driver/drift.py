"""Noticing, without labels, that seats no longer behave as they did. docs/reference/learning.md has the method."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import combinations
from statistics import median
from typing import Any, NamedTuple

from consensus.answers.described import kind_of
from consensus.machine.verdict import Verdict, opening_ballots

BASELINE_DECISIONS = 300
Z = 2.5  # Of the baseline's bounds. At 2, one of the many indicators is too often outside its own by chance.
RATIOS = (2, 16)  # How many times the odds of an indicator are supposed to rise or fall.
QUIET_DECISIONS = 40_000  # Sets the threshold. More gives fewer false alarms, and later true ones.
MAX_WATCHED_SEATS = 30  # Each is compared with each.

Indicator = tuple[str, ...]  # Two seats, for whether they agree. One, for whether its reply is long.
_Heard = dict[str, tuple[str, int]]  # Each seat's key, and the length of its reply.


@dataclass(frozen=True, slots=True)
class Alarm:
    """The decision at which a change became clear, and the seats that it showed in."""

    id: str
    seats: tuple[str, ...]


class Baseline(NamedTuple):
    """The journal stores it, so its fields are a file format."""

    lengths: dict[str, float]  # Each seat's median.
    counts: list[tuple[Indicator, int, int]]  # How often each indicator was true, and of how many times.

    def dump(self) -> str:
        return json.dumps(self)

    @classmethod
    def load(cls, text: str) -> "Baseline":
        lengths, counts = json.loads(text)
        return cls(lengths, [(tuple(seats), hits, times) for seats, hits, times in counts])


def council_key(setup: Mapping[str, Any]) -> str:
    """Which seats are heard depends on these settings, so a change of any begins a new baseline."""
    settings = [setup[name] for name in ("seats", "rule", "quorum", "tolerate", "staged", "wait_for_all", "seed")]
    if setup["protocol"]["name"] != "vote" or "veto" in setup:  # Otherwise the key stays as it was first stored.
        settings += [setup["protocol"]["name"], setup.get("veto")]
    return sha256(json.dumps([*settings, kind_of(setup)], sort_keys=True).encode()).hexdigest()[:24]


class _Cusum:
    """Four running sums of evidence that one indicator has left its bounds."""

    __slots__ = ("_steps", "_sums", "_threshold")

    def __init__(self, hits: int, times: int, rivals: int) -> None:
        centre, half = hits + Z**2 / 2, Z * math.sqrt(hits * (times - hits) / times + Z**2 / 4)
        low, high = (centre - half) / (times + Z**2), (centre + half) / (times + Z**2)
        tests = [(low, 1 / ratio) for ratio in RATIOS] + [(high, ratio) for ratio in RATIOS]
        self._steps = [[x * math.log(r) - math.log(1 - p + p * r) for p, r in tests] for x in (0, 1)]
        self._sums, self._threshold = [0.0] * len(tests), math.log(QUIET_DECISIONS * rivals)

    def passes_with(self, is_true: bool) -> bool:
        steps = self._steps[is_true]
        self._sums = [total + step if total > -step else 0.0 for total, step in zip(self._sums, steps, strict=True)]
        return max(self._sums) > self._threshold


class DriftWatch:
    """Follows one council's decisions. The first make its `baseline`, and an `alarm`, once raised, stays."""

    def __init__(self, seats: Sequence[str]) -> None:
        self.alarm: Alarm | None = None
        self.baseline: Baseline | None = None
        self.decisions = 0
        self._seats = seats[:MAX_WATCHED_SEATS]
        self._early: list[_Heard] = []
        self._sums: dict[Indicator, _Cusum] = {}

    def begin_from(self, baseline: Baseline) -> None:
        of_its_kind = Counter(len(seats) for seats, _, _ in baseline.counts)
        self._sums = {seats: _Cusum(hits, times, of_its_kind[len(seats)]) for seats, hits, times in baseline.counts}
        self.baseline, self._early = baseline, []

    def hear(self, id: str, verdict: Verdict) -> None:
        if self.alarm is not None or not (ballots := opening_ballots(verdict)):
            return
        self.decisions += 1
        voted = (ballots[seat] for seat in self._seats if seat in ballots)
        heard = {b.call.seat: (b.key, b.usage.output_tokens or len(b.reason)) for b in voted}
        if self.baseline is None:
            (early := self._early).append(heard)
            if len(early) >= BASELINE_DECISIONS:
                self.begin_from(_baseline_of(early))
            return
        changed: set[str] = set()
        for seats, is_true in _indicators(heard, self.baseline.lengths):
            if (sums := self._sums.get(seats)) and sums.passes_with(is_true):
                changed.update(seats)
        if changed:
            self.alarm = Alarm(id, tuple(seat for seat in self._seats if seat in changed))


def _indicators(heard: _Heard, lengths: Mapping[str, float]) -> Iterator[tuple[Indicator, bool]]:
    for one, other in combinations(heard, 2):
        yield (one, other), heard[one][0] == heard[other][0]
    for seat, (_, length) in heard.items():
        yield (seat,), length > lengths.get(seat, 0)


def _baseline_of(decisions: Sequence[_Heard]) -> Baseline:
    seats = dict.fromkeys(seat for heard in decisions for seat in heard)
    lengths = {seat: float(median(heard[seat][1] for heard in decisions if seat in heard)) for seat in seats}
    seen = Counter(found for heard in decisions for found in _indicators(heard, lengths))
    indicators = dict.fromkeys(indicator for indicator, _ in seen)
    return Baseline(lengths, [(one, seen[one, True], seen[one, True] + seen[one, False]) for one in indicators])
