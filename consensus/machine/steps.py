"""The vocabulary of a protocol.

A protocol is a generator, its *script*. It yields a `Poll` to hear seats or a `Job` to run outside code, and returns
a `Ruling`. Retries, timeouts, the budget, stale replies and resumption are the machine's business, not the script's.
"""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Self, TypeVar

from consensus.machine.digest import Peer
from consensus.machine.settings import Consent
from consensus.machine.tally import Tally
from consensus.machine.verdict import Fault, Limit, Ruling

T = TypeVar("T")


class Failing(Enum):
    """What a poll does about the seats that keep failing. Under all but the first, they wait for the other seats."""

    IN_TURN = auto()  # They are asked like any other seat.
    LAST = auto()  # They are asked if the others leave the poll unsettled.
    SKIP_IF_ENOUGH = auto()  # Like LAST, but they are also skipped if the others give enough ballots.


@dataclass(frozen=True, slots=True)
class SkipIfWon:
    """Like `Failing.LAST`, but they are also skipped if the others give `key` a quorum. `None` is any key."""

    key: str | None = None


@dataclass(slots=True)
class Poll:
    """Hear the seats of `tally`, until each has a ballot or is out of attempts, or `settled()` is true.

    A seat that already has a ballot in `tally`, or abstains there, is not asked. Two polls that ask the same seat must
    differ in `tally.round` or in `phase`.
    """

    tally: Tally
    phase: str = "vote"

    # What each seat is shown.
    peers: Callable[[str], tuple[Peer, ...]] = lambda seat: ()
    brief: Callable[[str], Mapping[str, Any]] = lambda seat: {}
    added_bytes: int = 0  # A bound on what `peers` and `brief` add to a prompt, for the budget.

    # How the seats are asked.
    fewest: int = 1  # No call starts unless the budget allows for this many ballots.
    order: Sequence[str] | None = None  # By default, the tally's.
    retry_first: bool = False  # Whether a retry goes ahead of the seats not yet asked.

    # What the script makes of the ballots so far. The answers may change only when the tally does.
    needs_more: Callable[[Collection[str]], bool] = lambda open_seats: True  # Ask another seat while these are open?
    settled: Callable[[], bool] = lambda: False  # May the poll end, whoever is unheard?
    enough: Callable[[], bool] | None = None  # May stragglers be given up? By default, once a quorum has answered.
    leaves_time: Callable[[], bool] = lambda: True  # Do later steps need a part of the deadline?
    is_optional: bool = False  # If true, a straggler that is due is given up even without enough ballots.

    # Seats that keep failing.
    failing: Failing | SkipIfWon = field(default=Failing.IN_TURN, kw_only=True)
    skipped: Sequence[str] = ()  # The machine sets this to those that it did without.
    held: Collection[str] = field(default=(), init=False)  # It keeps this to those that are waiting now.

    # Veto seats. They are asked first, never given up, and heard even once the poll is settled.
    awaited: Sequence[str] = ()
    awaited_for: tuple[str, ...] | None = field(default=None, kw_only=True)  # The keys that need consent. None is all.
    settles_vetoes: bool = field(default=False, kw_only=True)  # If true, `settled` allows for what they may yet say.

    earlier_rounds: int = field(default=0, kw_only=True)  # Those before a vote that is held afresh, and counts from 1.
    faults: list[Fault] = field(default_factory=list, init=False)  # The machine adds each call that fails.

    @property
    def round(self) -> int:
        """As its calls name it."""
        return self.earlier_rounds + self.tally.round

    def has_enough(self) -> bool:
        if self.enough is not None:
            return self.enough()
        return len(self.tally.ballots) >= self.tally.quorum

    def skips_failing_seats(self) -> bool:
        """Whether the failing seats can be done without, now that the others have had their turn."""
        if isinstance(self.failing, SkipIfWon):
            winner = self.tally.winner
            return winner is not None and self.failing.key in (None, winner)
        return self.failing is Failing.SKIP_IF_ENOUGH and self.has_enough()

    def winner_needs_no_consent(self) -> bool:
        """Whether a quorum holds a key over which the veto seats have no say."""
        winner = self.tally.winner
        return winner is not None and not Consent(tuple(self.awaited), self.awaited_for).covers(winner)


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
