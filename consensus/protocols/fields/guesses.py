"""The best guess at what the vote left open. It reads the merged tree and changes none of it, so no guess is agreed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from consensus.protocols.fields.cells import Cell, unwritten
from consensus.protocols.fields.confidence import Scoring
from consensus.protocols.fields.merge import Node, Votes
from consensus.protocols.fields.parts import Part
from consensus.protocols.fields.rows import group_rows

# Guessed rows and objects may fill only so much, so that liars cannot swell an outcome with them.
CHARS_FOR_ANY_ANSWER = 50_000
CHARS_FOR_A_BALLOTS_CHAR = 6
_CHARS_FOR_A_CELL = 200  # Its confidence, its evidence and its quotation.
_TIMES_A_PATH_IS_STORED = 3


class GuessedCell(NamedTuple):
    steps: tuple[str, ...]  # From the guess that it is part of.
    part: Part
    data: Any
    confidence: float


class Guess(NamedTuple):
    data: Any
    cells: list[GuessedCell]


def sealed_votes(node: Node) -> Votes:
    """A seat that changed its vote may have followed a liar, so that adds no confidence."""
    return node.votes if node.sealed is None else node.sealed


class Guesses:
    def __init__(self, scoring: Scoring, quorum: int, ballot_chars: int) -> None:
        """`ballot_chars` is a length that a quorum's ballots reach, and so one that no liar can raise."""
        self._scoring = scoring
        self._quorum = quorum
        self._room = CHARS_FOR_ANY_ANSWER + CHARS_FOR_A_BALLOTS_CHAR * ballot_chars
        self._at_disputes: dict[Node, Guess | None] = {}
        self._added: dict[Node, list[Guess]] = {}

    def at(self, dispute: Node, path: str) -> Guess | None:
        if dispute not in self._at_disputes:
            # Its writers' rows stand in the list already, as versions of another.
            is_a_variant = dispute.is_open_row and dispute.row is not None and dispute.row.is_contested
            guess = None if is_a_variant else self._guess(dispute.part, sealed_votes(dispute))
            is_kept = guess is not None and (dispute.part.kind == "leaf" or self._take_room(guess, path))
            self._at_disputes[dispute] = guess if is_kept else None
        return self._at_disputes[dispute]

    def added_rows(self, rows: Node, path: str) -> list[Guess]:
        """For a list with no order: the likely rows among those that a quorum left out."""
        if rows not in self._added:
            self._added[rows] = list(takewhile(lambda guess: self._take_room(guess, path), self._left_out(rows)))
        return self._added[rows]

    def _left_out(self, rows: Node) -> Iterable[Guess]:
        lists = {seat: cell.inner or () for seat, cell in rows.votes.items() if cell.fits}
        if self._scoring.fewest_backers > len(lists) - self._quorum:
            return []
        counted = {cell for row in rows.inner or () for cell in row.row.writers.values()}
        left = {seat: [cell for cell in cells if cell not in counted] for seat, cells in lists.items()}
        return self._rows(rows.part.item, left)

    def _take_room(self, guess: Guess, path: str) -> bool:
        left = self._room
        for cell in guess.cells:
            path_chars = len(json.dumps([path, *cell.steps]))
            left -= _CHARS_FOR_A_CELL + _TIMES_A_PATH_IS_STORED * path_chars + len(json.dumps(cell.data))
            if left < 0:
                return False
        self._room = left
        return True

    def _guess(self, part: Part, votes: Votes) -> Guess | None:
        written = {seat: cell for seat, cell in votes.items() if cell.key and cell.fits}
        if len(written) < self._scoring.fewest_backers:
            return None
        if part.kind == "leaf":
            best = self._scoring.likeliest(part, votes)
            return best and Guess(best.data, [GuessedCell((), part, best.data, best.confidence)])
        if part.kind == "object":
            return self._object(part, written)
        lists = {seat: cell.inner for seat, cell in written.items()}
        matched = self._positions if part.treatment == "ordered" else self._rows
        items = list(matched(part.item, lists))
        whole = _joined({str(at): guess for at, guess in enumerate(items)})
        return whole and whole._replace(data=[guess and guess.data for guess in items])

    def _object(self, part: Part, votes: Votes) -> Guess | None:
        others = sorted({name for cell in votes.values() for name in cell.inner if name not in part.fields})
        fields = part.fields | dict.fromkeys(others, part.item) if others else part.fields
        return _joined(
            {
                name: self._guess(inner, {seat: cell.field(name, inner) for seat, cell in votes.items()})
                for name, inner in fields.items()
            }
        )

    def _positions(self, item: Part, lists: Mapping[str, Sequence[Cell]]) -> list[Guess | None]:
        guesses = [
            self._guess(item, {seat: own[at] if at < len(own) else unwritten(item) for seat, own in lists.items()})
            for at in range(max(map(len, lists.values())))
        ]
        while guesses and guesses[-1] is None:
            guesses.pop()
        return guesses

    def _rows(self, item: Part, lists: Mapping[str, Sequence[Cell]]) -> Iterable[Guess]:
        fewest = self._scoring.fewest_backers
        groups = group_rows(lists, fewest, most_ignored=fewest - 1)
        groups.sort(key=lambda group: (group.place, group.anchor.key))
        return (guess for group in groups if (guess := self._guess(item, group.voters)))


def _joined(guesses: Mapping[str, Guess | None]) -> Guess | None:
    found = {name: guess for name, guess in guesses.items() if guess}
    cells = [cell._replace(steps=(name, *cell.steps)) for name, guess in found.items() for cell in guess.cells]
    return Guess({name: guess.data for name, guess in found.items()}, cells) if cells else None
