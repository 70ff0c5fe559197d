"""No client can keep the proxy from stopping."""

import json
import socket
import threading
from contextlib import ExitStack

from consensus.adapters.proxy import create_app, guards
from consensus.adapters.proxy import server as proxy_server
from consensus.protocols.tools import Chat
from support.seats import council

HEAD = (
    "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"
    "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n"
)


def test_clients_that_stall_are_dropped_at_the_deadline(monkeypatch, caplog):
    monkeypatch.setattr(guards, "SILENCE_SECONDS", 600)
    monkeypatch.setattr(proxy_server, "GRACE_SECONDS", -59.9)  # As if the deadline were nearly over.
    server = proxy_server.server_for(create_app(Chat(council("deny", deadline=60))))
    # The reply repeats the model's name, which makes it larger than the sockets' buffers.
    body = json.dumps({"model": "m" * 300_000, "stream": True, "messages": [{"role": "user", "content": "?"}]})
    with proxy_server.listen("127.0.0.1", 0) as listener, ExitStack() as stack:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        sender, reader = (stack.enter_context(socket.create_connection(listener.getsockname(), 60)) for _ in range(2))
        sender.sendall((HEAD.format(99) + "{").encode())
        reader.sendall((HEAD.format(len(body)) + body).encode())
        assert reader.recv(12) == b"HTTP/1.1 200"
        server.should_exit = True
        thread.join(20)
        assert not thread.is_alive() and not caplog.text
