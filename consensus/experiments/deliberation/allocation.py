"""Two workers and a leader share out tasks. Each sees its own capacities and values, and part of what is shared."""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from consensus.experiments.deliberation.packing import Packing, Selection, listed
from consensus.experiments.deliberation.task import State
from consensus.protocols.deliberation import Fact

Costs = Mapping[str, Mapping[str, int]]  # Task -> resource -> amount.

_TASKS = ("cook", "clean", "pack", "drive", "order", "repair", "count", "serve", "file", "paint")
_OWN = ("time", "focus", "strength", "patience")
_SHARED = ("money", "fuel", "space", "tools")


class Member(NamedTuple):
    capacity: State
    fragment: State
    values: State


class Allocation(Packing):
    setting = "allocation"
    wanted = "an object that gives each member's list of tasks"
    leader = "leader"
    last_proposal_stands = True

    def __init__(self, id: str | int, own: Costs, shared: Costs, members: Sequence[Member]) -> None:
        """The last of `members` is the leader."""
        seats = [*(f"worker{number}" for number in range(1, len(members))), "leader"]
        self.id = id
        self.costs = {
            Selection(task, seat): {**{f"{seat}/{name}": need for name, need in own[task].items()}, **shared[task]}
            for task in own
            for seat in seats
        }
        part = Fact("sum", int, about="a shared resource")
        facts = {name: part for member in members for name in member.fragment}
        views = {}
        for seat, member in zip(seats, members, strict=True):
            private = {f"{seat}/{name}": amount for name, amount in (*member.capacity.items(), *member.values.items())}
            facts |= dict.fromkeys(private, Fact("owner", int, owner=seat, about="a capacity, or a value of a task"))
            views[seat] = {**member.fragment, **private}
        self.facts = facts
        self.views = views
        tasks = {"type": "array", "items": {"type": "string", "enum": list(own)}, "maxItems": len(own)}
        self.schema = {
            "type": "object",
            "properties": dict.fromkeys(seats, tasks),
            "required": seats,
            "additionalProperties": False,
        }
        self.question = (
            f"Give each task to at most one of the members {', '.join(seats)}, for the highest total value. A task "
            "earns its member's value of it, and uses that member's own capacities and some shared resources. A shared "
            "resource is the sum of the parts that the members see. A plan that exceeds any limit earns nothing. "
            "What tasks use:\n"
        ) + "\n".join(f"{task}: {listed(own[task])}; shared: {listed(shared[task])}" for task in own)

    def value(self, state: State, pick: Selection) -> int:
        return state.get(f"{pick.seat}/{pick.item}", 0)

    def picks(self, plan: Any) -> list[Selection]:
        return [Selection(task, seat) for seat, tasks in plan.items() for task in tasks]

    def plan(self, picks: Sequence[Selection]) -> Any:
        return {seat: sorted(pick.item for pick in picks if pick.seat == seat) for seat in self.views}


def draw_allocation(id: str, rng: random.Random, *, hard: bool) -> Allocation | None:
    """One candidate, or `None` if it does not pass its tier's filters."""
    own = {task: _own_costs(rng) for task in _TASKS}
    shared = {task: _shared_costs(rng) for task in _TASKS}
    worth = {task: rng.randint(4, 16) for task in _TASKS}
    members = [_member(rng, fragment, worth) for fragment in _fragments(rng, shared)]
    task = Allocation(id, own, shared, members)
    if not 6 <= len(task.picks(task.best(task.truth))) <= 9:
        return None
    if task.score(task.best(task.views["leader"])) > 75:  # The leader could do without the others.
        return None
    if hard and task.score(task.greedy(task.truth)) > 90:
        return None
    return task


def _own_costs(rng: random.Random) -> State:
    """Every task takes some time."""
    return {name: rng.randint(1 if name == "time" else 0, 3) for name in _OWN}


def _shared_costs(rng: random.Random) -> State:
    used = rng.sample(_SHARED, rng.randint(1, 2))
    return {name: rng.randint(1, 4) for name in used}


def _fragments(rng: random.Random, shared: Costs) -> list[State]:
    """There is too little of each resource for all tasks. The leader sees three fifths of it."""
    first, second, leader = {}, {}, {}
    for name in _SHARED:
        needed = sum(cost.get(name, 0) for cost in shared.values())
        total = needed * rng.randint(55, 95) // 100
        leader[name] = (6 * total + 5) // 10
        rest = total - leader[name]
        first[name] = rest // 2
        second[name] = rest - first[name]
    return [first, second, leader]


def _member(rng: random.Random, fragment: State, worth: Mapping[str, int]) -> Member:
    capacity = {name: rng.randint(3, 7) for name in _OWN}
    values = {task: worth[task] * rng.randint(6, 15) for task in _TASKS}
    return Member(capacity, fragment, values)
