"""What menus and allocations share: take each item in at most one way, within limits, for the most value."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from consensus.experiments.deliberation.task import State, Task


class Selection(NamedTuple):
    item: str
    seat: str = ""


class _Way(NamedTuple):
    value: int
    cost: int
    pick: Selection


class Packing(Task):
    costs: Mapping[Selection, Mapping[str, int]]  # What each pick uses of the facts that are limits.

    @abstractmethod
    def value(self, state: State, pick: Selection) -> int: ...

    @abstractmethod
    def picks(self, plan: Any) -> list[Selection]: ...

    @abstractmethod
    def plan(self, picks: Sequence[Selection]) -> Any: ...

    @property
    def limits(self) -> list[str]:
        return list(dict.fromkeys(limit for cost in self.costs.values() for limit in cost))

    def violations(self, state: State, plan: Any) -> list[str]:
        picks = self.picks(plan)
        found = [f"{pick.item} is unknown" for pick in picks if pick not in self.costs]
        found += [f"{item} is repeated" for item, times in Counter(pick.item for pick in picks).items() if times > 1]
        used = Counter[str]()
        for pick in picks:
            used.update(self.costs.get(pick, {}))
        over = ((limit, need) for limit, need in used.items() if need > max(0, state.get(limit, 0)))
        return found + [f"needs {need} of {limit}, but there is {state.get(limit, 0)}" for limit, need in over]

    def reward(self, state: State, plan: Any) -> int:
        return sum(self.value(state, pick) for pick in self.picks(plan))

    def greedy(self, state: State) -> Any:
        """The most valuable pick that still fits, again and again."""
        taken: list[Selection] = []
        for pick in sorted(self.costs, key=lambda pick: -self.value(state, pick)):
            if self.value(state, pick) > 0 and not self.violations(state, self.plan([*taken, pick])):
                taken.append(pick)
        return self.plan(taken)

    def solve(self, state: State) -> Any:
        return self.pack(state, {pick: self.value(state, pick) for pick in self.costs})

    def pack(self, state: State, values: Mapping[Selection, int]) -> Any:
        """Branch and bound. All limits share one integer, each under a guard bit that an overdraft clears."""
        plenty = sum(sum(cost.values()) for cost in self.costs.values())
        width = plenty.bit_length()
        shift = {limit: place * (width + 1) for place, limit in enumerate(self.limits)}

        def packed(amounts: Mapping[str, int]) -> int:
            return sum(amount << shift[limit] for limit, amount in amounts.items())

        guards = packed(dict.fromkeys(shift, 1 << width))
        full = guards + packed({limit: min(max(0, state.get(limit, 0)), plenty) for limit in shift})
        ways: dict[str, list[_Way]] = {}  # By item, the most valuable first.
        for pick in sorted(values, key=lambda pick: -values[pick]):
            cost = packed(self.costs[pick])
            if values[pick] > 0 and (full - cost) & guards == guards:
                ways.setdefault(pick.item, []).append(_Way(values[pick], cost, pick))
        items = list(ways.values())
        best_values = [item[0].value for item in items]
        hope = [sum(best_values[place:]) for place in range(len(items))]  # The most that the items from there add.
        most = 0
        best: tuple[Selection, ...] = ()

        def branch(start: int, room: int, total: int, taken: tuple[Selection, ...]) -> None:
            nonlocal most, best
            if total > most:
                most, best = total, taken
            for place in range(start, len(items)):
                if total + hope[place] <= most:
                    return
                for value, cost, pick in items[place]:
                    if (room - cost) & guards == guards:
                        branch(place + 1, room - cost, total + value, (*taken, pick))

        branch(0, full, 0, ())
        return self.plan(best)


def listed(costs: Mapping[str, int]) -> str:
    return ", ".join(f"{need} {name}" for name, need in costs.items() if need) or "nothing"
