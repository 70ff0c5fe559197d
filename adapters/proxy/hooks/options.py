"""The settings that a hook's URL carries."""

import math
from typing import NamedTuple

from starlette.requests import Request

from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.hooks.clients import HookClient
from consensus.adapters.proxy.reviews import check_query

CLIENT_SECONDS = 300  # As in the settings that the manual gives.
MAX_CLIENT_SECONDS = 3600


class HookOptions(NamedTuple):
    timeout: float  # How long the client waits for the reply.
    skips_prompt: bool


def options_in(request: Request, client: HookClient) -> HookOptions:
    known = ["council", "timeout"]
    if client.can_ask:
        known.append("skip_prompt")
    check_query(request, known)
    skip_prompt = request.query_params.get("skip_prompt", "false")
    if skip_prompt not in ("true", "false"):
        raise Refusal(400, "invalid_parameter", "In the hook's URL, skip_prompt is true or false.")
    return HookOptions(_seconds(request.query_params.get("timeout")), skip_prompt == "true")


def _seconds(given: str | None) -> float:
    if given is None:
        return CLIENT_SECONDS
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= MAX_CLIENT_SECONDS:
        message = f"In the hook's URL, timeout is how many seconds the client waits, up to {MAX_CLIENT_SECONDS}."
        raise Refusal(400, "invalid_parameter", message)
    return seconds
