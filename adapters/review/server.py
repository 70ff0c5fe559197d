"""The review page's server. It listens on loopback, and answers only its own page."""

import errno
import hmac
import json
import secrets
import sys
import tempfile
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from socketserver import TCPServer
from typing import Any, cast
from urllib.parse import parse_qsl

from pydantic import ValidationError

from consensus.adapters.results.export import export
from consensus.adapters.review.originals import Originals
from consensus.adapters.review.pages import render, scripts
from consensus.adapters.review.pictures import RecordPictures
from consensus.adapters.review.requests import PageRequest
from consensus.adapters.review.sitting import Sitting
from consensus.errors import Forgotten, JournalError
from consensus.output import explaining_a_full_disk

MAX_BODY_BYTES = 5_000_000

_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, sitting: Sitting, originals: Originals, port: int = 0) -> None:
        self.sitting = sitting
        self._originals = originals
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise ValueError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
        self.host = f"127.0.0.1:{self.server_address[1]}".removesuffix(":80")
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://{self.host}/?token={self.token}"
        nonce = secrets.token_urlsafe(24)
        self.policy = _POLICY.format(nonce=nonce)
        self.scripts = scripts()
        addresses = {name: f"/scripts/{name}?token={self.token}" for name in self.scripts}
        has_workbooks = find_spec("openpyxl") is not None
        self.page = render("page", nonce=nonce, scripts=addresses, sitting=sitting, has_workbooks=has_workbooks)
        pictures = RecordPictures(sitting.journal, originals)
        handlers = (
            sitting.list,
            sitting.open,
            sitting.next,
            sitting.change,
            sitting.undo,
            sitting.watch,
            sitting.leave,
        )
        self.routes: dict[str, Callable[[PageRequest], dict[str, Any]]] = {
            f"/{handler.__name__}": handler for handler in (*handlers, pictures.picture, pictures.boxes)
        }

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # Its parent would also look up the machine's name, which can take seconds.

    def service_actions(self) -> None:
        self.sitting.drop_the_absent()

    def server_close(self) -> None:
        super().server_close()
        self.sitting.drop_the_absent(everyone=True)
        self._originals.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A page that is reloaded hangs up, and Ctrl-C closes a connection under the thread that has just taken it.
        error = sys.exception()
        if not (isinstance(error, ConnectionError) or getattr(error, "errno", None) == errno.EBADF):
            super().handle_error(request, client_address)

    def results(self, suffix: str) -> bytes:
        if self.sitting.is_sample:
            raise ValueError("The results would show the sample's ballots. Run the review without --sample.")
        with tempfile.TemporaryDirectory() as folder, explaining_a_full_disk(Path(folder)):
            path = Path(folder, f"results{suffix}")
            export(self.sitting.journal, path)
            return path.read_bytes()


class _Handler(BaseHTTPRequestHandler):
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        server = cast(ReviewServer, self.server)
        path, _, query = self.path.partition("?")
        if not self._is_from_our_page(server, dict(parse_qsl(query)).get("token", "")):
            return self._send(403, "text/plain", b"Open the address that `consensus review` printed, token and all.")
        try:
            self._send(*self._routed(server, path))
        except Forgotten:
            self._send(410, "text/plain", b"That record has been erased.")
        except (ValueError, JournalError, ImportError) as error:
            self._send(400 if isinstance(error, ValueError) else 503, "text/plain", str(error).encode(errors="replace"))

    do_POST = do_GET

    def _is_from_our_page(self, server: ReviewServer, token: str) -> bool:
        origin = f"http://{server.host}"
        is_own = self.headers.get_all("Host") == [server.host] and self.headers.get("Origin", origin) == origin
        return is_own and hmac.compare_digest(token.encode(), server.token.encode())

    def _routed(self, server: ReviewServer, path: str) -> tuple[int, str, bytes]:
        match self.command, path:
            case "GET", "/":
                return 200, "text/html; charset=utf-8", server.page.encode(errors="replace")
            case "GET", "/results.csv" | "/results.xlsx":
                return 200, "application/octet-stream", server.results(Path(path).suffix)
            case "GET", _ if script := server.scripts.get(path.removeprefix("/scripts/")):
                return 200, "text/javascript; charset=utf-8", script
            case "POST", _ if path in server.routes:
                return 200, "application/json", json.dumps(server.routes[path](self._request())).encode()
        return 404, "text/plain", b"There is nothing here."

    def _request(self) -> PageRequest:
        if not 0 <= (size := int(self.headers.get("Content-Length", 0))) <= MAX_BODY_BYTES:
            raise ValueError(f"An answer may take at most {MAX_BODY_BYTES:,} bytes. Shorten it.")
        try:
            return PageRequest.model_validate_json(self.rfile.read(size))
        except ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(
                f"The request cannot be used: {'.'.join(map(str, problem['loc']))} {problem['msg']}."
            ) from None

    def _send(self, status: int, media_type: str, content: bytes) -> None:
        self.send_response(status)
        for name, value in {
            "Content-Type": media_type,
            "Content-Length": str(len(content)),
            "Content-Security-Policy": cast(ReviewServer, self.server).policy,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line holds the token."""
