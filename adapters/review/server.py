"""The review page's server. It listens on loopback, and answers only its own page."""

import errno
import hmac
import json
import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from socketserver import TCPServer
from typing import Any, cast
from urllib.parse import parse_qsl

from consensus.adapters.review.originals import Originals
from consensus.adapters.review.session import Sitting
from consensus.errors import JournalError
from consensus.report.page import only_script

MAX_BODY_BYTES = 5_000_000


def _page() -> tuple[bytes, str]:
    """The page in one piece, and the policy under which only its own script runs."""
    own, shared = files("consensus.adapters.review"), files("consensus.report")
    script = own.joinpath("page.js").read_text("utf-8")
    style = "".join(folder.joinpath("page.css").read_text("utf-8") for folder in (shared, own))
    html = own.joinpath("page.html").read_text("utf-8").replace("{style}", style).replace("{script}", script)
    return html.encode(), (
        f"default-src 'none'; {only_script(script)}; "
        "style-src 'unsafe-inline'; connect-src 'self'; img-src blob: data:; frame-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


class ReviewServer(ThreadingHTTPServer):
    def __init__(self, sitting: Sitting, originals: Originals, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise ValueError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
        self.sitting, self.originals, self.lock = sitting, originals, threading.Lock()
        self.host, self.token = f"127.0.0.1:{self.server_address[1]}".removesuffix(":80"), secrets.token_urlsafe(24)
        self.url = f"http://{self.host}/?token={self.token}"
        self.page, self.policy = _page()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # Its parent would also look up the machine's name, which can take seconds.

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A page that is reloaded hangs up, and Ctrl-C closes a connection under the thread that has just taken it.
        error = sys.exception()
        if not (isinstance(error, ConnectionError) or getattr(error, "errno", None) == errno.EBADF):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_GET(self) -> None:
        server, (path, _, query) = cast(ReviewServer, self.server), self.path.partition("?")
        given, origin = dict(parse_qsl(query)), f"http://{server.host}"
        is_own = self.headers.get_all("Host") == [server.host] and self.headers.get("Origin", origin) == origin
        if not (is_own and hmac.compare_digest(given.get("token", "").encode(), server.token.encode())):
            return self._send(403, "text/plain", b"Open the address that `consensus review` printed, token and all.")
        try:
            match self.command, path:
                case "GET", "/":
                    self._send(200, "text/html; charset=utf-8", server.page)
                case "GET", "/original" if found := server.originals.find(given.get("sha256", "")):
                    self._send(200, *found)
                case ("GET", "/state") | ("POST", "/answer" | "/skip" | "/undo"):
                    self._send(200, "application/json", json.dumps(self._act(server, path)).encode())
                case _:
                    self._send(404, "text/plain", b"There is nothing here.")
        except (ValueError, JournalError) as error:
            self._send(400 if isinstance(error, ValueError) else 503, "text/plain", str(error).encode(errors="replace"))

    do_POST = do_GET

    def _act(self, server: ReviewServer, path: str) -> dict[str, Any]:
        body, sitting, problem = self._body() if path in ("/answer", "/skip") else {}, server.sitting, None
        with server.lock:
            try:
                if path == "/answer":
                    sitting.answer(body.get("step"), body["answer"])
                elif path == "/skip":
                    sitting.skip(body.get("step"))
                elif path == "/undo":
                    sitting.undo()
            except ValueError as error:
                problem = f"Not stored: {error}"
            return sitting.state() | {"problem": problem}

    def _body(self) -> dict[str, Any]:
        if not 0 <= (size := int(self.headers.get("Content-Length", 0))) <= MAX_BODY_BYTES:
            raise ValueError(f"An answer may take at most {MAX_BODY_BYTES:,} bytes. Shorten it.")
        try:
            body = json.loads(self.rfile.read(size))
        except RecursionError:
            body = None
        if not isinstance(body, dict) or type(body.setdefault("answer", "")) not in (int, str):
            raise ValueError("The body must be a JSON object whose answer is a number or text.")
        return body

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
