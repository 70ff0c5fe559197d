"""Who wrote what for each field, in any round and any row."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from consensus.faults.features.fields.data import Path, in_any_row, leaves, rough, steps
from consensus.faults.features.fields.lookup import day_of
from consensus.faults.simulator.history import History
from consensus.protocols.fields.readers import unpacked


@lru_cache(maxsize=256)
def _by_field(ballot: str) -> dict[Path, list[Any]]:
    data, _, is_by_path = unpacked(ballot)
    answers = data if is_by_path else {"": data}
    written: dict[Path, list[Any]] = {}
    for start, answer in answers.items():
        for path, value in leaves(answer, steps(start) if start else ()):
            written.setdefault(in_any_row(path), []).append(value)
    return written


def _ballots(history: History) -> Iterator[tuple[str, str]]:
    for hearing in history.hearings.values():
        for seat, ballot in hearing.ballots.items():
            yield seat, ballot.value


def honest_values(history: History) -> dict[Path, list[Any]]:
    liars = history.scenario.liars
    written: dict[Path, list[Any]] = {}
    for ballot in dict.fromkeys(ballot for seat, ballot in _ballots(history) if seat not in liars):
        for path, values in _by_field(ballot).items():
            written.setdefault(path, []).extend(values)
    return written


@lru_cache(maxsize=1024)
def _gist(text: str) -> object:
    return day_of(text) or rough(text)


def writers_of(history: History, path: Path, value: Any) -> int:
    """In any spelling, so it may count too many and never too few."""
    field, gist = in_any_row(path), _gist(str(value))
    seats = set()
    for seat, ballot in _ballots(history):
        written = _by_field(ballot).get(field, ())
        if value in written or any(_gist(str(other)) == gist for other in written):
            seats.add(seat)
    return len(seats)
