"""`consensus report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from consensus.adapters.config.file import parse_config, read_config
from consensus.cli.journal import JournalPath
from consensus.cli.progress import progress_bar
from consensus.cli.terminal import say, warn
from consensus.explain import printable
from consensus.journal.store import Journal
from consensus.learning.advice.findings import advice_from
from consensus.learning.advice.page import advice_blocks
from consensus.learning.advice.reading import JournalReading
from consensus.learning.journal_page import JournalTotals, journal_page
from consensus.machine.settings import Settings
from consensus.paths import real_path, user_path


def report(
    path: JournalPath,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="The page (beside the journal, as .html).")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the findings as JSON, and write a page only with --out.")
    ] = False,
    what_if: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A config file to replay the ballots under. Repeatable.")
    ] = None,
) -> None:
    journal, asked = Journal(path, create=False), {name: _settings_in(name) for name in what_if or ()}
    page = user_path(path).with_suffix(".html") if out is None else user_path(out)
    if page.is_dir() or not page.parent.is_dir():
        raise ValueError(f"{page} cannot be written. Name a file in a folder that exists, like --out report.html.")
    if real_path(page) in [Path(f"{journal.path}{part}") for part in ("", "-wal", "-shm", "-claims")]:
        raise ValueError(f"{page} belongs to the journal itself. Name another file with --out.")
    reading, totals = JournalReading(journal), None if as_json and out is None else JournalTotals(journal)
    with progress_bar("decisions read") as bar:
        for done, decision in enumerate(journal.decisions(), 1):
            bar(done)
            reading.add(decision)
            if totals is not None:
                totals.add(decision)
    advice = advice_from(reading, asked)
    if as_json:
        say(json.dumps(advice, indent=1))
    if totals is not None:
        title = f"Decisions in {journal.path.name}"
        journal_page(title, totals, advice_blocks(advice)).save(page, made_from=[journal.path])
        (warn if as_json else say)(printable(f"Wrote {page}.", 2000))


def _settings_in(path: str) -> Settings:
    """No agent is built, so no key is needed."""
    config = parse_config(read_config(path, None), path)
    if config.veto is not None:
        warn(f"{path} has a veto, which the replay leaves out.")
    settings = config.voting()
    if settings.rule.draws:
        raise ValueError(f"{path} decides by a draw, which cannot be replayed. Name a config with another rule.")
    return settings
