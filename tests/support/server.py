"""A loopback stand-in for a chat-completions server."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_used_ports = set()


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, *, finish_reason="stop", usage=(10, 5), **message):
    body = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": content, **message},
                "finish_reason": finish_reason,
            }
        ],
    }
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Response(body)


def error(status, message, *, headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def limited(per_second, respond, *, burst=None, pause=1):
    """`respond` behind a token bucket, which answers 429 with `Retry-After: pause`."""
    lock, size = threading.Lock(), burst or per_second
    tokens, then = size, time.monotonic()

    def gate(body):
        nonlocal tokens, then
        with lock:
            tokens, then = min(size, tokens + (time.monotonic() - then) * per_second), time.monotonic()
            if tokens < 1:
                return error(429, "slow down", headers={"retry-after": pause})
            tokens -= 1
        return respond(body)

    return gate


def closed_port_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


class ModelServer(ThreadingHTTPServer):
    """`with ModelServer(respond) as server`: `respond(body)` gives reply text or a `Response`, on its own thread."""

    request_queue_size = 256
    block_on_close = False

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        # The library remembers a URL's pauses for the life of the process, so no test may get another's port.
        while self.server_port in _used_ports:
            self.server_close()
            super().__init__(("127.0.0.1", 0), _Handler)
        _used_ports.add(self.server_port)
        self.respond, self.bodies, self.headers, self.paths = respond, [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # A cancelled call hangs up, at any point.
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.paths.append(self.path)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        response = self.server.respond(body)
        response = completion(response) if isinstance(response, str) else response
        content = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
