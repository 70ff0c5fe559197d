"""What an outcome tells the person who checks it: how sure each cell is, where it stands, and what to suggest."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from consensus.protocols.fields.agreement import Agreement
from consensus.protocols.fields.confidence import Scoring
from consensus.protocols.fields.guesses import sealed_votes
from consensus.protocols.fields.parts import Part, path_to
from consensus.protocols.fields.source_check import SourceCheck
from consensus.sources.lookup.places import Places, Span

_DIGITS = 4
_LINE_CHARS = 200
_MOST_MENTIONS = 20  # Of a field's name.


class _Assessed(NamedTuple):
    path: str
    part: Part
    data: Any
    confidence: float


def assessment(result: Agreement, scoring: Scoring, check: SourceCheck | None) -> dict[str, Any]:
    """More of an outcome's parts. Those that would be empty are left out."""
    cells = list(_cells(result, scoring))
    parts: dict[str, Any] = {"confidence": {cell.path: round(cell.confidence, _DIGITS) for cell in cells}}
    if result.openings:
        parts["suggested"] = _suggested(result)
    if check is not None:
        parts |= _evidence(cells, check)
        parts["unsupported"] = [path for path, dispute in result.disputes.items() if dispute.node.lacks_a_backer]
        parts["evidence"] = dict.fromkeys(parts["unsupported"]) | parts["evidence"]
    return parts


def _cells(result: Agreement, scoring: Scoring) -> Iterator[_Assessed]:
    for path, node in result.agreed.items():
        confidence = scoring.confidence(node.part, sealed_votes(node), node.key, node.unit, node.data)
        yield _Assessed(path, node.part, node.data, confidence)
    for opening in result.openings:
        for cell in opening.guess.cells:
            path = opening.path
            for step in cell.steps:
                path = path_to(path, step)
            yield _Assessed(path, cell.part, cell.data, cell.confidence)


def _suggested(result: Agreement) -> Any:
    suggested = copy.deepcopy(result.partial)
    for opening in result.openings:
        suggested = _with(suggested, opening.keys, opening.guess.data)
    return suggested


def _with(data: Any, keys: Sequence[str | int], value: Any) -> Any:
    if not keys:
        return value
    key, *below = keys
    if isinstance(key, str):
        data = data or {}
        data[key] = _with(data.get(key), below, value)
        return data
    data = data or []
    data += [None] * (key + 1 - len(data))
    data[key] = _with(data[key], below, value)
    return data


def _evidence(cells: Sequence[_Assessed], check: SourceCheck) -> dict[str, Any]:
    looked_up = {cell.path: places for cell in cells if (places := check.places(cell.part, cell.data)) is not None}
    rows: dict[str, dict[str, Places]] = {}
    for path, places in looked_up.items():
        if places:
            rows.setdefault(_row_of(path), {})[path] = places
    spans = {path: _beside_its_name(path, places, check) for path, places in rows.pop("", {}).items()}
    for row in rows.values():
        spans |= _together(row, check)
    evidence: dict[str, Any] = dict.fromkeys(looked_up)
    for path, (start, end) in spans.items():
        evidence[path] = {"start": start, "end": end, "page": check.source.page_at(start)}
    return {"evidence": evidence, "quotations": {path: check.finder.quotation(span) for path, span in spans.items()}}


def _row_of(path: str) -> str:
    """As "lines.2" is of "lines.2.price"."""
    while path and not path.rpartition(".")[2].isdecimal():
        path = path.rpartition(".")[0]
    return path


def _together(row: dict[str, Places], check: SourceCheck) -> dict[str, Span]:
    """A quantity of 2 stands all over a page. The one that is meant is near the rarest value of its row."""
    rarest = min(row, key=lambda path: (len(row[path]), path))
    line = check.finder.line_around(row[rarest][0], _LINE_CHARS)
    return {path: places.nearest(line) for path, places in row.items()}


def _beside_its_name(path: str, places: Places, check: SourceCheck) -> Span:
    """The total is the amount that follows the word "total", if one does on the same line."""
    names = check.finder.text(path.rpartition(".")[2]) if path and len(places) > 1 else ()
    for number in range(min(len(names), _MOST_MENTIONS)):
        name = names[number]
        rest = Span(name.end, check.finder.line_around(name, _LINE_CHARS).end)
        span = places.nearest(rest)
        if rest.start <= span.start < rest.end:
            return span
    return places[0]
