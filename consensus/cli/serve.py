"""`consensus serve`."""

import gc
import os
import signal
import sys
from dataclasses import replace
from typing import Annotated
from urllib.parse import urlsplit

import typer

from consensus.adapters.config.file import read_councils
from consensus.adapters.config.seats import secret_from
from consensus.adapters.models.served import ServedAgent
from consensus.cli.flags import GuardFlags, comma_list, warn_of_embedded_model
from consensus.cli.terminal import warn
from consensus.protocols.tools import Chat

# Beside a thread that reads a long reply, each system call of the event loop waits this long. Python's own is 5 ms.
SWITCH_SECONDS = 0.0003


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token_env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The variable that holds the clients' token (CONSENSUS_TOKEN, if set)."),
    ] = None,
    max_decisions: Annotated[int, typer.Option(min=1, help="Open at once. Further requests get a 429.")] = 256,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes. Each has its own limits.")] = 1,
    *,
    flags: GuardFlags,
) -> None:
    from consensus.adapters.proxy import create_app
    from consensus.adapters.proxy.server import check_address, listen, server_for
    from consensus.adapters.proxy.workers import check_workers, run_workers, sharing_refusals

    token = _token(token_env)
    check_address(host, token)
    check_workers(workers)
    chats = _chats(flags)
    with sharing_refusals(chats.values(), workers), listen(host, port) as listener:
        app = create_app(chats, token=token, max_decisions=max_decisions)
        port = listener.getsockname()[1]
        _check_no_loop(chats, host, port)
        # uvicorn raises the signal again once it has drained, and a clean stop should exit with 0.
        signal.signal(signal.SIGTERM, _exit_cleanly)
        address = f"[{host}]" if ":" in host else host
        warn(f"Serving {', '.join(chats)} at http://{address}:{port}/v1")
        _tune_collector(chats)
        sys.setswitchinterval(SWITCH_SECONDS)
        if workers > 1:
            run_workers(app, listener, workers)
        else:
            server_for(app).run([listener])


def _token(variable: str | None) -> str | None:
    if variable:
        return secret_from(variable)
    return os.environ.get("CONSENSUS_TOKEN") or None


def _chats(flags: GuardFlags) -> dict[str, Chat]:
    """The council that the flags name, or else all those of their file."""
    names = [flags.council_name]
    if flags.config and not flags.council_name:
        names = list(read_councils(flags.config))
    return {name or "council": _chat(replace(flags, council_name=name)) for name in names}


def _tune_collector(chats: dict[str, Chat]) -> None:
    """Collecting garbage took a tenth of the time, most of it spent on the SDK's modules, which never become any."""
    for chat in chats.values():
        for agent in chat.plan.agents.values():
            if isinstance(agent, ServedAgent):
                agent.load()
    gc.freeze()
    gc.set_threshold(50_000)


def _exit_cleanly(*_: object) -> None:
    raise SystemExit(0)


def _chat(flags: GuardFlags) -> Chat:
    """In --agree-on, TOOL.ARGUMENT is of that tool's calls, and a name with no dot is a field of the answer."""
    by_tool: dict[str, list[str]] = {}
    for name in comma_list(flags.agree_on or ""):
        tool, _, argument = name.rpartition(".")
        by_tool.setdefault(tool, []).append(argument)
    flags = replace(flags, agree_on=by_tool.pop("", None))
    config = flags.parsed()
    chat = config.chat(by_tool)
    warn_of_embedded_model(config)
    return chat


def _check_no_loop(chats: dict[str, Chat], host: str, port: int) -> None:
    """OPENAI_BASE_URL, exported for the app, also reaches every seat that names no server."""
    for chat in chats.values():
        for seat, agent in chat.plan.agents.items():
            url = urlsplit(getattr(agent, "base_url", ""))
            if url.port == port and url.hostname in (host, "localhost", "127.0.0.1"):
                raise ValueError(f"The seat {seat} would call this very server. Give it the model's own --base-url.")
