"""`consensus worker`."""

import asyncio
import signal
from contextlib import suppress
from typing import Annotated

import typer

from consensus.answers.kinds import Choice
from consensus.cli.flags import CouncilFlags
from consensus.cli.terminal import warn
from consensus.errors import require_extra


def worker(
    concurrency: Annotated[int, typer.Option(help="Calls in flight.", min=1, max=100_000)] = 100,
    any_options: Annotated[
        bool, typer.Option("--any-options", help="Serve questions that bring their own options.")
    ] = False,
    *,
    flags: CouncilFlags,
) -> None:
    require_extra("temporal", "temporalio")
    from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

    from consensus.adapters.temporal import run_worker

    # Temporal would warn of every call that a quorum cancels.
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=LoggingConfig("ERROR"))), error_if_already_set=False)
    overrides = {"answer": Choice()} if any_options else {}
    council = flags.council(journal=None, **overrides)

    def announce(queue: str) -> None:
        warn(f"Serving {', '.join(council.seats)} on the queue {queue}. Ctrl-C stops it, once its calls are done.")

    async def work_until_stopped() -> None:
        work = asyncio.create_task(run_worker(council, concurrency=concurrency, on_ready=announce))
        # Not by way of SIGINT, which a process that a script starts with & ignores.
        signal.signal(signal.SIGTERM, lambda *_: work.get_loop().call_soon_threadsafe(work.cancel))
        await work

    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(work_until_stopped())
