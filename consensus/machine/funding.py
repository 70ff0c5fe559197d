"""What the budget lets one round ask (S6)."""

from collections.abc import Sequence

from consensus.machine.budget import Price
from consensus.machine.record import Record
from consensus.machine.steps import Poll


class Funding:
    """Plans a poll's calls when the budget is short, and remembers whether it denied one."""

    def __init__(self, poll: Poll, record: Record) -> None:
        self._poll = poll
        self._record = record
        self._account = record.account
        self.fell_short = False

    def _price(self, seat: str) -> Price:
        return self._account.price(seat, self._poll.added_bytes)

    def covers(self, seats: Sequence[str]) -> bool:
        """Whether what is left pays for a call to each of `seats`."""
        return self._account.limits.budget is None or self._account.affords(*map(self._price, seats))

    def ration(self, seats: list[str]) -> list[str]:
        """For `seats` that it does not cover: all of them, in the order in which to ask while the budget lasts.

        Veto seats come first, and then the cheapest. It is empty if even the fewest that are of use cost too much.
        """
        budget = self._account.limits.budget
        assert budget is not None
        fewest = max(1, self._poll.fewest - len(self._poll.tally.ballots))
        by_dollars = sorted(seats, key=lambda seat: [amount or 0 for amount in self._price(seat)])
        by_tokens = sorted(seats, key=lambda seat: self._price(seat).tokens or 0)
        orders = [by_dollars, by_tokens] if budget.is_priced else [list(seats)]
        for order in orders:
            order.sort(key=lambda seat: seat not in self._poll.awaited)
            if self.covers(order[:fewest]):
                return order
        cheapest = by_tokens if budget.dollars is None else by_dollars
        self.deny(cheapest[:fewest])
        return []

    def deny(self, seats: Sequence[str]) -> None:
        """Note that calls to `seats` were needed and not covered. The outcome explains a round's first such case."""
        if self.fell_short:
            return
        self.fell_short = True
        prices = {seat: self._price(seat) for seat in (*self._poll.tally.seats, *seats)}
        needed = [prices[seat] for seat in seats]
        self._record.shortage = self._account.shortage(needed, list(prices.values()))
