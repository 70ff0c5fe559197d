"""The 180 seeded tasks, and tasks from files."""

import json
import os
import random
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from hashlib import sha256
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from consensus.experiments.deliberation.allocation import Allocation, Member, draw_allocation
from consensus.experiments.deliberation.hidden import HiddenProfile
from consensus.experiments.deliberation.menu import Menu, draw_menu
from consensus.experiments.deliberation.task import Task
from consensus.fingerprint import digest
from consensus.machine.seeds import mix
from consensus.text_files import read_text

SUITE_SIZE = 180

_DRAWS: dict[str, Callable[..., Task | None]] = {
    "numeric": partial(draw_menu, semantic=False),
    "semantic": partial(draw_menu, semantic=True),
    "allocation": draw_allocation,
}


def suite(limit: int | None = None) -> list[Task]:
    """Settings and tiers take turns, so that the first `limit` tasks are a balanced sample."""
    return [_task(place) for place in range(SUITE_SIZE)[:limit]]


@cache
def _task(place: int) -> Task:
    setting = list(_DRAWS)[place % 3]
    tier = ("core", "hard")[place // 3 % 2]
    id = f"{setting}-{tier}-{place // 6:02}"
    rng = random.Random(mix(id))
    task = None
    while task is None:
        task = _DRAWS[setting](id, rng, hard=tier == "hard")
    task.tier = tier
    return task


def fingerprint(tasks: Sequence[Task]) -> str:
    """A hash of all that seats are told."""
    told = [[task.id, task.question, task.schema, task.views, task.unit] for task in tasks]
    return sha256(json.dumps(told).encode()).hexdigest()[:16]


def hash_of_clues(tasks: Sequence[Task]) -> str:
    """A hidden profile's views only number its clues, and nobody is told its answer."""
    hidden = []
    for task in tasks:
        if isinstance(task, HiddenProfile):
            known = dict.fromkeys(task.facts, 1)
            hidden.append([[task.statement(clue, 1) for clue in known], task.solve(known)])
    return digest(hidden)


# Exact search takes time exponential in the number of items.
MAX_DISHES = 32
MAX_JOBS = 12
MAX_MEMBERS = 4

Amounts = dict[str, Annotated[int, Field(ge=0, le=10**12)]]
Pair = Annotated[list[Amounts], Field(min_length=2, max_length=2)]


class _MenuGame(BaseModel):
    id: str | int
    ingredients: list[str]
    recipes: dict[str, Amounts] = Field(max_length=MAX_DISHES)
    stock_fragments: Pair
    guest_values_x100: Pair

    def task(self) -> Task:
        menu = Menu(self.id, self.ingredients, self.recipes, self.stock_fragments, self.guest_values_x100)
        menu.unit = 200
        return menu


class _Agent(BaseModel):
    private_capacity_x10: Amounts
    public_fragment_x10: Amounts
    values_x100: Amounts


class _AllocationGame(BaseModel):
    id: str | int
    leader: int = Field(ge=0)
    private_costs_x10: dict[str, Amounts] = Field(max_length=MAX_JOBS)
    public_costs_x10: dict[str, Amounts]
    agents: list[_Agent] = Field(min_length=2, max_length=MAX_MEMBERS)

    def task(self) -> Task:
        members = [Member(a.private_capacity_x10, a.public_fragment_x10, a.values_x100) for a in self.agents]
        members.append(members.pop(self.leader))
        allocation = Allocation(self.id, self.private_costs_x10, self.public_costs_x10, members)
        allocation.unit = 100
        return allocation


class _Profile(BaseModel):
    id: str | int
    description: str
    shared_information: list[str]
    hidden_information: list[str] = Field(min_length=2)
    possible_answers: list[str]
    correct_answer: str

    def task(self) -> Task:
        told = self.description, self.shared_information, self.hidden_information
        return HiddenProfile(self.id, *told, self.possible_answers, self.correct_answer)


_FORMATS: dict[str, type[_MenuGame | _AllocationGame | _Profile]] = {
    "recipes": _MenuGame,
    "agents": _AllocationGame,
    "hidden_information": _Profile,
}


def load_tasks(path: str | os.PathLike[str], limit: int | None = None) -> list[Task]:
    """Wang et al.'s menu or allocation games, or HiddenBench. A `limit` takes a seeded sample, in seeded order."""
    try:
        entries = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}. It must be one list of tasks.") from None
    if not isinstance(entries, list) or not entries:
        raise ValueError(f"{path} holds no tasks. It must be one JSON list of them.")
    places = list(range(len(entries)))
    if limit is not None:
        places = sorted(places, key=lambda place: mix("sample", place))[:limit]
    tasks: dict[str | int, Task] = {}
    for place in places:
        try:
            task = _parsed(entries[place])
            if tasks.setdefault(task.id, task) is not task:
                raise ValueError(f"another task has the id {task.id!r}")
        except ValueError as error:
            raise ValueError(f"{path}, task {place + 1}: {error}. Correct it, or remove it.") from None
    return list(tasks.values())


def _parsed(entry: Any) -> Task:
    kinds = [kind for key, kind in _FORMATS.items() if isinstance(entry, Mapping) and key in entry]
    if not kinds:
        raise ValueError(f"a task is an object with one of the keys {', '.join(_FORMATS)}")
    try:
        task = kinds[0].model_validate(entry).task()
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    except LookupError as error:
        raise ValueError(f"its tables do not name the same things ({error})") from None
    if unknown := [fact for view in task.views.values() for fact in view if fact not in task.facts]:
        raise ValueError(f"its tables do not name the same things ({unknown[0]!r})")
    if task.optimum <= 0:
        raise ValueError("no plan earns anything")
    return task
