"""What the `consensus experiment` commands share."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

import typer

from consensus.cli.flags import SeatFlags, comma_list
from consensus.cli.interrupts import INTERRUPTED
from consensus.cli.progress import progress_bar
from consensus.cli.tables import table_text
from consensus.cli.terminal import say, warn
from consensus.errors import require_extra
from consensus.experiments.harness import Experiment, Results, conduct
from consensus.experiments.journalling import JOURNAL_ID
from consensus.experiments.store import PLOTS, REPORT, RUNS, SUMMARY
from consensus.explain import count
from consensus.paths import PathName

Out = Annotated[str, typer.Option(metavar="DIR", help="The folder for the results. The same command resumes it.")]
KeptJournal = Annotated[
    str | None, typer.Option(metavar="FILE", help="Keep every decision here, with its prompts and raw replies.")
]


def run_experiment(
    experiment: Experiment, out: str, journal: str | None = None, made_from: Collection[PathName] = ()
) -> Results:
    """Conduct it under a progress bar, and print the summary."""
    require_extra("experiments", "matplotlib", "numpy")
    with progress_bar(experiment.name) as bar:
        results = conduct(experiment, out, bar, journal=journal, made_from=made_from)
    say(table_text(results.summary.table()))
    warn(f"Wrote {Path(out) / REPORT}, with {SUMMARY}, {RUNS} and the folder {PLOTS} beside it.")
    earlier = [row for row in results.rows if JOURNAL_ID not in row]
    if journal is not None and earlier:
        lacking = count(len(earlier), "trial")
        warn(f"The journal lacks {lacking} that ran without one. To keep them too, name a new --out.")
    if not results.complete:
        warn(f"Interrupted after {len(results.rows):,} of {results.planned:,} trials. The same command resumes.")
        raise typer.Exit(INTERRUPTED)
    return results


def files_read(flags: SeatFlags, *data: PathName | None) -> list[PathName]:
    """What a run's files are made from. They quote the data, and the config file's prompts."""
    return [path for path in (flags.config, *data) if path]


def choices(flag: str, text: str, allowed: Sequence[str]) -> list[str]:
    """The names in a flag such as `--protocol a,b`, in any case, each once."""
    names = list(dict.fromkeys(comma_list(text.lower())))
    unknown = [name for name in names if name not in allowed]
    if unknown or not names:
        wrong = unknown[0] if unknown else text
        raise ValueError(f"{flag} has no {wrong!r}. Choose from {', '.join(allowed)}, with commas between.")
    return names


def whole_numbers(flag: str, text: str, least: int, most: int) -> list[int]:
    """The numbers in a flag such as `--honest 4,8`, ascending, each once."""
    items = comma_list(text)
    if not items or not all(item.isdecimal() and least <= int(item) <= most for item in items):
        raise ValueError(f"{flag} {text} will not do. Give whole numbers from {least} to {most}, with commas between.")
    return sorted({int(item) for item in items})
