"""Injectors for objects: each sends its agent's own answer with something wrong. Those with one `seed` collude."""

import random
from collections.abc import Callable, Iterator
from typing import Any, Unpack

from consensus.agent import Agent, Reply, Request
from consensus.faults.injectors import Injected, When
from consensus.faults.injectors.answers import changed, stated, written
from consensus.faults.injectors.quoting import misquoted, source_in
from consensus.machine.seeds import mix
from consensus.tasks import invoke

_ANOTHER: Any = object()

_Place = tuple[Any, Any]  # A container, and a name or an index in it.
_Edit = Callable[[list[_Place], random.Random, Request], None]


def change_field(agent: Agent, path: str | None = None, value: Any = _ANOTHER, **when: Unpack[When]) -> Injected:
    """Changes one field, such as "total" or "lines.*.price". Without a `path`, any one."""

    def change(places: list[_Place], rng: random.Random, request: Request) -> None:
        if leaves := [(held, at) for held, at in places if path or not isinstance(held[at], dict | list | None)]:
            held, at = rng.choice(leaves)
            held[at] = changed(held[at]) if value is _ANOTHER else value

    return _editing("change_field", agent, path, change, when)


def misquote(agent: Agent, path: str | None = None, **when: Unpack[When]) -> Injected:
    """Replaces each text and number at `path` by another from the source. Without a `path`, all of them."""

    def replace(places: list[_Place], rng: random.Random, request: Request) -> None:
        source = source_in(request)
        for held, at in places if path else places[:1]:  # The first place is the whole answer.
            held[at] = misquoted(held[at], source, rng)

    return _editing("misquote", agent, path, replace, when)


def invent_row(agent: Agent, path: str | None = None, row: Any = _ANOTHER, **when: Unpack[When]) -> Injected:
    """Adds a row that shares no value with the one it is modelled on."""

    def invent(rows: list[Any], at: int) -> None:
        rows.insert(at, changed(rows[at]) if row is _ANOTHER else row)

    fewest = 1 if row is _ANOTHER else 0
    return _editing("invent_row", agent, path, _on_a_row(invent, fewest), when)


def drop_row(agent: Agent, path: str | None = None, **when: Unpack[When]) -> Injected:
    """Leaves out one row."""
    return _editing("drop_row", agent, path, _on_a_row(list.pop), when)


def repeat_row(agent: Agent, path: str | None = None, **when: Unpack[When]) -> Injected:
    """Writes one row twice."""
    return _editing("repeat_row", agent, path, _on_a_row(lambda rows, at: rows.insert(at, rows[at])), when)


def half_way_row(agent: Agent, path: str | None = None, **when: Unpack[When]) -> Injected:
    """Replaces two neighbouring rows by one that has half of the fields of each, in the hope of joining them."""

    def blend(rows: list[Any], at: int) -> None:
        at = min(at, len(rows) - 2)
        first, second = rows[at : at + 2]
        if isinstance(first, dict) and isinstance(second, dict):
            rows[at : at + 2] = [first | {name: second[name] for name in sorted(second)[1::2]}]

    return _editing("half_way_row", agent, path, _on_a_row(blend, fewest=2, of=dict), when)


def _on_a_row(edit: Callable[[list[Any], int], object], fewest: int = 1, of: type = object) -> _Edit:
    def on_a_list(places: list[_Place], rng: random.Random, request: Request) -> None:
        lists = [held[at] for held, at in places if isinstance(held[at], list) and len(held[at]) >= fewest]
        if lists := [rows for rows in lists if all(isinstance(row, of) for row in rows)]:
            rows = rng.choice(lists)
            edit(rows, rng.randrange(len(rows) or 1))

    return on_a_list


def _editing(kind: str, agent: Agent, path: str | None, edit: _Edit, when: When) -> Injected:
    async def act(request: Request) -> Any:
        reply = await invoke(agent, request)
        answers = stated(request, reply)
        if not answers:
            return reply
        places = [place for steps, place in _places(answers, 0, []) if path is None or _matches(path, steps)]
        edit(places, random.Random(mix(when.get("seed", 0), str(request.question))), request)
        text = written(request, answers[0], "I checked every field.")
        if not isinstance(reply, Reply):
            return text
        return Reply(text, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, dollars=reply.dollars)

    return Injected(kind, agent, act, **when)


def _places(held: Any, at: Any, steps: list[str]) -> Iterator[tuple[list[str], _Place]]:
    """A later round's answer has whole paths as its names, and they count as their steps."""
    yield steps, (held, at)
    inner = held[at]
    if isinstance(inner, dict):
        for name in sorted(inner):
            yield from _places(inner, name, [*steps, *name.split(".")])
    elif isinstance(inner, list):
        for index in range(len(inner)):
            yield from _places(inner, index, [*steps, str(index)])


def _matches(path: str, steps: list[str]) -> bool:
    wanted = path.split(".") if path else []
    return len(wanted) == len(steps) and all(one in ("*", step) for one, step in zip(wanted, steps, strict=True))
