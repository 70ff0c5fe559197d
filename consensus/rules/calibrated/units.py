"""Which unit a value stands in, where seats count by weight."""

from collections import Counter
from collections.abc import Mapping

from consensus.machine.tally import Tally, unit_leads


def unit_outweighs(tally: Tally, weights: Mapping[str, int], key: str, unit: str) -> bool | None:
    by_unit, unheard = Counter[str](), 0
    for seat in tally.seats:
        say = weights[seat] + 1  # So that a seat of no weight still outweighs nobody.
        ballot = tally.ballots.get(seat)
        if ballot is None and seat not in tally.silent:
            unheard += say
        elif ballot is not None and ballot.key == key and ballot.unit:
            by_unit[ballot.unit] += say
    return unit_leads(by_unit, unit, unheard)
