"""`consensus report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from consensus.cli.journal import JournalPath
from consensus.cli.progress import progress_bar
from consensus.cli.terminal import say
from consensus.explain import printable
from consensus.journal.store import Journal, Stored
from consensus.paths import real_path, user_path
from consensus.report.journal import journal_page


def report(
    path: JournalPath,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="The page (beside the journal, as .html).")] = None,
) -> None:
    """Write one self-contained page about a journal: outcomes, seats, cost, latency and every decision's rounds."""
    journal = Journal(path, create=False)
    page = user_path(path).with_suffix(".html") if out is None else user_path(out)
    if page.is_dir() or not page.parent.is_dir():
        raise ValueError(f"{page} cannot be written. Name a file in a folder that exists, like --out report.html.")
    if real_path(page) in [Path(f"{journal.path}{part}") for part in ("", "-wal", "-shm", "-claims")]:
        raise ValueError(f"{page} belongs to the journal itself. Name another file with --out.")

    def decisions() -> Iterator[Stored]:
        with progress_bar("decisions read") as bar:
            for done, decision in enumerate(journal.decisions(), 1):
                bar(done)
                yield decision

    journal_page(f"Decisions in {journal.path.name}", decisions()).save(page)
    say(printable(f"Wrote {page}.", 2000))
