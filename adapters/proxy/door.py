"""What every request passes: the token, the limits on its body, and the room for open decisions."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from consensus.adapters.proxy.client_line import ClientLine
from consensus.adapters.proxy.failures import GONE, refuse
from consensus.adapters.proxy.guards import BodyRoom, Refusal, check_caller
from consensus.adapters.proxy.translation import Json


class Door:
    def __init__(self, token: str | None, max_decisions: int) -> None:
        self._token = token
        self._max_decisions = max_decisions
        self._bodies = BodyRoom(max_decisions)
        self.open_decisions = 0

    def check(self, request: Request) -> None:
        check_caller(request.headers, self._token)

    async def admit(self, request: Request) -> Json:
        """The request's body."""
        self.check(request)
        self._check_room()
        try:
            return await self._bodies.read(request)
        except ClientDisconnect:
            raise Refusal(GONE, "client_gone", "The client hung up.") from None

    @contextmanager
    def taking_room(self) -> Iterator[None]:
        self._check_room()
        self.open_decisions += 1
        try:
            yield
        finally:
            self.open_decisions -= 1

    def deciding(self, request: Request, work: Callable[[], Awaitable[Response]]) -> ASGIApp:
        """A reply that is not streamed. Its `work` takes room, and is cancelled if the client hangs up."""

        async def answer_or_refuse() -> Response:
            try:
                return await work()
            except Refusal as refusal:
                return await refuse(request, refusal)

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            line = ClientLine(scope, receive, send)
            with self.taking_room():
                response = await line.while_connected(answer_or_refuse)
            await line.finish(response or Response(status_code=GONE))

        return respond

    def _check_room(self) -> None:
        if self.open_decisions >= self._max_decisions:
            message = f"{self.open_decisions} decisions are open. Try again in a moment."
            raise Refusal(429, "too_many_decisions", message)
