"""Noticing, without labels, that seats no longer behave as they did. See docs/reference/learning.md."""

import json
import math
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median
from typing import NamedTuple

from consensus.answers.described import kind_of
from consensus.fingerprint import json_digest
from consensus.machine.verdict import Verdict, opening_ballots
from consensus.stored_setup import StoredSetup
from consensus.wilson import wilson_bounds

BASELINE_DECISIONS = 300
Z = 2.5  # Of the baseline's bounds. At 2, one of the many indicators is too often outside its own by chance.
RATIOS = (2, 16)  # How many times the odds of an indicator are supposed to rise or fall.
QUIET_DECISIONS = 40_000  # Sets the threshold. More gives fewer false alarms, and later true ones.
MAX_WATCHED_SEATS = 30  # Each is compared with each.

Indicator = tuple[str, ...]  # Two seats, for whether they agree. One, for whether its reply is long.


class _Opening(NamedTuple):
    """The opening ballots of one decision: each seat's key, and the length of its reply."""

    keys: dict[str, str]
    lengths: dict[str, int]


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


def council_key(setup: StoredSetup) -> str:
    """Which seats are heard depends on these settings, so a change of any begins a new baseline."""
    settings = [setup.get(name) for name in ("seats", "rule", "quorum", "tolerate", "staged", "wait_for_all", "seed")]
    if setup["protocol"]["name"] != "vote" or "veto" in setup:  # Otherwise the key stays as it was first stored.
        settings += [setup["protocol"]["name"], setup.get("veto")]
    return json_digest([*settings, kind_of(setup)], 24)


class _Steps(NamedTuple):
    """What one decision adds to each of an indicator's sums."""

    if_true: list[float]
    if_false: list[float]


_NO_STEP = [0.0] * 2 * len(RATIOS)  # For an indicator whose seat gave no ballot.


def _steps_of(hits: int, times: int) -> _Steps:
    """Log likelihood ratios, of odds that have fallen below the baseline's bounds or risen above them."""
    low, high = wilson_bounds(hits, times, Z)
    falls = [(low, 1 / ratio) for ratio in RATIOS]
    rises = [(high, ratio) for ratio in RATIOS]
    steps = _Steps([], [])
    for rate, ratio in falls + rises:
        if_false = -math.log(1 - rate + rate * ratio)
        steps.if_false.append(if_false)
        steps.if_true.append(if_false + math.log(ratio))
    return steps


class _Evidence:
    """For each indicator, four running sums of evidence that it has left its bounds (CUSUM).

    All the sums stand in one list, which a decision updates in one pass.
    """

    def __init__(self, baseline: Baseline) -> None:
        self._lengths = baseline.lengths
        self._pairs: list[tuple[str, str, _Steps]] = []
        self._singles: list[tuple[str, _Steps]] = []
        for seats, hits, times in baseline.counts:
            steps = _steps_of(hits, times)
            if len(seats) == 2:
                self._pairs.append((seats[0], seats[1], steps))
            else:
                self._singles.append((seats[0], steps))
        self._sums = [0.0] * len(_NO_STEP) * len(baseline.counts)
        # An indicator has a higher threshold the more there are of its kind.
        self._thresholds: dict[Indicator, float] = {}
        for one, other, _ in self._pairs:
            self._thresholds[one, other] = math.log(QUIET_DECISIONS * len(self._pairs))
        for seat, _ in self._singles:
            self._thresholds[seat,] = math.log(QUIET_DECISIONS * len(self._singles))
        self._lowest_threshold = min(self._thresholds.values(), default=0.0)

    def add(self, keys: Mapping[str, str], lengths: Mapping[str, int]) -> None:
        moves: list[float] = []
        for one, other, steps in self._pairs:
            if one in keys and other in keys:
                moves += steps.if_true if keys[one] == keys[other] else steps.if_false
            else:
                moves += _NO_STEP
        for seat, steps in self._singles:
            if seat in lengths:
                moves += steps.if_true if lengths[seat] > self._lengths[seat] else steps.if_false
            else:
                moves += _NO_STEP
        self._sums = [total if total > 0.0 else 0.0 for total in map(operator.add, self._sums, moves)]

    def changed_seats(self) -> set[str]:
        """Those of each indicator that has a sum over its threshold."""
        changed: set[str] = set()
        if math.hypot(*self._sums) < self._lowest_threshold:  # No sum exceeds this, and it is cheaper than `max`.
            return changed
        for place, (seats, threshold) in enumerate(self._thresholds.items()):
            start = place * len(_NO_STEP)
            if max(self._sums[start : start + len(_NO_STEP)]) > threshold:
                changed.update(seats)
        return changed


class DriftWatch:
    """Follows one council's decisions. The first make its `baseline`, and an `alarm`, once raised, stays."""

    def __init__(self, seats: Sequence[str]) -> None:
        self.alarm: Alarm | None = None
        self.baseline: Baseline | None = None
        self.decisions = 0
        self._seats = seats[:MAX_WATCHED_SEATS]
        self._early: list[_Opening] = []
        self._evidence: _Evidence | None = None

    def begin_from(self, baseline: Baseline) -> None:
        self._evidence = _Evidence(baseline)
        self.baseline = baseline
        self._early = []

    def hear(self, id: str, verdict: Verdict) -> None:
        if self.alarm is not None:
            return
        ballots = opening_ballots(verdict)
        if not ballots:
            return
        self.decisions += 1
        keys, lengths = {}, {}
        for seat in self._seats:
            if ballot := ballots.get(seat):
                keys[seat] = ballot.key
                lengths[seat] = ballot.usage.output_tokens or len(ballot.reason)
        if self._evidence is None:
            self._add_to_baseline(_Opening(keys, lengths))
            return
        self._evidence.add(keys, lengths)
        if changed := self._evidence.changed_seats():
            self.alarm = Alarm(id, tuple(seat for seat in self._seats if seat in changed))

    def _add_to_baseline(self, opening: _Opening) -> None:
        early = self._early  # Another thread may end the baseline meanwhile.
        early.append(opening)
        if len(early) >= BASELINE_DECISIONS:
            self.begin_from(_baseline_of(early))


def _baseline_of(decisions: Sequence[_Opening]) -> Baseline:
    lengths: dict[str, list[int]] = {}
    for opening in decisions:
        for seat, length in opening.lengths.items():
            lengths.setdefault(seat, []).append(length)
    medians = {seat: float(median(own)) for seat, own in lengths.items()}
    seen: defaultdict[Indicator, list[bool]] = defaultdict(list)
    for opening in decisions:
        for one, other in combinations(opening.keys, 2):
            seen[one, other].append(opening.keys[one] == opening.keys[other])
        for seat, length in opening.lengths.items():
            seen[seat,].append(length > medians[seat])
    return Baseline(medians, [(seats, values.count(True), len(values)) for seats, values in seen.items()])
