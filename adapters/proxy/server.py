"""The socket and the process."""

import asyncio
import os
import socket
from typing import Any

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.h11_impl import H11Protocol

from consensus.adapters.proxy import guards
from consensus.adapters.proxy.guards import is_loopback

# Longer than clients keep an idle connection, so that the server never closes one as a request is on its way.
_KEEP_ALIVE_SECONDS = 120
GRACE_SECONDS = 1.0  # For the reply of a decision that ends at its deadline.


def check_address(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise ValueError(
            f"Whoever can reach {host or 'every address'} could spend the seats' keys. "
            "Put a secret in CONSENSUS_TOKEN, which clients then give as their API key, or leave out --host."
        )


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(("127.0.0.1" if host.lower() == "localhost" else host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ValueError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms behind its headers.
    return listener


class _TimedHeaders(H11Protocol):
    """uvicorn waits for ever for the rest of a header, and for the rest of a body that was refused."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def _unsupported_upgrade_warning(self) -> None:
        """Codex asks for a WebSocket in every session, and the library that uvicorn recommends would not help."""

    def _watch(self) -> None:
        if self.cycle is not None and not self.cycle.response_complete:
            self._stop_timer()
        elif self._timer is None:
            self._timer = self.loop.call_later(guards.SILENCE_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None


class _BoundedServer(uvicorn.Server):
    """uvicorn's own limit on stopping logs a traceback for each open request, and leaves its connection open."""

    def __init__(self, config: uvicorn.Config, seconds_to_stop: float) -> None:
        super().__init__(config)
        self._seconds_to_stop = seconds_to_stop

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        timer = asyncio.get_running_loop().call_later(self._seconds_to_stop, self._hang_up)
        await super().shutdown(sockets)
        timer.cancel()

    def _hang_up(self) -> None:
        """Closing would wait for the client to read. A request ends as it does when its client leaves."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def server_for(app: Starlette) -> uvicorn.Server:
    """On SIGTERM it stops listening and waits for open requests, for as long as a decision may take."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        http=_TimedHeaders,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    return _BoundedServer(config, app.state.deadline + GRACE_SECONDS)
