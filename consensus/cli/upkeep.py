"""`consensus forget` and `consensus migrate`."""

import re
import time
from typing import Annotated

import typer

from consensus.cli.journal import JournalPath
from consensus.cli.terminal import say
from consensus.errors import JournalError
from consensus.explain import count, printable
from consensus.journal import upkeep
from consensus.journal.store import Journal

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"\d{1,9}(?:\.\d{1,9})?"
_UNIT = "s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?"
_AGE = re.compile(rf"(?P<amount>{_AMOUNT}) ?(?P<unit>{_UNIT})")  # Such as "30d" or "1.5 hours".


def forget(
    path: JournalPath,
    id: Annotated[list[str] | None, typer.Option(help="A decision to erase. Repeat it for more.")] = None,
    older_than: Annotated[
        str | None, typer.Option(help="Erase all that ended this long ago, such as 30d or 12h.", metavar="AGE")
    ] = None,
) -> None:
    if bool(id) == (older_than is not None):
        raise ValueError("Say what to erase in one way: --id ID, or --older-than 30d.")
    before = None if older_than is None else time.time() - _seconds(older_than)
    erased = upkeep.forget(existing(path), id or (), before=before)
    say(f"Erased {count(erased.ids, 'decision')}.")
    if erased.shared_texts:
        texts = count(erased.shared_texts, "question or message text")
        say(f"Still in the journal: {texts} that kept decisions also use, such as {_named(erased.users)}.")
    if erased.running:
        raise JournalError(f"Not erased, since still being decided: {_named(erased.running)}. Run this again later.")


def migrate(path: JournalPath) -> None:
    changed = upkeep.migrate(existing(path))
    say(f"The journal is in today's format. {count(changed, 'decision')} changed.")


def existing(path: str) -> Journal:
    """For writing to a journal that must be there already."""
    Journal(path, create=False)
    return Journal(path)


def _seconds(age: str) -> float:
    found = _AGE.fullmatch(age.strip().lower())
    # A capital M may mean months, and to take it for minutes would erase far too much.
    if found is None or age.strip().endswith("M"):
        raise ValueError(f"--older-than {printable(age)} is not an age. Give a number and s, m, h, d or w, like 30d.")
    return float(found["amount"]) * _UNITS[found["unit"][0]]


def _named(ids: list[str]) -> str:
    named = ", ".join(printable(id, 60) for id in ids[:5])
    return f"{named}, …" if len(ids) > 5 else named
