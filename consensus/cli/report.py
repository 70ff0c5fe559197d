"""`consensus report`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from consensus.adapters.config.file import parse_config, read_config, read_councils
from consensus.adapters.config.format import CouncilConfig
from consensus.answers.finite import finite
from consensus.cli.journal import JournalPath
from consensus.cli.progress import progress_bar
from consensus.cli.terminal import say, warn
from consensus.explain import printable
from consensus.journal.store import Journal
from consensus.learning.advice.asked import Asked, FileSeat, WhatIfFile
from consensus.learning.report.run import report_on
from consensus.machine.settings import Settings
from consensus.paths import real_path, user_path
from consensus.rules.calibrated import Calibrated


def report(
    path: JournalPath,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="The page (beside the journal, as .html).")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the findings as JSON, and write a page only with --out.")
    ] = False,
    what_if: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A config file to replay the ballots under. Repeatable.")
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="The council's config, for settings that the journal lacks.")
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A seat's system prompt, for the configs. Repeatable.")
    ] = None,
) -> None:
    journal = Journal(path, create=False)
    asked = _asked(what_if or (), config, system or ())
    page_path = user_path(path).with_suffix(".html") if out is None else user_path(out)
    _check_page_path(page_path, journal)
    with progress_bar("decisions read") as bar:
        found = report_on(journal, asked, with_page=out is not None or not as_json, progress=bar)
    if as_json:
        say(json.dumps(finite(found.findings), indent=1))
    else:
        say("\n".join(found.sentences))
    if found.page is not None:
        found.page.save(page_path, made_from=[journal.path])
        tell = warn if as_json else say  # The JSON has standard output to itself.
        tell(printable(f"Wrote {page_path}.", 2000))


def _check_page_path(page: Path, journal: Journal) -> None:
    if page.is_dir() or not page.parent.is_dir():
        raise ValueError(f"{page} cannot be written. Name a file in a folder that exists, like --out report.html.")
    if real_path(page) in [Path(f"{journal.path}{part}") for part in ("", "-wal", "-shm", "-claims")]:
        raise ValueError(f"{page} belongs to the journal itself. Name another file with --out.")


def _asked(what_if: Sequence[str], config: str | None, prompts: Sequence[str]) -> Asked:
    """No call is made, so no key is needed."""
    asked = Asked()
    asked.has_config = config is not None
    asked.has_system = bool(prompts)
    asked.add_prompts(prompts)
    for path in what_if:
        own = parse_config(read_config(path, None), path)
        settings = asked.councils[path] = _voting(own, path)
        asked.files[path] = WhatIfFile(_rule_keys(own, settings), _seats(own))
    if config is not None:
        for data in read_councils(config).values():
            own = parse_config(data, config)
            asked.seats |= _seats(own)
            asked.add_prompts(seat.system for seat in own.seats if seat.system)
    return asked


def _voting(config: CouncilConfig, path: str) -> Settings:
    if config.veto is not None:
        warn(f"{path} has a veto, which the replay leaves out.")
    settings = config.voting()
    if settings.rule.draws:
        raise ValueError(f"{path} decides by a draw, which cannot be replayed. Name a config with another rule.")
    return settings


def _rule_keys(config: CouncilConfig, settings: Settings) -> dict[str, Any]:
    rule = settings.rule
    keys = {"rule": rule.name, **config.choices().arguments(type(rule))}
    if isinstance(rule, Calibrated):  # The printed config may be saved far from the profile's file.
        keys.pop("profile", None)
        keys["inline_profile"] = rule.profile.model_dump_json(exclude_defaults=True)
    return {key: value for key, value in keys.items() if value is not None}


def _seats(config: CouncilConfig) -> dict[str, FileSeat]:
    return {name: FileSeat(*seat.described()) for name, seat in config.named_seats().items()}
