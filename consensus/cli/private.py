"""`--private SEAT=FILE`: text that one seat alone is shown."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from consensus.cli.flags import CouncilFlags
from consensus.council.council import Council
from consensus.text_files import read_text

Private = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SEAT=FILE",
        help="Text for one seat alone. Repeat it for each seat. Without --config, this also names the seats.",
    ),
]


def private_texts(given: Sequence[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for item in given:
        seat, _, path = (part.strip() for part in item.partition("="))
        if not seat or not path:
            raise ValueError(f"--private {item} must name a seat and a file, like --private ann=ann.txt.")
        if seat in texts:
            raise ValueError(f"--private names {seat!r} twice. Put all that a seat knows in one file.")
        texts[seat] = read_text(path).strip()
        if "\0" in texts[seat]:
            raise ValueError(f"{path} holds NUL characters, as UTF-16 does. Save it again with the UTF-8 encoding.")
    return texts


def with_named_seats(flags: CouncilFlags, names: Sequence[str]) -> Council[Any]:
    """The council of the flags. If `names` are not its seats, and no file names any, its seats take them in order."""
    config = flags.parsed()
    file_names_seats = any(seat.name for seat in config.seats)
    if not names or file_names_seats or not config.voters().keys().isdisjoint(names):
        return flags.council()
    if not flags.config and flags.seats is None:
        flags = dataclasses.replace(flags, seats=max(len(names), len(flags.model or ())))
    seats = flags.parsed().voters()
    if len(names) > len(seats):
        raise ValueError(f"--private names {len(names)} seats, but the council has {len(seats)}. Add seats.")
    renamed = [*names, *list(seats)[len(names) :]]
    return flags.council(agents=dict(zip(renamed, seats.values(), strict=True)))
