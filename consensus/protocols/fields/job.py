"""The job that merges a decision's ballots. It starts from the first round each time, and so keeps no state."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.machine.settings import Settings
from consensus.protocols.fields import settling
from consensus.protocols.fields.agreement import Agreement, Dispute, rivals
from consensus.protocols.fields.assessment import assessment
from consensus.protocols.fields.cells import Cell, cell_of
from consensus.protocols.fields.confidence import Scoring
from consensus.protocols.fields.guesses import Guesses
from consensus.protocols.fields.merge import Merge, Node
from consensus.protocols.fields.readers import FieldsReader, unpacked
from consensus.protocols.fields.script import backers_if_unfound, weights_in
from consensus.replies import described, redacted
from consensus.threads import computing

Ballots = Mapping[str, Sequence[str]]  # For each seat, its key and its value.


@computing()
def merged(reader: FieldsReader, settings: Settings, rounds: Sequence[Ballots]) -> dict[str, Any]:
    """`rounds` holds the ballots with whole objects, and then those of each round that asked about disputes."""
    scoring = Scoring(len(rounds[0]), reader.check)
    longest = heapq.nlargest(settings.quorum, (len(ballot) for _, ballot in rounds[0].values()))
    result, author = _agreement(reader, settings, rounds, Guesses(scoring, settings.quorum, longest[-1]))
    parts = _parts(result, settings) | assessment(result, scoring, reader.check)
    if result.disputes:
        return {"parts": parts, "questions": _questions(reader, result)}
    try:
        value = reader.assembled(result.partial)
    except Unreadable as error:
        return {"parts": parts, "invalid": redacted(error)}
    except Exception as error:  # The app's validators may raise anything.
        return {"parts": parts, "invalid": described(error)}
    agreed = result.agreed.values()
    winner = {
        "key": result.key(),
        "value": value,
        "author": author,
        "support": min((len(node.backers) for node in agreed), default=settings.quorum),
        "withstands": min((node.withstands for node in (*agreed, *result.dropped)), default=settings.quorum - 1),
        "herded": bool(result.herded),
        "one_model": parts.get("one_model", ""),
    }
    return {"parts": parts, "winner": winner}


def _agreement(
    reader: FieldsReader, settings: Settings, rounds: Sequence[Ballots], guesses: Guesses
) -> tuple[Agreement, str | None]:
    """What is agreed after the last round, and the seat that comes closest to having written it."""
    first, *later = rounds
    cells = {}
    for seat, (_, value) in first.items():
        data, marks, _ = unpacked(value)
        cells[seat] = cell_of(reader.root, data, marks)
    seats = _by_content(cells, rounds)
    alike = Counter(key for key, _ in first.values())
    merge = Merge(settings.quorum, settings.tolerate, reader.check, backers_if_unfound(settings), weights_in(settings))
    root = merge.tree(reader.root, {seat: cells[seat] for seat in seats if seat in cells})

    def closeness(seat: str) -> tuple[int, int]:
        """How many agreed fields it has backed so far, and how many seats wrote its whole object."""
        return merge.agreement[seat], alike[_key_of(seat, first)]

    def so_far() -> Agreement:
        preferred = sorted(seats, key=closeness, reverse=True)
        return Agreement(root, preferred, settings.quorum, settings.few, guesses)

    result = so_far()
    for ballots in later:
        asked = settling.to_ask(result)
        answers = {seat: _answers(root, asked, ballots[seat][1]) for seat in seats if seat in ballots}
        settling.settle(merge, asked, answers)
        result = so_far()
    return result, max(seats, key=closeness, default=None)


def _by_content(cells: Mapping[str, Cell], rounds: Sequence[Ballots]) -> list[str]:
    """Whatever goes by the order of seats goes by what they wrote (F4). A name only orders seats that wrote alike."""

    def content(seat: str) -> list[str]:
        whole = cells[seat].key if seat in cells else ""
        return [whole, *(_key_of(seat, ballots) for ballots in rounds)]

    heard = {seat for ballots in rounds for seat in ballots}
    return sorted(heard, key=lambda seat: (content(seat), seat))


def _key_of(seat: str, ballots: Ballots) -> str:
    return ballots[seat][0] if seat in ballots else ""


def _parts(result: Agreement, settings: Settings) -> dict[str, Any]:
    """What an outcome says of each field, decided or not."""
    parts: dict[str, Any] = {
        "partial": result.partial,
        "disputed": {path: rivals(dispute.node) for path, dispute in result.disputes.items()},
        "field_support": {path: len(node.backers) for path, node in result.agreed.items()},
        "not_agreed": result.not_agreed,
        "herded": list(result.herded),
    }
    one_model = max((settings.one_model(node.backers) for node in result.agreed.values()), default="")
    if one_model:
        parts["one_model"] = one_model
    return parts


def _questions(reader: FieldsReader, result: Agreement) -> list[dict[str, Any]]:
    return [
        settling.question(path, dispute) | {"schema": reader.schema_at(dispute.steps)}
        for path, dispute in settling.to_ask(result).items()
    ]


def _answers(root: Node, asked: Mapping[str, Dispute], ballot: str) -> dict[Node, Cell]:
    data, marks, is_by_path = unpacked(ballot)
    if is_by_path:
        return settling.by_path(asked, data, marks or {})
    answers = dict(settling.in_whole(root, cell_of(root.part, data, marks)))
    if isinstance(data, dict):  # A reply may hold only some fields, and then says nothing of the others.
        unspoken = {dispute.node for dispute in asked.values() if dispute.steps[0] not in data}
        return {node: cell for node, cell in answers.items() if node not in unspoken}
    return answers
