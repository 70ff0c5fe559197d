"""The share of a ranking's pairs of options that each answer puts the other way."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from consensus.learning.answers import TIE
from consensus.learning.report.standings import Losses
from consensus.machine.verdict import PARTS, Verdict, Winner
from consensus.protocols.ranking.ballots import Order, places_of
from consensus.stored_setup import StoredSetup

Pair = tuple[str, str]
Pairs = Mapping[Pair, str]  # Which of the two is better, or `_EQUAL`.

_EQUAL = ""


def dissent_on_pairs(setup: StoredSetup, verdict: Verdict) -> Losses:
    """Only the pairs that a quorum put alike, in every order that each was shown, are counted."""
    readings = _readings(setup, verdict)
    backers: Counter[tuple[Pair, str]] = Counter()
    for first, *others in readings.values():
        backers.update(item for item in first.items() if all(item in other.items() for other in others))
    agreed = {pair: better for (pair, better), seats in backers.items() if seats >= setup["quorum"]}
    if not agreed:
        return {}
    return {seat: _loss(agreed, own) for seat, own in readings.items()}


def errors_on_pairs(setup: StoredSetup, verdict: Verdict, label: Any) -> tuple[float, Losses]:
    """The council's and the seats', on the pairs that the label orders."""
    options = setup["answer"]["ranking"]
    right = _pairs([options], options) if label == TIE else _listed_pairs(label, options)
    losses = {seat: _loss(right, own) for seat, own in _readings(setup, verdict).items()}
    return _loss(right, _councils_readings(verdict, options)), losses


def _councils_readings(verdict: Verdict, options: Sequence[str]) -> list[Pairs]:
    """Its order by preference. Level shares are read both ways, as a seat's are that changes its mind."""
    preference = verdict.details.get(PARTS, {}).get("preference")
    if not preference or (verdict.result == TIE and len(options) == 2):
        return [_decided_pairs(verdict, options)]
    orders = (sorted(listed, key=preference.get, reverse=True) for listed in (options, options[::-1]))
    return [_pairs(order, options) for order in orders]


def _decided_pairs(verdict: Verdict, options: Sequence[str]) -> Pairs:
    if isinstance(verdict.result, Winner):
        return _listed_pairs(json.loads(verdict.result.value), options)
    if str(verdict.result) == TIE and len(options) == 2:
        return _pairs([options], options)
    return _listed_pairs(verdict.details.get(PARTS, {}).get("partial") or [], options)


def _readings(setup: StoredSetup, verdict: Verdict) -> dict[str, list[Pairs]]:
    """One for each order in which a seat was shown the options."""
    options = setup["answer"]["ranking"]
    by_value = {value: _pairs(json.loads(value), options) for value in {ballot.value for ballot in verdict.ballots}}
    readings: dict[str, list[Pairs]] = {}
    for ballot in verdict.ballots:
        readings.setdefault(ballot.call.seat, []).append(by_value[ballot.value])
    return readings


def _pairs(order: Order, options: Sequence[str]) -> Pairs:
    places = places_of(order, options)
    return {
        (one, other): _EQUAL if places[one] == places[other] else min(one, other, key=places.__getitem__)
        for one, other in combinations(options, 2)
    }


def _listed_pairs(order: Order, options: Sequence[str]) -> Pairs:
    """An order of the first few says nothing of two options that it leaves out."""
    places = places_of(order, options)
    listed = {option for option in options if places[option] < len(order)}
    return {pair: better for pair, better in _pairs(order, options).items() if not listed.isdisjoint(pair)}


def _loss(right: Pairs, readings: Sequence[Pairs]) -> float:
    differing = sum(len(right.items() - reading.items()) for reading in readings)
    return differing / (len(right) * len(readings))
