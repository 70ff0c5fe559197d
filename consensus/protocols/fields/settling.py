"""Later rounds: what seats are asked about the disputes, and how their answers settle them. Agreed fields stand."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from consensus.protocols.fields.agreement import Agreement, Dispute, rivals
from consensus.protocols.fields.cells import Cell, cell_of, unwritten
from consensus.protocols.fields.merge import Merge, Node
from consensus.protocols.fields.rows import group_rows

MAX_PATHS = 40
MAX_RIVALS = 5
MAX_SHOWN_CHARS = 200


def to_ask(result: Agreement) -> dict[str, Dispute]:
    """Those asked about least come first, and then the best backed, so that invented rows cannot crowd out the rest."""

    def rank(path: str) -> tuple[int, int]:
        node = result.disputes[path].node
        return node.times_asked, -sum(cell.key != "" for cell in node.votes.values())

    paths = sorted((path for path in result.disputes if len(path) <= MAX_SHOWN_CHARS), key=rank)
    chosen = set(islice((path for path in paths if _is_clear(result.disputes[path])), MAX_PATHS))
    return {path: dispute for path, dispute in result.disputes.items() if path in chosen}


def _is_clear(dispute: Dispute) -> bool:
    """Asked about a repeat or a variant of an agreed row, a seat would confirm that row, and so double it."""
    row = dispute.node.row
    return not (row and dispute.node.is_open_row and (row.is_contested or _stands(dispute, row.anchor)))


def _stands(dispute: Dispute, row: Cell) -> bool:
    for sibling in dispute.siblings:
        if sibling.state == "disputed":
            break  # These come last.
        if sibling.row and sibling.row.anchor.key == row.key:
            return True
    return False


def question(path: str, dispute: Dispute) -> dict[str, Any]:
    """No seat is named, and no value is long."""
    node = dispute.node
    shown = [rival for rival in rivals(node) if node.is_open_row or "fits" not in rival][:MAX_RIVALS]
    asked: dict[str, Any] = {"path": path, "steps": dispute.steps, "is_row": node.is_open_row}
    if dispute.around:
        asked["in_row"] = _cut(dict(sorted(dispute.around.items(), key=lambda item: len(str(item[1])))))
    return {**asked, "rivals": [{"value": _cut(rival["value"]), "ballots": len(rival["seats"])} for rival in shown]}


def _cut(data: Any) -> Any:
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return data if len(text) <= MAX_SHOWN_CHARS else text[:MAX_SHOWN_CHARS] + "…"


def by_path(asked: Mapping[str, Dispute], data: Mapping[str, Any], marks: Mapping[str, Any]) -> dict[Node, Cell]:
    answers = {}
    for path in data.keys() & asked.keys():
        node = asked[path].node
        cell = cell_of(node.part, data[path], marks.get(path))
        if node.is_open_row and node.row and cell.key:
            if _stands(asked[path], cell):
                cell = unwritten(node.part)
            elif node.row.anchor.fits and not _pairs([node.row.anchor], [cell]):
                continue
        answers[node] = cell
    return answers


def in_whole(node: Node, cell: Cell) -> Iterator[tuple[Node, Cell]]:
    """The answers in a whole object, as an agent with a fixed output type gives it again."""
    if node.state == "disputed":
        yield node, cell
    elif node.state != "divided" or not cell.fits:
        pass
    elif isinstance(node.inner, dict):
        for name, inner in node.inner.items():
            if inner.state != "agreed":
                yield from in_whole(inner, cell.field(name, inner.part))
    elif node.part.treatment == "ordered":
        for at, inner in enumerate(node.inner):
            yield from in_whole(inner, cell.inner[at] if at < len(cell.inner or ()) else unwritten(inner.part))
    else:
        rows = sorted((row for row in node.inner if row.state != "dropped"), key=lambda row: row.is_open_row)
        found = _pairs([row.row.anchor for row in rows], cell.inner or [])
        for row in rows:
            if row.row.anchor in found or row.is_open_row:
                yield from in_whole(row, found.get(row.row.anchor) or unwritten(row.part))


def _pairs(known: list[Cell], written: list[Cell]) -> dict[Cell, Cell]:
    groups = group_rows({"known": known, "written": written}, 2)
    return {group.voters["known"]: group.voters["written"] for group in groups if len(group.voters) == 2}


def settle(merge: Merge, asked: Mapping[str, Dispute], answers: Mapping[str, Mapping[Node, Cell]]) -> bool:
    """A seat's latest answer that fits is its vote. Returns whether a value won that few seats held before."""
    is_herded = False
    for node in (dispute.node for dispute in asked.values()):
        before = [cell.key for cell in node.votes.values()]
        node.times_asked += 1
        node.votes = {
            **node.votes,
            **{seat: own[node] for seat, own in answers.items() if node in own and own[node].fits},
        }
        if node.is_open_row:
            merge.count_open_row(node)
        else:
            merge.count(node)
        if node.state != "disputed":
            holders = sum(map(bool, before)) if node.state == "divided" else before.count(node.key)
            is_herded |= holders <= merge.tolerate
    return is_herded
