"""The order of a turn's calls, as a part of the ballot."""

from collections.abc import Iterable

from consensus.answers.reader import Reading, shortened
from consensus.machine.events import Voted
from consensus.protocols.tool_calls.consent import ConsentReader
from consensus.protocols.tool_calls.script import ACT, order_of

_IN_THE_ORDER = " in the order "


class OrderedReader(ConsentReader):
    """The same calls in another order get another key, so the vote needs no rule of its own for them."""

    def read(self, reply: object) -> Reading:
        reading = super().read(reply)
        if order := order_of(reading.value):
            return reading._replace(key=shortened(reading.key) + _IN_THE_ORDER + order)
        return reading


def differ_in_order(ballots: Iterable[Voted]) -> bool:
    """Whether some seats' last ballots make the same calls, and were counted apart for their order alone."""
    last = {ballot.call.seat: ballot for ballot in ballots if ballot.call.phase == ACT}.values()
    calls = {ballot.key.removesuffix(_IN_THE_ORDER + order_of(ballot.value)) for ballot in last}
    return len(calls) < len({ballot.key for ballot in last})
