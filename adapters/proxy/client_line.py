"""The connection to one client while its turn is decided."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from consensus.adapters.proxy.translation import Stream

# A turn that ends sooner gets its true HTTP status. Clients and load balancers give up after a minute or more.
PING_SECONDS = 10.0

_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-store",
    "x-accel-buffering": "no",  # Or nginx would hold the pings back.
}


class ClientLine:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self.stream: Stream | None = None  # Set this to have the client pinged.
        self.has_begun = False  # If so, the status was 200, and only the stream can tell of an error.

    async def while_connected(self, work: Callable[[], Awaitable[Response]]) -> Response | None:
        """`None` if the client hung up, which cancels the work."""
        response = None
        async with anyio.create_task_group() as group:
            group.start_soon(self._cancel_on_hang_up, group.cancel_scope)
            group.start_soon(self._ping)
            response = await work()
            self.stream = None  # A ping that is due by now would escape the cancellation.
            group.cancel_scope.cancel()
        return response

    async def finish(self, response: Response) -> None:
        """After a ping, `response` must hold the rest of the stream."""
        if self.has_begun:
            await self._write({"type": "http.response.body", "body": response.body})
        else:
            await response(self._scope, self._receive, self._send)

    async def _cancel_on_hang_up(self, scope: anyio.CancelScope) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    async def _ping(self) -> None:
        while True:
            await anyio.sleep(PING_SECONDS)
            if self.stream is None:
                continue
            events = self.stream.ping()
            is_first, self.has_begun = not self.has_begun, True
            with anyio.CancelScope(shield=True):  # The rest of the stream counts on all of this being sent.
                if is_first:
                    headers = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]
                    await self._write({"type": "http.response.start", "status": 200, "headers": headers})
                await self._write({"type": "http.response.body", "body": events, "more_body": True})

    async def _write(self, message: Message) -> None:
        with suppress(OSError):  # How some servers say that the client has gone.
            await self._send(message)


def streamed(events: bytes) -> Response:
    return Response(events, headers=_HEADERS)
