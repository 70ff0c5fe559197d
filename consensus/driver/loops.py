"""What a decision needs of its event loop: the time, detached tasks, and a wait that a reply can cut short."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from typing import Any

import anyio

from consensus.tasks import asyncio_loop, detach, detach_on

Work = Callable[[Any], Coroutine[Any, Any, None]]


class AnyLoop:
    """On anyio, and so also on trio."""

    def __init__(self) -> None:
        self.now = anyio.current_time
        self._woken = anyio.Event()

    def start(self, work: Work, argument: object) -> Callable[[], object]:
        """Returns the task's canceller."""
        return detach(work, argument)

    async def wait(self, until: float) -> None:
        """Until that time, or until `wake` is called. It may return sooner."""
        self._woken = anyio.Event()
        with anyio.CancelScope(deadline=until):
            await self._woken.wait()

    def wake(self) -> None:
        self._woken.set()


class AsyncioLoop:
    """The same on asyncio alone, since anyio's event and scope would take a tenth of a decision's CPU."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.now = loop.time
        self._loop = loop
        self._woken: asyncio.Future[None] | None = None
        self._has_new_tasks = False

    def start(self, work: Work, argument: object) -> Callable[[], object]:
        self._has_new_tasks = True
        return detach_on(self._loop, work(argument))

    async def wait(self, until: float) -> None:
        if self._has_new_tasks:  # They begin in the loop's next turn, and say so, which needs no timer.
            self._has_new_tasks = False
            await asyncio.sleep(0)
            return
        self._woken = self._loop.create_future()
        timer = self._loop.call_at(until, self.wake) if until < math.inf else None
        try:
            await self._woken
        finally:
            if timer is not None:
                timer.cancel()

    def wake(self) -> None:
        if self._woken is not None and not self._woken.done():
            self._woken.set_result(None)


def running_loop() -> AnyLoop | AsyncioLoop:
    loop = asyncio_loop()
    return AnyLoop() if loop is None else AsyncioLoop(loop)
