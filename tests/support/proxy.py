"""The proxy on a thread of the test's process."""

import threading
from contextlib import contextmanager

from consensus.adapters.proxy import create_app
from consensus.adapters.proxy.server import listen, server_for


@contextmanager
def running_proxy(chats, **options):
    """Gives the base URL."""
    server = server_for(create_app(chats, **options))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)
