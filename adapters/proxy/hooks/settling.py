"""The command with which a person allows a call. The agent reads it too, so its own use of it is denied."""

import re
import secrets
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from consensus.adapters.proxy.hooks.asks import WaitingAsks
from consensus.protocols.tools import ToolCall

ONLY_A_PERSON = "Only a person may settle a review, so no call may name `consensus settle` or a review that waits."
NO_JOURNAL = "Nobody can allow it, since the guard has no journal. The user can restart it with --journal FILE."
NOT_STORED = "Nobody can allow it, since the review was not stored. Try the call again."

_ID = re.compile(r"hook-[0-9a-f]{16}")
_PROGRAM = r"consensus(?:\.exe|\.cli)?"
_SETTLE = re.compile(rf"{_PROGRAM}[\s,]+settle\b")  # The comma is for a list of arguments.
_QUOTING = re.compile(r"""['"\\]""")


def new_id() -> str:
    """Nothing of the request is in it, so it is safe in a command, and no request can bring back an old allow."""
    return f"hook-{secrets.token_hex(8)}"


def how_to_allow(journal: Path, id: str) -> str:
    command = shlex.join(["consensus", "settle", str(journal), id, "--allow"])
    return (
        "Stop and tell the user, who can allow it once by running this in a terminal of their own. "
        f"Do not run it yourself. After that, make exactly the same call again.\n{command}\n"
    )


def would_settle(call: ToolCall, asks: WaitingAsks | None) -> bool:
    """This stops an agent that does as it reads. Against one in disguise, the journal must be out of its reach."""
    text = _QUOTING.sub("", " ".join(_texts_in(call.arguments)))
    if _SETTLE.search(text):
        return True
    ids = set(_ID.findall(text))
    return bool(ids) and asks is not None and asks.has_any(ids)


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from _texts_in(list(data.values()))
    elif isinstance(data, list):
        for item in data:
            yield from _texts_in(item)
