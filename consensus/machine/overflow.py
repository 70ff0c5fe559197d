"""Hearing a second seat after an overflow. A chat's client answers one by dropping part of its conversation."""

from collections.abc import Sequence

from consensus.machine.steps import Job, Poll, Script, Steps, passed_through
from consensus.machine.tally import Tally
from consensus.machine.verdict import OVERFLOW_FAULTS, Limit


def with_second_word(script: Script) -> Script:
    """Any script, whose first poll does not fail on one seat's overflow while others are unheard."""
    is_first = True

    def take(step: Poll | Job) -> Steps[Limit | None]:
        nonlocal is_first
        if is_first and isinstance(step, Poll):
            is_first = False
            _await_second_word(step)
        return (yield step)

    return passed_through(script, take)


def _await_second_word(poll: Poll) -> None:
    tally, settled = poll.tally, poll.settled  # As the script had it.

    def is_unconfirmed() -> bool:
        return tally.unreachable and len(tally.ballots) < tally.quorum and len(_overflowed(poll)) == 1

    poll.settled = lambda: settled() and not is_unconfirmed()


def ask_others(poll: Poll, seats: Sequence[str]) -> Steps[None]:
    """If the only seat of `poll` overflowed, `seats` get its prompt until one does too. No ballot of theirs counts."""
    if not _overflowed(poll):
        return
    check = Poll(Tally(seats, len(seats), poll.tally.round), poll.phase, is_optional=True)
    check.settled = lambda: bool(_overflowed(check))
    yield check


def _overflowed(poll: Poll) -> set[str]:
    return {fault.seat for fault in poll.faults if fault.kind in OVERFLOW_FAULTS}
