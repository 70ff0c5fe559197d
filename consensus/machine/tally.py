"""Counting: one ballot a seat, in constant time."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from consensus.machine.events import Voted


class Tally:
    """One round's ballots. A quorum is reached (`winner`), `unreachable`, or still open."""

    def __init__(self, seats: Sequence[str], quorum: int, round: int = 1) -> None:
        self.seats = seats
        self.quorum = quorum
        self.round = round
        self.ballots: dict[str, Voted] = {}
        self.counts: dict[str, int] = {}
        self.silent: set[str] = set()
        self.refusals: dict[str, str] = {}  # Veto seats whose reply was no ballot but may be a refusal, with its words.
        self.units: dict[str, Counter[str]] = {}  # For each key, how many of its ballots name each unit.
        self.private: frozenset[str] = frozenset()  # Seats whose reasons no other seat may be shown (S7).
        self.pending = len(seats)  # Seats that have neither voted nor abstained.
        self.leader: str | None = None  # Depends on arrival order while `top == second`.
        self.top = self.second = 0  # The two highest counts.

    def add(self, ballot: Voted) -> None:
        self.pending -= 1
        self.ballots[ballot.call.seat] = ballot
        if ballot.unit and not self._joins_commonest_unit(ballot):
            return
        count = self.counts.get(ballot.key, 0) + 1
        self.counts[ballot.key] = count
        if ballot.key == self.leader:
            self.top = count
        elif count > self.top:
            self.second = self.top
            self.leader = ballot.key
            self.top = count
        elif count > self.second:
            self.second = count

    def _joins_commonest_unit(self, ballot: Voted) -> bool:
        """A key's count is that of its bare ballots and its commonest unit, whichever that comes to be."""
        units = self.units.setdefault(ballot.key, Counter())
        most = max(units.values(), default=0)
        units[ballot.unit] += 1
        return units[ballot.unit] > most

    def abstain(self, seat: str) -> None:
        """`seat` will have no ballot in this round."""
        self.pending -= 1
        self.silent.add(seat)

    def refuse(self, seat: str, words: str) -> None:
        self.refusals[seat] = words
        self.abstain(seat)

    def keep_private(self, seats: Iterable[str]) -> None:
        self.private = frozenset(seats)

    @property
    def winner(self) -> str | None:
        return self.leader if self.top >= self.quorum else None

    @property
    def unreachable(self) -> bool:
        return self.top + self.pending < self.quorum

    def hopeless(self, needed: int) -> bool:
        """Whether both a quorum and `needed` ballots of any kind are out of reach."""
        return self.unreachable and len(self.ballots) + self.pending < needed

    def stands_in(self, key: str, unit: str) -> bool | None:
        """Whether `key` has a quorum in `unit`, or more ballots than in any other. `None` while that may change."""
        units = self.units.get(key, Counter())
        bare = self.counts.get(key, 0) - max(units.values(), default=0)
        lacking = self.quorum - bare - units[unit]
        if lacking <= 0:
            return True
        leads = unit_leads(units, unit, self.pending)
        return None if not leads and lacking <= self.pending else leads

    def in_roster_order(self) -> list[Voted]:
        return [self.ballots[seat] for seat in self.seats if seat in self.ballots]

    def in_turn(self) -> list[Voted]:
        """The ballots in roster order, up to the first seat still unheard. Later arrivals can only extend it."""
        heard = takewhile(lambda seat: seat in self.ballots or seat in self.silent, self.seats)
        return [self.ballots[seat] for seat in heard if seat in self.ballots]

    def keys_by_seat(self) -> dict[str, str]:
        return {seat: ballot.key for seat, ballot in self.ballots.items()}

    def standings(self) -> dict[str, int]:
        """The counts, largest first, in an order that does not depend on arrival."""
        return dict(sorted(self.counts.items(), key=lambda item: (-item[1], item[0])))

    def backers(self, key: str) -> list[Voted]:
        """The ballots that count for `key`, in roster order."""
        counted = ("", self._unit_of(key))
        return [ballot for ballot in self.in_roster_order() if ballot.key == key and ballot.unit in counted]

    def _unit_of(self, key: str) -> str:
        """The commonest unit among the ballots for `key`, or the first in the alphabet of those that tie."""
        units = self.units.get(key)
        if not units:
            return ""
        return min(units, key=lambda unit: (-units[unit], unit))


class PrefixTally(Tally):
    """Also counts a `prefix` of the roster, which stops growing at the first unheard seat, or once it `is_enough`.

    Short replies arrive first, so counting in order of arrival would favour them, and break S5.
    """

    def __init__(self, seats: Sequence[str], quorum: int, round: int, is_enough: Callable[[Tally], bool]) -> None:
        super().__init__(seats, quorum, round)
        self.prefix = Tally(seats, quorum, round)
        self._is_enough = is_enough

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        self._extend()

    def abstain(self, seat: str) -> None:
        super().abstain(seat)
        self._extend()

    def stands_in(self, key: str, unit: str) -> bool | None:
        units = self.prefix.units.get(key)
        return not units or unit_leads(units, unit, unheard=0)

    def _extend(self) -> None:
        while self.prefix.pending and not self._is_enough(self.prefix):
            seat = self.seats[-self.prefix.pending]  # The first that the prefix lacks.
            if seat in self.ballots:
                self.prefix.add(self.ballots[seat])
            elif seat in self.silent:
                self.prefix.abstain(seat)
            else:
                return


class Sieve(Tally):
    """Keeps every ballot, and passes on to `inner` those that it `passes`. To `inner`, any other is silence."""

    def __init__(self, inner: Tally, passes: Callable[[Voted], bool]) -> None:
        super().__init__(inner.seats, inner.quorum, inner.round)
        self._inner = inner
        self._passes = passes

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        if self._passes(ballot):
            self._inner.add(ballot)
        else:
            self._inner.abstain(ballot.call.seat)

    def abstain(self, seat: str) -> None:
        super().abstain(seat)
        self._inner.abstain(seat)

    def keep_private(self, seats: Iterable[str]) -> None:
        super().keep_private(seats)
        self._inner.keep_private(self.private)

    def stands_in(self, key: str, unit: str) -> bool | None:
        return self._inner.stands_in(key, unit)


def unit_leads(by_unit: Counter[str], unit: str, unheard: int) -> bool | None:
    """Whether `unit` ends ahead of every other, wherever the `unheard` amount goes. `None` if that depends on it."""
    rival = max((amount for other, amount in by_unit.items() if other != unit), default=0)
    lead = by_unit[unit] - rival
    if lead > unheard:
        return True
    return None if lead + unheard > 0 else False


def most_written(backers: Sequence[Voted]) -> Voted:
    """Among ballots with one key, the first whose whole value the most of them wrote."""
    if len({ballot.value for ballot in backers}) == 1:
        return backers[0]
    written = Counter(ballot.value for ballot in backers)
    return max(backers, key=lambda ballot: written[ballot.value])
