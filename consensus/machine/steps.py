"""The vocabulary of a protocol.

A protocol is a generator, its *script*. It yields a `Poll` to hear seats or a `Job` to run outside code, and returns
a `Ruling`. Retries, timeouts, the budget, stale replies and resumption are the machine's business, not the script's.
"""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from consensus.machine.digest import Peer
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit, Ruling

T = TypeVar("T")


@dataclass(slots=True)
class Poll:
    """Hear the seats of `tally`, until each has a ballot or is out of attempts, or `settled()` is true.

    Two polls that ask the same seat must differ in `tally.round` or in `phase`.
    """

    tally: Tally
    phase: str = "vote"
    peers: Callable[[str], tuple[Peer, ...]] = lambda seat: ()
    brief: Callable[[str], Mapping[str, Any]] = lambda seat: {}
    added_bytes: int = 0  # A bound on what `peers` and `brief` add to a prompt, for the budget.
    fewest: int = 1  # No call starts unless this many are affordable.
    order: Sequence[str] | None = None
    retry_first: bool = False  # Whether a retry goes ahead of the seats not yet asked.
    needs_more: Callable[[Collection[str]], bool] = lambda open_seats: True
    settled: Callable[[], bool] = lambda: False
    enough: Callable[[], bool] | None = None  # Whether stragglers may be given up. By default, a quorum has answered.
    leaves_time: Callable[[], bool] = lambda: True  # Whether later steps need a part of the deadline.
    is_optional: bool = False  # If true, the deadline may end it with no ballot at all.
    can_skip: Callable[[], bool] | None = None  # With it, failing seats are asked last, and not at all if it is true.
    skipped: Sequence[str] = ()  # The machine sets this to the failing seats that it did without.
    awaited: Sequence[str] = ()  # Seats that are asked first, and heard even once the poll is settled,
    can_spare: Callable[[], bool] = lambda: False  # unless this is true then.

    def has_enough(self) -> bool:
        return self.enough() if self.enough else len(self.tally.ballots) >= self.tally.quorum


@dataclass(slots=True)
class Job:
    """Run outside code under the call timeout. `result` is its JSON text, and stays `None` if it fails."""

    name: str
    argument: str = "null"
    result: str | None = None


# After each step the script is told which limit, if any, cut that step short.
Steps = Generator[Poll | Job, Limit | None, T]
Script = Steps[Ruling]


def passed_through(script: Script, take: Callable[[Poll | Job], Steps[Limit | None]]) -> Script:
    """`script`, with each of its steps passed through `take`."""
    limit = None
    while True:
        try:
            step = script.send(limit)
        except StopIteration as end:
            ruling: Ruling = end.value
            return ruling
        limit = yield from take(step)


class ScriptError(ValueError):
    """A script asked for something that the machine cannot do."""

    @classmethod
    def shared_poll(cls, round: int, phase: str) -> Self:
        return cls(
            f"Two polls share round {round} and the phase {phase!r}, so their replies cannot be told apart. "
            "Give one of them another phase, as in Poll(tally, phase='draft'), or another round."
        )
