"""Whose name an answer is stored under."""

import getpass
from typing import Annotated

import typer

from consensus.journal.settlements import checked_name

By = Annotated[str | None, typer.Option(metavar="NAME", help="Who answers (your login name).")]


def who(by: str | None) -> str:
    try:
        return checked_name(getpass.getuser() if by is None else by)
    except (KeyError, OSError):
        raise ValueError("This system does not know your login name. Say who answers with --by NAME.") from None
