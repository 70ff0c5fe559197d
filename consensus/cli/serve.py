"""`consensus serve`."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated
from urllib.parse import urlsplit

import typer

from consensus.adapters.config.file import read_councils
from consensus.adapters.config.format import CouncilConfig
from consensus.adapters.config.seats import secret_from
from consensus.adapters.models.served import ServedAgent
from consensus.agent import Agent
from consensus.cli.flags import GuardFlags, comma_list, warn_of_embedded_model
from consensus.cli.terminal import warn
from consensus.council.guard.guard import Guard
from consensus.protocols.tools import Chat

# Beside a thread that reads a long reply, each system call of the event loop waits this long. Python's own is 5 ms.
SWITCH_SECONDS = 0.0003


@dataclass
class _Offer:
    """By council."""

    chats: dict[str, Chat] = field(default_factory=dict)
    guards: dict[str, Guard] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def seats(self) -> Iterator[tuple[str, Agent]]:
        for chat in self.chats.values():
            yield from chat.plan.agents.items()
        for guard in self.guards.values():
            yield from guard.plan.agents.items()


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
    offer = _offer(flags)
    chats = offer.chats
    _check_shared(offer, workers)
    with sharing_refusals(chats.values(), workers), listen(host, port) as listener:
        app = create_app(chats, guards=offer.guards, token=token, max_decisions=max_decisions)
        port = listener.getsockname()[1]
        _check_no_loop(offer, host, port)
        # uvicorn raises the signal again once it has drained, and a clean stop should exit with 0.
        signal.signal(signal.SIGTERM, _exit_cleanly)
        address = f"[{host}]" if ":" in host else host
        warn(f"Serving {', '.join({**chats, **offer.guards})} at http://{address}:{port}/v1")
        for notice in offer.notices:
            warn(notice)
        _tune_collector(offer)
        sys.setswitchinterval(SWITCH_SECONDS)
        if workers > 1:
            run_workers(app, listener, workers)
        else:
            server_for(app).run([listener])


def _token(variable: str | None) -> str | None:
    if variable:
        return secret_from(variable)
    return os.environ.get("CONSENSUS_TOKEN") or None


def _offer(flags: GuardFlags) -> _Offer:
    """The council that the flags name, or else all those of their file."""
    names = [flags.council_name]
    if flags.config and not flags.council_name:
        names = list(read_councils(flags.config))
    offer = _Offer()
    for name in names:
        _add_council(offer, name or "council", replace(flags, council_name=name))
    return offer


def _add_council(offer: _Offer, name: str, flags: GuardFlags) -> None:
    config, by_tool = _parsed(flags)
    if _is_only_a_guard(config):
        offer.guards[name] = _guard(config)
        offer.notices.append(f"{name} has no lead, so it is a guard for /v1/review and the hooks, and no model.")
    else:
        chat = offer.chats[name] = config.chat(by_tool)
        try:
            offer.guards[name] = _guard(config, seats=chat.council.plan.agents)
        except ValueError as error:
            offer.notices.append(f"{name} is a model only, so /v1/review and the hooks refuse. {error}")
    warn_of_embedded_model(config)


def _parsed(flags: GuardFlags) -> tuple[CouncilConfig, dict[str, list[str]]]:
    """In --agree-on, TOOL.ARGUMENT is of that tool's calls, and a name with no dot is a field of the answer."""
    by_tool: dict[str, list[str]] = {}
    for name in comma_list(flags.agree_on or ""):
        tool, _, argument = name.rpartition(".")
        by_tool.setdefault(tool, []).append(argument)
    return replace(flags, agree_on=by_tool.pop("", None)).parsed(), by_tool


def _is_only_a_guard(config: CouncilConfig) -> bool:
    """As a model it would review nothing, though its settings say that it guards."""
    table = config.guard
    return table.lead is None and not table.review and bool(table.policy or table.allow)


def _guard(config: CouncilConfig, **overrides: object) -> Guard:
    if "temporal" in config.settings():
        raise ValueError("A guard cannot run on Temporal. Give it a council without that setting.")
    return config.built_guard(**overrides)


def _check_shared(offer: _Offer, workers: int) -> None:
    """A council that is also a model still serves, and only its review routes refuse."""
    from consensus.adapters.proxy.councils import WORKERS_NEED_A_JOURNAL

    for name, guard in offer.guards.items():
        if workers > 1 and guard.plan.journal is None and name not in offer.chats:
            raise ValueError(WORKERS_NEED_A_JOURNAL)


def _tune_collector(offer: _Offer) -> None:
    """Collecting garbage took a tenth of the time, most of it spent on the SDK's modules, which never become any."""
    for _, agent in offer.seats():
        if isinstance(agent, ServedAgent):
            agent.load()
    gc.freeze()
    gc.set_threshold(50_000)


def _exit_cleanly(*_: object) -> None:
    raise SystemExit(0)


def _check_no_loop(offer: _Offer, host: str, port: int) -> None:
    """OPENAI_BASE_URL, exported for the app, also reaches every seat that names no server."""
    for seat, agent in offer.seats():
        url = urlsplit(getattr(agent, "base_url", ""))
        if url.port == port and url.hostname in (host, "localhost", "127.0.0.1"):
            raise ValueError(f"The seat {seat} would call this very server. Give it the model's own --base-url.")
