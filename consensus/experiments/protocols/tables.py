"""ECON against its rivals, paired question by question."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from consensus.experiments.summary import Row, grouped_by
from consensus.report import Table, mean

ECON = "econ"
AS_PUBLISHED = "econ, commitment decides"

_SAME, _DECIDED, _OVERRULED = _CHANGES = ("changed nothing", "decided, where econ was not", "overruled the ballots")


class _Rivals(NamedTuple):
    """The rows of one question."""

    econ: Row
    other: Row


def against_econ(rows: Sequence[Row]) -> Table:
    """Over the questions that both protocols finished."""
    lines = []
    for protocol, pairs in _paired_with_econ(rows).items():
        gain = mean((econ["correct"] - other["correct"] for econ, other in pairs), percent=True)
        more = mean(econ["tokens"] - other["tokens"] for econ, other in pairs)
        ours = sum(pair.econ["tokens"] for pair in pairs)
        theirs = sum(pair.other["tokens"] for pair in pairs)
        change = f"{ours / theirs - 1:+.1%}" if theirs else None
        lines.append([protocol, len(pairs), gain, more, change])
    columns = ["ECON minus", "questions", "correct", "tokens", "change in tokens"]
    return Table(columns, lines, "Paired differences per question, with 95% bootstrap intervals.")


def commitments(rows: Sequence[Row]) -> Table:
    """What letting the commitment decide changed. Rows from the first release have no key, and are left out."""
    pairs = _paired_with_econ([row for row in rows if "key" in row]).get(AS_PUBLISHED)
    lines = [_line_of(change, pairs) for change in _CHANGES] if pairs else []
    columns = ["The commitment", "questions", "correct under econ", "correct when it decides"]
    return Table(columns, lines, "What changes when the coordinator has the last word.")


def _line_of(change: str, pairs: Sequence[_Rivals]) -> list[Any]:
    found = [pair for pair in pairs if _change_in(pair) == change]
    under_econ = sum(pair.econ["correct"] for pair in found)
    when_it_decides = sum(pair.other["correct"] for pair in found)
    return [change, len(found), under_econ, when_it_decides]


def _change_in(pair: _Rivals) -> str:
    if pair.econ["key"] == pair.other["key"]:
        return _SAME
    return _OVERRULED if pair.econ["decided"] else _DECIDED


def _paired_with_econ(rows: Sequence[Row]) -> Mapping[str, list[_Rivals]]:
    """By the other protocol. One that shares no question with ECON is left out."""
    by_protocol = grouped_by(rows, "protocol")
    econ = {row["question"]: row for row in by_protocol.pop(ECON, [])}
    paired = {
        protocol: [_Rivals(econ[row["question"]], row) for row in own if row["question"] in econ]
        for protocol, own in by_protocol.items()
    }
    return {protocol: pairs for protocol, pairs in paired.items() if pairs}
