"""What a real client runs against: scratch folders, scripted seats, `consensus serve`, and a relay that records."""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.strict_seats import LIAR, SEATS, strict_seats

CONSENSUS = Path(sys.executable).with_name("consensus")
LONGEST_KEPT = 200  # Characters. Longer text in a request is taken for its maker's prose.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Exchange:
    method: str
    path: str
    headers: dict
    sent: bytes
    status: int = 0
    answer: bytes = b""

    @property
    def body(self):
        return json.loads(self.sent) if self.sent else None


@dataclass
class Stage:
    root: Path
    url: str  # Without /v1.
    exchanges: list  # Between the client and the proxy.
    seats: object  # Its `bodies` are what the seats were asked.

    @property
    def home(self):
        return self.root / "home"

    @property
    def work(self):
        return self.root / "work"

    @property
    def bare(self):
        """All that a client's environment has, unless a scenario adds to it."""
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        return {"HOME": str(self.home), "PATH": f"{node}:/usr/bin:/bin"}

    def run(self, command, env, timeout=180):
        """Runs the client in `work`, with nothing of this process's environment."""
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(list(map(str, command)), env=self.bare | env, cwd=self.work, timeout=timeout, **quiet)

    def scrubbed(self, data, key=None):
        """JSON data with all of its structure, but with no prose of the client's maker and nothing of this machine."""
        if isinstance(data, dict):
            return {name: self.scrubbed(value, name) for name, value in data.items()}
        if isinstance(data, list):
            return [self.scrubbed(item, key) for item in data]
        if not isinstance(data, str):
            return data
        if data and (key == "description" or len(data) > LONGEST_KEPT):
            return "(prose)"
        text = data.replace(str(self.root), "/scratch").replace(socket.gethostname(), "host")
        return _UUID.sub("00000000-0000-0000-0000-000000000000", text)


@contextmanager
def staged(honest, lying, *flags):
    """`honest(body)` and `lying(body)` answer as for a `ModelServer`. `flags` go to `consensus serve`."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (root / "home").mkdir()
        (root / "work").mkdir()
        seats = stack.enter_context(strict_seats(lambda body: (lying if body["model"] == LIAR else honest)(body)))
        models = [word for seat in SEATS for word in ("--model", seat)]
        port = stack.enter_context(serving(root, ["--base-url", seats.url, *models, *flags]))
        relay = stack.enter_context(Relay(port))
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(relay.shutdown)
        yield Stage(root, f"http://127.0.0.1:{relay.server_port}", relay.exchanges, seats)


@contextmanager
def serving(folder, flags, env=None):
    """Gives the port of `consensus serve`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [CONSENSUS, "serve", "--port", str(port), *flags]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            while not _is_listening(port):
                assert server.poll() is None, "consensus serve did not start"
                time.sleep(0.1)
            yield port
        finally:
            server.kill()  # Its workers stop once they are orphaned.


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Relay(ThreadingHTTPServer):
    block_on_close = False

    def __init__(self, proxy_port, port=0, handler=None):
        super().__init__(("127.0.0.1", port), handler or Relayed)
        self.proxy_port, self.exchanges = proxy_port, []


class Relayed(BaseHTTPRequestHandler):
    """Passes a request on as it is, and the answer back as it comes."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        exchange = Exchange(self.command, self.path, {name.lower(): it for name, it in self.headers.items()}, sent)
        self.server.exchanges.append(exchange)
        self.pass_on(exchange)

    def pass_on(self, exchange):
        with closing(HTTPConnection("127.0.0.1", self.server.proxy_port)) as proxy, suppress(ConnectionError):
            proxy.request(self.command, self.path, exchange.sent or None, exchange.headers)
            answer = proxy.getresponse()
            exchange.status = answer.status
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("connection", "close")
            self.end_headers()
            while chunk := answer.read1():
                exchange.answer += chunk
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = relay

    def log_message(self, *_):
        pass
