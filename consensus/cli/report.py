"""`consensus report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from consensus.adapters.config.file import parse_config, read_config
from consensus.answers.finite import finite
from consensus.cli.journal import JournalPath
from consensus.cli.progress import progress_bar
from consensus.cli.terminal import say, warn
from consensus.explain import printable
from consensus.journal.store import Journal
from consensus.learning.report.run import report_on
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
    journal = Journal(path, create=False)
    asked = {name: _settings_in(name) for name in what_if or ()}
    page_path = user_path(path).with_suffix(".html") if out is None else user_path(out)
    _check_page_path(page_path, journal)
    with progress_bar("decisions read") as bar:
        findings, page = report_on(journal, asked, with_page=out is not None or not as_json, progress=bar)
    if as_json:
        say(json.dumps(finite(findings), indent=1))
    if page is not None:
        page.save(page_path, made_from=[journal.path])
        tell = warn if as_json else say  # The JSON has standard output to itself.
        tell(printable(f"Wrote {page_path}.", 2000))


def _check_page_path(page: Path, journal: Journal) -> None:
    if page.is_dir() or not page.parent.is_dir():
        raise ValueError(f"{page} cannot be written. Name a file in a folder that exists, like --out report.html.")
    if real_path(page) in [Path(f"{journal.path}{part}") for part in ("", "-wal", "-shm", "-claims")]:
        raise ValueError(f"{page} belongs to the journal itself. Name another file with --out.")


def _settings_in(path: str) -> Settings:
    """No agent is built, so no key is needed."""
    config = parse_config(read_config(path, None), path)
    if config.veto is not None:
        warn(f"{path} has a veto, which the replay leaves out.")
    settings = config.voting()
    if settings.rule.draws:
        raise ValueError(f"{path} decides by a draw, which cannot be replayed. Name a config with another rule.")
    return settings
