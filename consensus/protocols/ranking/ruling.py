"""From a ranking's count to its outcome."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.machine.settings import Settings
from consensus.machine.verdict import PARTS, PROBABILITY, Limit, Reason, Ruling, Winner
from consensus.protocols.ranking.ballots import Side
from consensus.protocols.ranking.comparisons import Comparisons
from consensus.protocols.ranking.counts import PairCount, WeightedPairCount

Backing = Mapping[tuple[str, str], Sequence[str]]  # For each deciding pair, the seats that put it in that order.


def ruling_of(count: PairCount, settings: Settings, top: int, limit: Limit | None) -> Ruling:
    comparisons = count.comparisons
    heard = [seat for seat in settings.seats if comparisons.is_heard(seat)]
    placed, tied = count.places(top), count.tied(top)
    backing = {pair: comparisons.backers(*pair, Side.FIRST) for pair in count.deciding_pairs()}
    parts: dict[str, Any] = {
        "partial": placed if tied or len(heard) >= count.fewest else None,
        "disputed": {},
        "field_support": _support(placed, backing, len(heard)),
        "not_agreed": {},
        "preference": comparisons.preference(count.weights),
    }
    if one_model := next(filter(None, map(settings.one_model, backing.values())), ""):
        parts["one_model"] = one_model
    details: dict[str, Any] = {PARTS: parts}
    favourites = _rivals(comparisons, heard, comparisons.options)
    tally = {rival["value"]: len(rival["seats"]) for rival in favourites if rival["value"]}
    result: Winner | Reason
    if len(placed) == top:
        result = _winner(placed, backing, heard, one_model)
        if isinstance(count, WeightedPairCount) and (probability := count.probability()) is not None:
            details[PROBABILITY] = probability
    elif tied:
        result = "tie"
        parts["tied"] = tied
    elif len(heard) < count.fewest:
        result = limit or "too_few_ballots"
    else:
        result = limit or count.shortfall
        parts["disputed"] = {str(len(placed)): _rivals(comparisons, heard, count.left())}
    return Ruling(result=result, tally=tally, details=details)


def _support(placed: Sequence[str], backing: Backing, heard: int) -> dict[str, int]:
    """For each place, the smallest count behind any of its pairs. The last of all has none."""
    support = dict.fromkeys(placed, heard)
    for (option, _), seats in backing.items():
        support[option] = min(support[option], len(seats))
    return {str(place): seats for place, seats in enumerate(support.values())}


def _winner(placed: Sequence[str], backing: Backing, heard: Sequence[str], one_model: str) -> Winner:
    value = json.dumps(placed, ensure_ascii=False)
    support = min(map(len, backing.values()))
    pairs_backed = Counter(seat for seats in backing.values() for seat in seats)
    return Winner(
        key=value,
        value=value,
        author=max(heard, key=pairs_backed.__getitem__),
        round=1,
        rule="ranking",
        support=support,
        withstands=support - 1,
        one_model=one_model,
    )


def _rivals(comparisons: Comparisons, seats: Sequence[str], left: Sequence[str]) -> list[dict[str, Any]]:
    """Each seat's favourite among the options that are `left`. It is `None` for a seat that has none."""
    backers: dict[str | None, list[str]] = {}
    for seat in seats:
        backers.setdefault(comparisons.favourite(seat, left), []).append(seat)
    ranked = sorted(backers, key=lambda option: (-len(backers[option]), option or ""))
    return [{"value": option, "seats": backers[option]} for option in ranked]
