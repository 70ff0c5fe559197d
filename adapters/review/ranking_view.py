"""What each seat made of a ranking's candidates, in the order that it was shown and in the reverse."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from consensus.explain import printable_lines
from consensus.journal.store import Stored
from consensus.protocols.ranking.ballots import in_words
from consensus.protocols.ranking.script import RANK, REVERSE, order_shown, turns_of


class OneOrder(NamedTuple):
    verdict: str
    reason: str
    first: str  # The candidate that came first, and that its reason calls A.


class SeatOrders(NamedTuple):
    seat: str
    orders: list[OneOrder]

    @property
    def is_swayed(self) -> bool:
        return len({order.verdict for order in self.orders}) > 1


def orders_in(decision: Stored) -> Iterator[SeatOrders]:
    names = decision.setup["answer"].get("ranking")
    if not names or decision.verdict is None:
        return
    places = 1 if len(names) == 2 else None
    cast = {(ballot.call.seat, ballot.call.phase): ballot for ballot in decision.verdict.ballots}
    for seat, turn in turns_of(decision.setup["seats"], decision.seed, len(names)).items():
        orders = []
        for phase in (RANK, REVERSE):
            if ballot := cast.get((seat, phase)):
                verdict = in_words(json.loads(ballot.value)[:places])
                first = names[order_shown(turn, len(names), phase)[0]]
                orders.append(OneOrder(verdict, printable_lines(ballot.reason), first))
        if orders:
            yield SeatOrders(seat, orders)
