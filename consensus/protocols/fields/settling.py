"""Later rounds: what seats are asked about the disputes, and how their answers settle them. Agreed fields stand."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from consensus.protocols.fields.agreement import Agreement, Dispute, rivals
from consensus.protocols.fields.cells import Cell, cell_of, unwritten
from consensus.protocols.fields.merge import Merge, Node, Votes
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
    return {**asked, "rivals": list(map(_shown, shown))}


def _shown(rival: Mapping[str, Any]) -> dict[str, Any]:
    unit = {"unit": _cut(rival["unit"])} if "unit" in rival else {}
    return {"value": _cut(rival["value"]), **unit, "ballots": len(rival["seats"])}


def _cut(data: Any) -> Any:
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return data if len(text) <= MAX_SHOWN_CHARS else text[:MAX_SHOWN_CHARS] + "…"


def by_path(asked: Mapping[str, Dispute], data: Mapping[str, Any], marks: Mapping[str, Any]) -> dict[Node, Cell]:
    answers = {}
    for path, dispute in asked.items():
        if path not in data:
            continue
        node = dispute.node
        cell = cell_of(node.part, data[path], marks.get(path))
        if node.is_open_row and node.row and cell.key:
            if _stands(dispute, cell):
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


def settle(merge: Merge, asked: Mapping[str, Dispute], answers: Mapping[str, Mapping[Node, Cell]]) -> None:
    """A seat's latest answer that fits is its vote."""
    for node in (dispute.node for dispute in asked.values()):
        sealed = node.votes if node.sealed is None else node.sealed
        node.times_asked += 1
        node.votes = {
            **node.votes,
            **{seat: own[node] for seat, own in answers.items() if node in own and own[node].fits},
        }
        if node.is_open_row:
            merge.count_open_row(node)
        else:
            merge.count(node)
        _weigh(node, sealed, merge.tolerate)


def _weigh(node: Node, sealed: Votes, tolerate: int) -> None:
    """A seat that changed its vote may have followed a liar, so what was settled late rests on the `sealed` votes."""
    node.sealed = sealed
    if node.state in ("agreed", "dropped"):
        holders = {seat for seat, cell in sealed.items() if cell.backs(node.key, node.unit)}
        node.withstands = max(0, len(holders.intersection(node.backers)) - 1)
        node.is_herded = len(holders) <= tolerate
    elif node.state == "divided":
        # A seat that did not have the row at all has said nothing of its fields.
        sealed = {seat: cell for seat, cell in sealed.items() if cell.fits and (cell.key or node.row is None)}
        for inner, own in _sealed_within(node, sealed):
            _weigh(inner, own, tolerate)


def _sealed_within(node: Node, sealed: Votes) -> Iterator[tuple[Node, Votes]]:
    if isinstance(node.inner, dict):
        for name, inner in node.inner.items():
            yield inner, {seat: cell.field(name, inner.part) for seat, cell in sealed.items()}
        return
    lists = {seat: cell.inner or [] for seat, cell in sealed.items()}
    if node.part.treatment == "ordered":
        for at, inner in enumerate(node.inner):
            yield inner, {seat: own[at] if at < len(own) else unwritten(inner.part) for seat, own in lists.items()}
        return
    anchors = [row.row.anchor for row in node.inner]
    paired = {seat: _pairs(anchors, own) for seat, own in lists.items()}
    for row, anchor in zip(node.inner, anchors, strict=True):
        yield row, {seat: found.get(anchor) or unwritten(row.part) for seat, found in paired.items()}
