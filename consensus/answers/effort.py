"""Bounds on the work of reading one reply. A step is about a microsecond.

A short reply is read on the event loop, since a thread would cost more than the reading, so it gets fewer.
"""

from contextvars import ContextVar

from consensus.answers.canonical import Unreadable

BRIEF_STEPS = 2_000
BASE_STEPS = 100_000
STEPS_PER_BYTE = 3
SECONDS_APART = 5.0

_steps_left: ContextVar[int | None] = ContextVar("consensus.steps_left", default=None)


class _TakesLonger(BaseException):
    """No `Exception`, so that no reader takes it for a fault of the reply."""


class if_brief:
    """Leaves the block early once it has spent its steps. It must be safe to do the work again."""

    def __enter__(self) -> None:
        self._token = _steps_left.set(BRIEF_STEPS)

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> bool:
        _steps_left.reset(self._token)
        return kind is _TakesLonger


def spend(steps: int) -> None:
    left = _steps_left.get()
    if left is None:
        return
    if steps > left:
        raise _TakesLonger
    _steps_left.set(left - steps)


class TooCostly(Unreadable):
    def __init__(self) -> None:
        super().__init__("checking the answer takes too many steps; the answer or the schema must be simpler")


class Steps:
    """What is left for checking `data`. A value that is `one_of` several in a reply gets its share."""

    def __init__(self, data: object = None, *, one_of: int = 1) -> None:
        self._left = BASE_STEPS // one_of
        self._unmeasured = [data]
        self.seconds_apart = SECONDS_APART / one_of  # For checks in another process, whose steps cannot be counted.

    def spend(self, steps: int) -> None:
        spend(steps)
        self._left -= steps
        if self._left < 0 and self._unmeasured:  # Few answers need this allowance.
            self._left += STEPS_PER_BYTE * len(repr(self._unmeasured.pop()))
        if self._left < 0:
            raise TooCostly
