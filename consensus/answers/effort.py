"""A short reply is read on the event loop, since a thread would cost more than the reading. This bounds that work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

BRIEF_STEPS = 2_000

_steps_left: ContextVar[int | None] = ContextVar("consensus.steps_left", default=None)


class _TakesLonger(BaseException):
    """No `Exception`, so that no reader takes it for a fault of the reply."""


@contextmanager
def if_brief() -> Iterator[None]:
    """Leaves the block early once it has spent its steps. It must be safe to do the work again."""
    token = _steps_left.set(BRIEF_STEPS)
    try:
        yield
    except _TakesLonger:
        pass
    finally:
        _steps_left.reset(token)


def spend(steps: int) -> None:
    if (left := _steps_left.get()) is not None:
        if steps > left:
            raise _TakesLonger
        _steps_left.set(left - steps)
