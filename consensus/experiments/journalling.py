"""An experiment's own journal, from which any of its decisions can be shown and replayed."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from consensus.answers.canonical import storable
from consensus.driver.recording import Recorder, recording
from consensus.experiments.summary import Row
from consensus.journal.additions import start_keeping_prompts
from consensus.journal.store import Journal

JOURNAL_ID = "journal_id"


class NotOurs(ValueError):
    """Injected faults must never be mixed with an app's real decisions."""


def open_journal(path: str | os.PathLike[str]) -> Journal:
    journal = Journal(path)
    if not start_keeping_prompts(journal):
        raise NotOurs(f"{path} holds decisions that no experiment made. Name a new file with --journal.")
    return journal


def recorded(run: Callable[[Row], Any], journal: Journal, folder: Path) -> Callable[[Row], Any]:
    """`run`, with each trial's decisions stored under the run's folder name and the trial's fields."""

    def name(trial: Row) -> str:
        return storable("/".join([folder.resolve().name, *map(str, trial.values())]))

    def noted(row: Row, trial: Row, kept: Recorder) -> Row:
        return {**row, JOURNAL_ID: name(trial) if kept.decisions else None}

    def run_now(trial: Row) -> Row:
        with recording(journal, name(trial)) as kept:
            return noted(run(trial), trial, kept)

    async def run_async(trial: Row) -> Row:
        with recording(journal, name(trial)) as kept:
            return noted(await run(trial), trial, kept)

    return run_async if inspect.iscoroutinefunction(run) else run_now
