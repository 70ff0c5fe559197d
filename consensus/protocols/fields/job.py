"""The job that merges a decision's ballots. It starts from the first round each time, and so keeps no state."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.machine.settings import Settings
from consensus.protocols.fields import settling
from consensus.protocols.fields.agreement import Agreement, Dispute, rivals
from consensus.protocols.fields.cells import Cell, cell_of
from consensus.protocols.fields.merge import Merge, Node
from consensus.protocols.fields.readers import FieldsReader, unpacked
from consensus.replies import described, redacted
from consensus.threads import short_turns

Ballots = Mapping[str, Sequence[str]]  # For each seat, its key and its value.


@short_turns()
def merged(reader: FieldsReader, settings: Settings, rounds: Sequence[Ballots]) -> dict[str, Any]:
    """`rounds` holds the ballots with whole objects, and then those of each round that asked about disputes."""
    first, *later = rounds
    cells = {seat: cell_of(reader.root, *unpacked(value)[:2]) for seat, (_, value) in first.items()}

    def content(seat: str) -> list[str]:
        return [cells[seat].key if seat in cells else "", *(ballots.get(seat, [""])[0] for ballots in rounds)]

    # From here on, whatever goes by the order of seats goes by what they wrote (F4).
    heard = {seat for ballots in rounds for seat in ballots}
    seats = sorted(heard, key=lambda seat: (content(seat), seat))
    alike = Counter(key for key, _ in first.values())
    merge = Merge(settings.quorum, settings.tolerate)
    root = merge.tree(reader.root, {seat: cells[seat] for seat in seats if seat in cells})

    def preferred() -> list[str]:
        return sorted(seats, key=lambda seat: (-merge.agreement[seat], -alike[first.get(seat, [""])[0]]))

    result = Agreement(root, preferred(), settings.quorum, settings.few)
    for ballots in later:
        asked = settling.to_ask(result)
        answers = {seat: _answers(root, asked, ballots[seat][1]) for seat in seats if seat in ballots}
        settling.settle(merge, asked, answers)
        result = Agreement(root, preferred(), settings.quorum, settings.few)
    parts: dict[str, Any] = {
        "partial": result.partial,
        "disputed": {path: rivals(dispute.node) for path, dispute in result.disputes.items()},
        "field_support": {path: len(node.backers) for path, node in result.agreed.items()},
        "not_agreed": result.not_agreed,
        "herded": list(result.herded),
    }
    if one_model := max((settings.one_model(node.backers) for node in result.agreed.values()), default=""):
        parts["one_model"] = one_model
    if result.disputes:
        questions = [settling.question(path, dispute) for path, dispute in settling.to_ask(result).items()]
        return {"parts": parts, "questions": [{**one, "schema": reader.schema_at(one["steps"])} for one in questions]}
    try:
        value = reader.assembled(result.partial)
    except Exception as error:  # The app's validators may raise anything.
        return {"parts": parts, "invalid": redacted(error) if isinstance(error, Unreadable) else described(error)}
    agreed = result.agreed.values()
    winner = {
        "key": result.key(),
        "value": value,
        "author": preferred()[0],
        "support": min((len(node.backers) for node in agreed), default=settings.quorum),
        "withstands": min((node.withstands for node in (*agreed, *result.dropped)), default=settings.quorum - 1),
        "herded": bool(result.herded),
        "one_model": one_model,
    }
    return {"parts": parts, "winner": winner}


def _answers(root: Node, asked: Mapping[str, Dispute], ballot: str) -> dict[Node, Cell]:
    data, marks, is_by_path = unpacked(ballot)
    if is_by_path:
        return settling.by_path(asked, data, marks or {})
    answers = dict(settling.in_whole(root, cell_of(root.part, data, marks)))
    if isinstance(data, dict):  # A reply may hold only some fields, and then says nothing of the others.
        unspoken = {dispute.node for dispute in asked.values() if dispute.steps[0] not in data}
        return {node: cell for node, cell in answers.items() if node not in unspoken}
    return answers
