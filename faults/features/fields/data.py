"""A naive view of the seats' objects and of the merged one. It matches no rows, and makes no keys as the merge does."""

import json
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from consensus.faults.simulator.history import History
from consensus.machine.verdict import PARTS
from consensus.protocols.fields.readers import unpacked
from consensus.protocols.fields.script import FILL

Path = tuple[str, ...]
Leaf = tuple[Path, Any]
Parts = dict[str, Any]  # The `PARTS` of an outcome or a merge.

_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")  # The second dot of r"size\.cm.0".


def leaves(data: Any, path: Path = ()) -> Iterator[Leaf]:
    """Every value that is not blank, with its path."""
    if isinstance(data, dict):
        for name in sorted(data):
            yield from leaves(data[name], (*path, name))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from leaves(item, (*path, str(index)))
    elif data is not None and str(data).strip():
        yield path, data


@lru_cache(maxsize=1024)
def in_any_row(path: Path) -> Path:
    return tuple("*" if step.isdecimal() else step for step in path)


@lru_cache(maxsize=1024)
def steps(path: str) -> Path:
    return tuple(step.replace("\\", "") for step in _UNESCAPED_DOT.split(path))


def dotted(path: Path) -> str:
    return ".".join(path)


def is_under(path: Path, starts: Collection[Path]) -> bool:
    return path in starts or any(path[: len(start)] == start for start in starts)


def rough(value: Any) -> str:
    """Its letters and digits, whatever their case."""
    return "".join(filter(str.isalnum, str(value).casefold()))


def agreed_parts(history: History) -> Parts | None:
    parts = history.outcome.details[PARTS]
    return parts if parts and parts["partial"] is not None else None


@lru_cache(maxsize=8)
def parts_of(result: str) -> Parts:
    """Of a merge. Several checks read each, and none may change it."""
    parts: Parts = json.loads(result)["parts"]
    return parts


def merges(history: History) -> dict[int, Parts]:
    """By round."""
    return {job.call.round: parts_of(result) for job, result in history.jobs if result is not None}


def suggested(parts: Parts) -> Any:
    return parts.get("suggested", parts["partial"])


def not_agreed(parts: Parts, why: str) -> list[Path]:
    return [steps(path) for path, found in parts["not_agreed"].items() if found == why]


def whole_ballots(history: History) -> dict[str, str]:
    """Each seat's latest ballot that holds a whole object."""
    hearings = history.rounds(FILL).values()
    return {seat: ballot.value for hearing in hearings for seat, ballot in hearing.ballots.items()}


@lru_cache(maxsize=256)
def data_of(ballot: str) -> Any:
    data, _, _ = unpacked(ballot)
    return data


def objects(history: History) -> dict[str, Any]:
    return {seat: data_of(ballot) for seat, ballot in whole_ballots(history).items()}
