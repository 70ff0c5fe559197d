"""Who may ask, and how much."""

import hmac
import ipaddress
import json
import re
from hashlib import sha256
from typing import Any

import anyio
import zstandard
from starlette.datastructures import Headers
from starlette.requests import Request

from consensus.answers.size import has_too_many_values

MAX_BODY_BYTES = 16 * 2**20
MAX_VALUES = 100_000
MAX_NESTING = 64
BODY_SECONDS = 60.0
SILENCE_SECONDS = 10.0  # For all of the header, and between two parts of the body.

_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d+)?")


class Refusal(Exception):
    """Ends a request. `error` is in OpenAI's form. Clients act on `message`, so no lone seat may word it."""

    def __init__(self, status: int, code: str, message: str, *, param: str | None = None, **more: Any) -> None:
        self.status = status
        kind = {422: code, 429: "rate_limit_error", 500: "server_error", 503: "server_error"}.get(
            status, "invalid_request_error"
        )
        self.error = {"message": message, "type": kind, "param": param, "code": code, **more}


def is_loopback(host: str) -> bool:
    """Names are not looked up, since what a name points at can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_caller(headers: Headers, token: str | None) -> None:
    # A browser adds Origin to every POST, and a page can neither remove it nor choose Host.
    if "origin" in headers:
        raise Refusal(403, "browser_request", "Web pages may not call this server. Call it from a program.")
    if token is None:
        host = _HOST.fullmatch(headers.get("host", ""))
        if not (host and is_loopback(host[1] or host[2] or "")):
            raise Refusal(403, "unknown_host", "Call this server as 127.0.0.1 or localhost, or give it a token.")
        return
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    offered = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    # Digests have one length, so not even the token's length shows in the time taken.
    wanted = sha256(token.encode()).digest()
    if not any(hmac.compare_digest(sha256(key.strip().encode()).digest(), wanted) for key in offered):
        raise Refusal(401, "invalid_api_key", "Give this server's token as the API key.")


class BodyRoom:
    """The memory that bodies on their way may take together. A slow client holds only what it has sent."""

    def __init__(self, bodies: int) -> None:
        self._free = bodies * MAX_BODY_BYTES

    async def read(self, request: Request) -> dict[str, Any]:
        # No form can send this type, and a script must first ask for leave, which is never given.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(415, "unsupported_media_type", "Send the header Content-Type: application/json.")
        _check_size(int(request.headers.get("content-length", 0)))
        content, give_up = bytearray(), anyio.current_time() + BODY_SECONDS
        try:
            with anyio.move_on_after(min(SILENCE_SECONDS, BODY_SECONDS)) as waiting:
                async for chunk in request.stream():
                    content += chunk
                    self._free -= len(chunk)
                    _check_size(len(content))
                    if self._free < 0:
                        raise Refusal(429, "too_many_decisions", "Too many large bodies are arriving. Try again.")
                    waiting.deadline = min(anyio.current_time() + SILENCE_SECONDS, give_up)
                is_packed = request.headers.get("content-encoding", "").lower() == "zstd"
                return parsed(_unpacked(content) if is_packed else content)
        finally:
            self._free += len(content)
        limits = f"within {BODY_SECONDS:g} s, with no pause of {SILENCE_SECONDS:g} s"
        raise Refusal(408, "slow_body", f"The body did not arrive {limits}. Send it again.")


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(
            413, "body_too_large", f"The body is over {MAX_BODY_BYTES >> 20} MiB. Shorten it, or link images."
        )


def _unpacked(content: bytearray) -> bytearray:
    """Codex compresses its requests when its user is signed in to ChatGPT."""
    unpacker = zstandard.ZstdDecompressor(max_window_size=MAX_BODY_BYTES)
    try:
        unpacked = unpacker.stream_reader(content, read_across_frames=True).read(MAX_BODY_BYTES + 1)
    except zstandard.ZstdError as error:
        raise Refusal(400, "invalid_json", f"The body cannot be unpacked: {error}. Send it uncompressed.") from None
    _check_size(len(unpacked))
    return bytearray(unpacked)


def parsed(content: bytearray) -> dict[str, Any]:
    if has_too_many_values(content, MAX_VALUES):
        raise Refusal(413, "body_too_large", f"The body holds over {MAX_VALUES:,} values. Shorten it.")
    too_deep = Refusal(400, "body_too_deep", f"The body is nested more than {MAX_NESTING} deep. Flatten it.")
    try:
        body = json.loads(content.decode("utf-8-sig"), parse_constant=int)  # Which refuses NaN and Infinity.
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", f"The body must be JSON in UTF-8: {error}.") from None
    if not isinstance(body, dict):
        raise Refusal(400, "invalid_json", 'The body must be one JSON object, like {"messages": [...]}.')
    level: list[Any] = [body]
    for _ in range(MAX_NESTING):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if isinstance(item, dict | list)]):
            return body
    raise too_deep
