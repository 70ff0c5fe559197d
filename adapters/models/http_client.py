"""The HTTP client of a seat. A request reaches the server that it is meant for, and no log gets its query."""

import ipaddress
import logging
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from consensus.adapters.models.refusals import ErrorResponse

is_seat_calling: ContextVar[bool] = ContextVar("consensus.is_seat_calling", default=False)


def is_this_machine(url: str) -> bool:
    """Names are not looked up. `0.0.0.0` counts, since servers print it as their address."""
    host = (urlsplit(url).hostname or "").removesuffix(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # Such as 127.1.
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def httpx_module() -> Any:
    """This is httpx up to version 2 of the `openai` SDK, and httpx2 from 3."""
    from openai import DefaultAsyncHttpxClient

    return sys.modules[DefaultAsyncHttpxClient.__mro__[1].__module__.partition(".")[0]]


def http_client(kind: Callable[..., Any], base_url: str, *on_response: Callable[[Any], Awaitable[None]]) -> Any:
    """`kind` is one of the `openai` SDK's clients."""
    httpx = httpx_module()
    logging.getLogger(httpx.__name__).addFilter(_without_query)
    hooks = {"response": [_refuse_other_servers, *on_response]}
    if is_this_machine(base_url):
        # The environment's proxies are ignored, but its certificates still hold.
        return kind(event_hooks=hooks, trust_env=False, verify=httpx.create_ssl_context())
    return kind(event_hooks=hooks)


async def _refuse_other_servers(response: Any) -> None:
    """A redirect would take the question along, and every header but `Authorization`."""
    if not response.has_redirect_location:
        return
    asked = response.request.url
    target = asked.join(response.headers["location"])
    if (target.host, target.port) != (asked.host, asked.port) or target.scheme not in (asked.scheme, "https"):
        raise ErrorResponse(response.status_code, {}, f"it redirects to {target.scheme}://{target.netloc.decode()}")


def _without_query(record: logging.LogRecord) -> bool:
    """httpx logs each request's URL at INFO, and `extra_query` may hold a key. The app's own lines are left alone."""
    if is_seat_calling.get() and isinstance(record.args, tuple):
        url = httpx_module().URL
        record.args = tuple(part.copy_with(query=None) if isinstance(part, url) else part for part in record.args)
    return True
