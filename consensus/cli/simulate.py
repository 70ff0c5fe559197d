"""`consensus simulate`."""

import multiprocessing
import os
import signal
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import typer

from consensus.cli.command import Plugins
from consensus.cli.flags import PluginFlags
from consensus.cli.progress import progress_bar
from consensus.cli.terminal import CHECK_FAILED, say
from consensus.faults.simulator.campaign import Campaign, expected
from consensus.faults.simulator.coverage import Coverage
from consensus.faults.simulator.transcript import transcript
from consensus.faults.simulator.world import Violation, run
from consensus.plugins.options import Choices

_CHUNK = 1000


@dataclass(kw_only=True)
class SimulateFlags(PluginFlags):
    protocol: Annotated[
        str | None, typer.Option(help="Only this one, such as vote, text or tools.", metavar="NAME")
    ] = None


def simulate(
    runs: Annotated[int, typer.Option(min=1, help="How many decisions. A single one prints its transcript.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0, help="The first decision's seed. The others count up from it.")] = 0,
    seats: Annotated[int | None, typer.Option(min=1, max=100, help="The council's size. By default, 1 to 9.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. By default, one for each core.")] = None,
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Build real prompts, and read real replies. Slower.")
    ] = False,
    plugin: Plugins = None,
    *,
    flags: SimulateFlags,
) -> None:
    choices = Choices(flags.plugin_options, flags.reserved())
    campaign = Campaign(flags.protocol, flags.rule, seats, prompts, plugin or (), choices)
    due = dict.fromkeys(expected(replace(campaign).subjects))  # Of a copy, since subjects cannot be sent to workers.
    total = Coverage()
    violation = ""
    with (
        suppress(KeyboardInterrupt),  # What has run so far is still worth reporting.
        closing(_results(range(seed, seed + runs), campaign, workers or _cores())) as results,
        progress_bar("simulate") as bar,
    ):
        for result in results:
            if isinstance(result, str):
                violation = result
                break
            total.add(result)
            bar(total.runs, runs)
    if violation:
        say(violation)
        raise typer.Exit(CHECK_FAILED)
    if total.runs == runs == 1:
        say(transcript(run(campaign.scenario(seed), compare=False)) + "\n\nNo violation.")
        return
    say(f"{total.runs:,} decisions, no violation, {total.runs / max(total.seconds, 1e-3):,.0f} a second per core.")
    say(f"The number of decisions in which each occurred:\n{total}")
    missing = [name for name in due if not total.seen[name]]
    say(f"Never occurred: {', '.join(missing) or 'nothing'}.")
    if total.runs < runs:
        say(f"Interrupted. Go on with --seed {seed + total.runs} --runs {runs - total.runs}.")
        raise KeyboardInterrupt


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _results(seeds: range, campaign: Campaign, workers: int) -> Generator[Coverage | str, None, None]:
    """In order of seed, so that the violation reported is the first however many workers there are."""
    work = partial(_work, campaign)
    chunks = (seeds[start : start + _CHUNK] for start in range(0, len(seeds), _CHUNK))
    workers = min(workers, len(seeds) // _CHUNK)
    if workers <= 1:
        yield from map(work, chunks)
        return
    spawning = multiprocessing.get_context("spawn")
    with spawning.Pool(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(work, chunks)


def _work(campaign: Campaign, seeds: range) -> Coverage | str:
    try:
        return campaign.simulate(seeds)
    except Violation as violation:
        return "\n".join([str(violation), *violation.__notes__])
