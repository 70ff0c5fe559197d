"""Keeping the SDKs of OpenAI and Anthropic from repeating the first request of a seat's run.

The council repeats that one, and counts it. A later request keeps its client's retries, since to repeat the whole run
would cost more. The client is the app's, so its settings are left alone: it is told, as a server would tell it, not to
retry this response. Outside a seat's run, the hook does nothing.
"""

import inspect
from typing import Any

from consensus.adapters.frameworks.seat import current_watch

_RETRIED_BELOW_500 = (408, 409, 429)


def stop_first_retries(sdk_client: object) -> None:
    http: Any = getattr(sdk_client, "_client", None)
    if not isinstance(hooks := getattr(http, "event_hooks", None), dict):
        return
    hook = _mark_async if inspect.iscoroutinefunction(http.send) else _mark
    if hook not in hooks["response"]:
        hooks["response"].append(hook)


def _mark(response: Any) -> None:
    watch = current_watch.get()
    if watch is None or watch.calls:
        return
    if response.status_code in _RETRIED_BELOW_500 or response.is_server_error:
        response.headers["x-should-retry"] = "false"


async def _mark_async(response: Any) -> None:
    _mark(response)
