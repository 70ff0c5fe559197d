"""Which rows of the seats' lists are the same row. Ties go by the rows' keys, and then by the order of `lists`."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, fsum, inf
from operator import truediv
from statistics import median
from typing import NamedTuple

from consensus.protocols.fields.cells import NOTHING, Cell

MAX_UNKEYED_ROWS = 500  # Each is compared with each, so the work grows with the square.


@dataclass(slots=True, eq=False)
class _Row:
    seat: str
    place: int
    cell: Cell
    leaves: int = 0  # One bit for each.
    size: int = 0
    is_taken: bool = False


class Group(NamedTuple):
    """One row, as several seats wrote it. Any seat that is not among the `writers` has left it out."""

    anchor: Cell
    voters: dict[str, Cell]
    writers: dict[str, Cell]
    place: float
    places: Mapping[str, int]  # In each writer's list.
    is_contested: bool = False  # Whether some of its writers' rows were taken for versions of another row.


def identity_of(row: Cell) -> str:
    """Rows can match only if this is equal. Any two with one identity do, unless it is `NOTHING`."""
    is_bare = row.inner is None and row.part.treatment not in ("median", "free")
    return row.key if is_bare or not row.fits else row.identity


def comparisons(cell: Cell) -> int:
    """How many pairs of rows it takes to match `cell` with one like it. A row with an identity of its own is free."""
    if cell.inner is None:
        return 0
    if isinstance(cell.inner, dict):
        return sum(comparisons(inner) for inner in cell.inner.values() if inner.inner)
    rows = [] if cell.part.treatment == "ordered" else cell.inner
    counts = Counter(identity_of(row) for row in rows if row.inner or not identity_of(row))
    return sum(count * count for count in counts.values() if count > 1) + sum(map(comparisons, cell.inner))


def group_rows(lists: Mapping[str, Sequence[Cell]], quorum: int) -> list[Group]:
    """The rows that no quorum left out."""
    most_ignored = len(lists) - quorum
    buckets: dict[str, dict[str, list[_Row]]] = {}
    for seat, cells in lists.items():
        for place, cell in enumerate(cells):
            buckets.setdefault(identity_of(cell), {}).setdefault(seat, []).append(_Row(seat, place, cell))
    groups: list[Group] = []
    for identity, rows in buckets.items():
        if len(rows) <= most_ignored:
            continue
        if identity and (sum(map(len, rows.values())) == len(rows) or next(iter(rows.values()))[0].cell.inner is None):
            for turn in range(max(map(len, rows.values()))):  # With no choice to make, repeats pair off in order.
                groups.append(_group([own[turn] for own in rows.values() if turn < len(own)]))
        else:
            groups += _Matching(rows, quorum, most_ignored, needs_a_third=identity == NOTHING).groups()
    return [group for group in groups if len(group.writers) > most_ignored]


def _group(voters: Sequence[_Row], others: Sequence[_Row] = ()) -> Group:
    cells = {row.seat: row.cell for row in voters}
    writers = cells | {row.seat: row.cell for row in others} if others else cells
    places = {row.seat: row.place for row in (*voters, *others)}
    return Group(voters[0].cell, cells, writers, median([row.place for row in voters]), places)


class _Matching:
    def __init__(self, rows: Mapping[str, list[_Row]], quorum: int, most_ignored: int, *, needs_a_third: bool) -> None:
        self._quorum, self._most_ignored, self._least = quorum, most_ignored, 1 / 3 if needs_a_third else 0
        backers = Counter(key for own in rows.values() for key in {row.cell.key for row in own})
        # Of two rows that are as close, the one that is less likely to be a row of its own is used up first.
        self._rows = {
            seat: sorted(own, key=lambda row: (backers[row.cell.key], row.cell.key)) for seat, own in rows.items()
        }
        self._near: dict[tuple[_Row, str], list[_Row]] = {}
        self._columns: dict[tuple[str, int], tuple[list[int], list[int]]] = {}
        leaves = {row: set(row.cell.leaves()) for own in rows.values() for row in own}
        # The shortest lists come first, so that a flood of rows costs the others no time.
        self._seats = sorted(rows, key=lambda seat: sum(len(leaves[row]) for row in rows[seat]))
        bits: dict[object, int] = {}
        for row in (row for seat in self._seats for row in rows[seat]):
            row.leaves = sum(1 << bits.setdefault(leaf, len(bits)) for leaf in leaves[row])
            row.size = len(leaves[row])

    def groups(self) -> Iterator[Group]:
        groups = [*self._alike(), *self._similar()]
        groups += [_group(rows) for rows in self._by_key().values()]
        # A row that went to make up another was not left out by its seat (F2).
        absorbed: dict[str, dict[str, Cell]] = {}
        for group in groups:
            for seat, cell in group.writers.items():
                if cell.key != group.anchor.key:
                    absorbed.setdefault(cell.key, {})[seat] = cell
        anchors = {group.anchor.key for group in groups}
        for key, cells in absorbed.items():
            if len(cells) >= self._quorum and key not in anchors:
                groups.append(Group(next(iter(cells.values())), {}, {}, inf, {}))
        for group in groups:
            writers = absorbed.get(group.anchor.key, {}) | group.writers
            yield group._replace(writers=writers, is_contested=len(writers) > len(group.writers))

    def _by_key(self) -> dict[tuple[str, int], list[_Row]]:
        """The rows that are left, by their key and by which of a seat's repeats they are."""
        found: dict[tuple[str, int], list[_Row]] = {}
        for own in self._rows.values():
            repeats = Counter[str]()
            for row in (row for row in own if not row.is_taken):
                found.setdefault((row.cell.key, repeats[row.cell.key]), []).append(row)
                repeats[row.cell.key] += 1
        return found

    def _alike(self) -> Iterator[Group]:
        """Each also uses up the closest row of every other seat, or one liar could double a line."""
        heap = [(-len(rows), name, rows) for name, rows in self._by_key().items() if len(rows) >= self._quorum]
        heapq.heapify(heap)
        while heap:
            _, name, written = heapq.heappop(heap)
            rows = [row for row in written if not row.is_taken]
            if len(rows) == len(written):
                seats = {row.seat for row in rows}
                rows += filter(None, [self._closest(rows[0], seat) for seat in self._seats if seat not in seats])
                yield self._take(rows, [])
            elif len(rows) >= self._quorum:
                heapq.heappush(heap, (-len(rows), name, rows))

    def _similar(self) -> Iterator[Group]:
        """Best first. A group is weighed again when its turn comes, since better ones may have taken its rows."""
        self._rows = {seat: [row for row in own if not row.is_taken] for seat, own in self._rows.items()}
        self._columns.clear()
        rows = sorted((row for own in self._rows.values() for row in own), key=lambda row: row.cell.key)
        heap = [(found[0], number) for number, row in enumerate(rows) if (found := self._around(row))]
        heapq.heapify(heap)
        while heap:
            rank, number = heapq.heappop(heap)
            if rows[number].is_taken or (found := self._around(rows[number])) is None:
                continue
            if found[0] <= rank:
                yield self._take(*found[1:])
            else:
                heapq.heappush(heap, (found[0], number))

    def _around(self, anchor: _Row) -> tuple[tuple[int, int, float], list[_Row], list[_Row]] | None:
        """The rank of the group around `anchor`, its voters and its other rows. `None` if a quorum lacks it."""
        near: list[tuple[float, str, _Row]] = []
        possible = len(self._seats)
        for seat in self._seats:
            if seat == anchor.seat:
                continue
            if row := self._closest(anchor, seat):
                near.append((-_closeness(anchor, row), row.cell.key, row))
            elif (possible := possible - 1) <= self._most_ignored:
                return None
        near.sort(key=lambda entry: entry[:2])
        voters, closeness = self._matching_each_other([anchor, *(row for _, _, row in near)])
        voting = set(voters)
        return (-len(voters), -len(near), -closeness), voters, [row for _, _, row in near if row not in voting]

    def _matching_each_other(self, rows: list[_Row]) -> tuple[list[_Row], float]:
        """Two rows never vote together merely because a third lies half-way between them.

        Closeness is summed over every pair, so that a liar's row cannot gather rows that resemble only it.
        """
        first: dict[int, _Row] = {}  # Rows with the same leaves are compared once.
        copies = Counter(first.setdefault(row.leaves, row) for row in rows)
        pairs = [(one, other, _closeness(one, other)) for one, other in combinations(copies, 2)]
        while apart := [pair for pair in pairs if pair[2] < self._least]:
            strangers = Counter[_Row]()
            for one, other, _ in apart:
                strangers.update({one: copies[other], other: copies[one]})
            del copies[worst := max(reversed(copies), key=strangers.__getitem__)]
            pairs = [pair for pair in pairs if worst not in pair]
        between = fsum(copies[one] * copies[other] * closeness for one, other, closeness in pairs)
        return [row for row in rows if first[row.leaves] in copies], between + sum(comb(n, 2) for n in copies.values())

    def _closest(self, anchor: _Row, seat: str) -> _Row | None:
        if (near := self._near.get((anchor, seat))) is None:
            rows = self._rows[seat]
            scores = self._closeness_to_all(anchor, seat)
            order = sorted(range(len(rows) - 1, -1, -1), key=scores.__getitem__)
            del order[: bisect_left(order, self._least, key=scores.__getitem__)]
            near = self._near[anchor, seat] = list(map(rows.__getitem__, order))
        while near and near[-1].is_taken:
            near.pop()
        return near[-1] if near else None

    def _closeness_to_all(self, anchor: _Row, seat: str) -> list[float]:
        """`_closeness` with each of the seat's rows. This is most of the work, so its loops are left to C."""
        rows = self._rows[seat]
        if not anchor.size:
            return [_closeness(anchor, row) for row in rows]
        if (key := (seat, anchor.size)) not in self._columns:
            self._columns[key] = [row.leaves for row in rows], [max(anchor.size, row.size) for row in rows]
        leaves, sizes = self._columns[key]
        return list(map(truediv, map(int.bit_count, map(anchor.leaves.__and__, leaves)), sizes))

    def _take(self, voters: list[_Row], others: list[_Row]) -> Group:
        for row in (*voters, *others):
            row.is_taken = True
        return _group(voters, others)


def _closeness(one: _Row, other: _Row) -> float:
    """The share of leaves that two rows have in common, of the larger, so that padding a row never helps."""
    size = max(one.size, other.size)
    return (one.leaves & other.leaves).bit_count() / size if size else 1
