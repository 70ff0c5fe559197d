"""Which rows of the seats' lists are the same row. Ties go by the rows' keys, and then by the order of `lists`."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb, inf
from statistics import median
from typing import NamedTuple

from consensus.protocols.fields.cells import NOTHING, Cell
from consensus.protocols.fields.neighbours import Neighbours, lowest

MAX_UNKEYED_ROWS = 500  # Each is compared with each, so the work grows with the square.


@dataclass(slots=True, eq=False)
class _Row:
    seat: str
    place: int
    cell: Cell
    number: int = 0
    kind: int = 0  # Rows with the same leaves are of one kind.
    is_taken: bool = False

    @property
    def bit(self) -> int:
        """Its own, in a set of rows."""
        return 1 << self.number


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


def group_rows(lists: Mapping[str, Sequence[Cell]], quorum: int, most_ignored: int | None = None) -> list[Group]:
    """The rows that more than `most_ignored` seats wrote. By default, those are the rows that no quorum left out."""
    if most_ignored is None:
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
        self._quorum, self._most_ignored = quorum, most_ignored
        backers = Counter(key for own in rows.values() for key in {row.cell.key for row in own})
        # Of two rows that are as close, the one that is less likely to be a row of its own is used up first.
        self._rows = {
            seat: sorted(own, key=lambda row: (backers[row.cell.key], row.cell.key)) for seat, own in rows.items()
        }
        leaves = {row: frozenset(row.cell.leaves()) for own in rows.values() for row in own}
        # The shortest lists come first, so that a flood of rows costs the others no time.
        self._seats = sorted(rows, key=lambda seat: sum(len(leaves[row]) for row in rows[seat]))
        self._numbered = [row for seat in self._seats for row in self._rows[seat]]
        kinds: dict[object, int] = {}
        for number, row in enumerate(self._numbered):
            row.number, row.kind = number, kinds.setdefault(leaves[row], len(kinds))
        self._left = {seat: sum(row.bit for row in own) for seat, own in rows.items()}
        self._neighbours = Neighbours([leaves[row] for row in self._numbered], 1 / 3 if needs_a_third else 0)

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
                closest = [self._closest(rows[0], seat) for seat in self._seats if seat not in seats]
                rows += [row for _, row in filter(None, closest)]
                yield self._take(rows, [])
            elif len(rows) >= self._quorum:
                heapq.heappush(heap, (-len(rows), name, rows))

    def _similar(self) -> Iterator[Group]:
        """Best first. A group is weighed again when its turn comes, since better ones may have taken its rows."""
        self._rows = {seat: [row for row in own if not row.is_taken] for seat, own in self._rows.items()}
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
            if closest := self._closest(anchor, seat):
                closeness, row = closest
                near.append((-closeness, row.cell.key, row))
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
        by_kind: dict[int, list[_Row]] = {}
        for row in rows:
            by_kind.setdefault(row.kind, []).append(row)
        kinds = list(by_kind.values())
        if len(kinds) == 1:
            return rows, comb(len(rows), 2)
        kinds = self._without_strangers(kinds)
        staying = {kind[0].kind for kind in kinds}
        within = sum(comb(len(kind), 2) for kind in kinds)
        return [row for row in rows if row.kind in staying], self._closeness_between(kinds) + within

    def _without_strangers(self, kinds: list[list[_Row]]) -> list[list[_Row]]:
        """The kind that is far from the most rows goes, until all match. Of two such kinds, the later goes first."""
        bits = [sum(row.bit for row in kind) for kind in kinds]
        staying = sum(bits)
        strangers = [staying & ~sum(self._neighbours.of(kind[0].number).values()) for kind in kinds]
        heap = [(-far.bit_count(), -place) for place, far in enumerate(strangers) if far]
        heapq.heapify(heap)
        while heap:  # A count only falls, so it is renewed when it comes up.
            counted, place = map(abs, heapq.heappop(heap))
            left = (strangers[place] & staying).bit_count()
            if left == counted:
                staying -= bits[place]
            elif left:
                heapq.heappush(heap, (-left, -place))
        return [kind for kind in kinds if kind[0].bit & staying]

    def _closeness_between(self, kinds: list[list[_Row]]) -> float:
        """Summed over every pair of rows of two kinds. Pairs are counted in bit sets: visiting each would be cubic."""
        firsts: defaultdict[int, int] = defaultdict(int)  # The first row of each kind, by how many rows it has.
        for kind in kinds:
            firsts[len(kind)] |= kind[0].bit
        terms: defaultdict[float, int] = defaultdict(int)
        for kind in kinds:
            for closeness, neighbours in self._neighbours.of(kind[0].number).items():
                if closeness == 1:  # Its own kind.
                    continue
                for copies, rows in firsts.items():
                    terms[len(kind) * copies * closeness] += (neighbours & rows).bit_count()
        return float(sum(Fraction(term) * times for term, times in terms.items() if times) / 2)  # Each was met twice.

    def _closest(self, anchor: _Row, seat: str) -> tuple[float, _Row] | None:
        """Of the seat's rows that are left, with its closeness."""
        left = self._left[seat]
        for closeness, neighbours in self._neighbours.of(anchor.number).items():
            if found := neighbours & left:
                return closeness, self._numbered[lowest(found)]
        return None

    def _take(self, voters: list[_Row], others: list[_Row]) -> Group:
        for row in (*voters, *others):
            row.is_taken = True
            self._left[row.seat] -= row.bit
        return _group(voters, others)
