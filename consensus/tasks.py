"""Running work that may never stop, without waiting for it.

A task group would wait for a child that shields itself from cancellation, which breaks L1. anyio's worker threads
are few, and keep the process alive. So calls run as detached tasks and daemon threads.
"""

import asyncio
import contextvars
import functools
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import anyio

from consensus.errors import check_arguments
from consensus.forks import IMPORT_SECONDS, at_fork, delaying_forks, letting_forks_pass
from consensus.threads import Allowance, computing

T = TypeVar("T")

WIND_DOWN_SECONDS = 2.0

_LOOP_THREAD = "consensus-loop"
_detached: set[asyncio.Task[None]] = set()  # The loop itself holds tasks only weakly.


@functools.cache
def load_anyio() -> None:
    """anyio imports most of itself when it is first used. Call this before that, so that no fork falls within it."""
    with delaying_forks(IMPORT_SECONDS):
        anyio.current_time()


def asyncio_loop() -> asyncio.AbstractEventLoop | None:
    """The loop that runs this task. None under trio."""
    try:
        task = asyncio.current_task()
    except RuntimeError:
        return None
    return task.get_loop() if task else None


def _abandon(task: asyncio.Task[None]) -> None:
    if task.cancel():
        _detached.add(task)
        task.add_done_callback(_detached.discard)


def detach(work: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> Callable[[], object]:
    """Start `work` and return its canceller, which the caller must keep. `work` must catch its own errors."""
    if loop := asyncio_loop():
        return detach_on(loop, work(*arguments))
    import trio

    scope = trio.CancelScope()

    async def scoped() -> None:
        with scope:
            await work(*arguments)

    trio.lowlevel.spawn_system_task(scoped, context=contextvars.copy_context())
    return scope.cancel


def detach_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, None]) -> Callable[[], object]:
    """`detach`, for a caller that knows its loop."""
    return functools.partial(_abandon, loop.create_task(work))


def loop_clock() -> Callable[[], float]:
    """`anyio.current_time`, without looking for the loop on every call."""
    loop = asyncio_loop()
    return loop.time if loop else anyio.current_time


def loop_caller() -> Callable[..., None]:
    """A function by which any thread can have this loop call something. It does nothing once the loop is gone."""
    soon: Callable[..., object]
    if loop := asyncio_loop():
        soon = loop.call_soon_threadsafe
    else:
        import trio

        soon = trio.lowlevel.current_trio_token().run_sync_soon
    home = threading.get_ident()

    def call(function: Callable[..., object], *arguments: Any) -> None:
        if threading.get_ident() == home:
            function(*arguments)
        else:
            with suppress(RuntimeError):
                soon(function, *arguments)

    return call


def _forget_async_library() -> None:
    """A copied context may name the caller's async library, and anyio would believe it on another thread."""
    if sniffio := sys.modules.get("sniffio"):
        sniffio.current_async_library_cvar.set(None)


class _Letter(NamedTuple):
    pending: Awaitable[Any]
    answer: Future[Any]


class _Mailbox:
    """Between a thread and the task that waits for it. The task awaits what the thread cannot, and so can cancel it."""

    def __init__(self) -> None:
        self.call_on_loop = loop_caller()
        self._woken = anyio.Event()
        self._letters: list[_Letter] = []
        self._is_closed = False

    def wake(self) -> None:
        self.call_on_loop(lambda: self._woken.set())  # Whichever event it is by then.

    def have_awaited(self, pending: Awaitable[T]) -> T:
        """On the thread: block until the task has awaited `pending`."""
        answer: Future[T] = Future()
        self._letters.append(_Letter(pending, answer))
        if self._is_closed:
            answer.cancel()
        self.wake()
        return answer.result()

    async def serve_until(self, is_done: Callable[[], bool]) -> None:
        try:
            while not is_done():
                if self._letters:
                    await self._answer_first()
                else:
                    await self._woken.wait()
                    self._woken = anyio.Event()
        finally:
            self._is_closed = True
            for letter in self._letters:
                letter.answer.cancel()

    async def _answer_first(self) -> None:
        letter = self._letters[0]
        try:
            letter.answer.set_result(await letter.pending)
        except Exception as error:
            letter.answer.set_exception(error)
        del self._letters[0]  # Only now, so that a cancellation still finds it.


_here = threading.local()  # On a thread of `in_thread`, its `mailbox`.


async def in_thread(function: Callable[..., T], *arguments: Any, allowance: Allowance | None = None) -> T:
    """Run `function` on a daemon thread of its own, which is abandoned on cancellation."""
    mailbox = _Mailbox()
    results: list[T] = []
    errors: list[BaseException] = []

    def has_ended() -> bool:
        return bool(results or errors)

    def work() -> None:
        _forget_async_library()
        _here.mailbox = mailbox
        try:
            results.append(function(*arguments))
        except BaseException as error:
            errors.append(error)
        if allowance is not None:
            allowance.forget(mailbox)
        mailbox.wake()

    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True, name="consensus-call")
    try:
        if allowance is not None:
            await allowance.wait_for_room(mailbox, mailbox.call_on_loop)
        thread.start()
        await mailbox.serve_until(has_ended)
    except BaseException:
        if allowance is not None:
            allowance.abandon(mailbox)
            if has_ended() or not thread.is_alive():  # It ended meanwhile, or never began.
                allowance.forget(mailbox)
        raise
    if errors:
        raise errors.pop()
    return results[0]


async def compute(function: Callable[..., T], *arguments: Any, allowance: Allowance | None = None) -> T:
    """`in_thread`, for work that keeps the processor busy."""
    return await in_thread(computing()(function), *arguments, allowance=allowance)


def blocking(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For an app's function that a reader calls. If it is async, it runs on the loop that waits for the reader."""
    check_arguments(function, "agree_on or a treatment", "value")

    async def awaited(pending: Awaitable[T]) -> T:
        return await pending

    @letting_forks_pass()
    def call(value: Any) -> Any:
        result = function(value)
        if not inspect.isawaitable(result):
            return result
        mailbox: _Mailbox | None = getattr(_here, "mailbox", None)
        if mailbox is None:
            return run_sync(awaited(result))
        return mailbox.have_awaited(result)

    return call


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


async def invoke(function: Callable[..., Any], *arguments: Any, allowance: Allowance | None = None) -> Any:
    """Call an agent or a job, whether it is async, blocking, or a plain function that returns an awaitable."""
    if is_async(function):
        result = function(*arguments)
    else:
        result = await in_thread(function, *arguments, allowance=allowance)
    if inspect.isawaitable(result):
        return await result
    return result


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def serve() -> None:
        loop.run_forever()
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()

    threading.Thread(target=serve, daemon=True, name=_LOOP_THREAD).start()
    return loop


# One loop serves all blocking callers, so that they share connections and rate limits.
_shared_loop = functools.cache(_new_loop)
at_fork(in_child=_shared_loop.cache_clear)


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on a daemon thread's loop and wait for it. Ctrl-C cancels it, and waits briefly for it to end."""
    is_nested = threading.current_thread().name == _LOOP_THREAD  # That loop cannot run while it waits here.
    loop = _new_loop() if is_nested else _shared_loop()
    context = contextvars.copy_context()
    context.run(_forget_async_library)
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = context.run(asyncio.run_coroutine_threadsafe, watched(), loop)
    try:
        return future.result()
    finally:
        if future.cancel():
            # It stores the replies that it has, and lets go of files that the caller is about to close.
            ended.wait(WIND_DOWN_SECONDS)
        if is_nested:
            loop.call_soon_threadsafe(loop.stop)
