"""A progress bar for long commands."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from consensus.cli.terminal import warn
from consensus.explain import printable

QUIET_SECONDS = 30


class Bar:
    """Call it with how much is done. It may be called from any thread."""

    def __init__(self, label: str, progress: Progress) -> None:
        self._label = label
        self._progress = progress
        self._task = progress.add_task(label, total=None, note="")
        self._last_line = time.monotonic()

    def __call__(self, done: int, total: int | None = None, note: str = "") -> None:
        if not self._progress.disable:
            self._progress.update(self._task, completed=done, total=total, note=printable(note))
        elif time.monotonic() - self._last_line > QUIET_SECONDS:
            self._last_line = time.monotonic()
            line = f"{self._label}: {done:,}"
            if total:
                line += f" of {total:,}"
            if note:
                line += f", {note}"
            warn(line)


@contextmanager
def progress_bar(label: str) -> Iterator[Bar]:
    """A bar with the time left, on standard error. In a pipe or a log, it is a line every half minute."""
    console = Console(stderr=True)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=600,  # One step on a local model can take minutes.
        disable=not console.is_terminal,
    )
    with progress:
        yield Bar(label, progress)
