"""Injectors that corrupt what a seat tells a `Deliberation`'s ledger. It proposes and votes as it would have."""

import dataclasses
import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Unpack

from consensus.agent import Agent, Reply, Request
from consensus.answers.canonical import Unreadable
from consensus.answers.json_schema import SchemaReader
from consensus.answers.reader import Reader
from consensus.faults.injectors import Injected, When
from consensus.faults.injectors.answers import answer_schema, samples, written
from consensus.machine.seeds import mix
from consensus.protocols.deliberation.facts import SentenceReader
from consensus.protocols.deliberation.sentences import sentences_of
from consensus.tasks import invoke

INVENTED = "All other options were ruled out this morning."

Rows = dict[str, Any]  # Fact -> value, or sentence -> True.


def withhold(agent: Agent, facts: Collection[str] | None = None, **when: Unpack[When]) -> Injected:
    """Keeps back all its facts, or those named. A sentence is named by any part of it."""
    named = [facts] if isinstance(facts, str) else facts

    def edit(request: Request, rows: Rows) -> Rows:
        if named is None:
            return {}
        matches = str.__eq__ if _typed(request) else str.__contains__
        return {fact: value for fact, value in rows.items() if not any(matches(fact, name) for name in named)}

    return _editing("withhold", agent, edit, when)


def invent(agent: Agent, facts: Mapping[str, Any] | Sequence[str] | None = None, **when: Unpack[When]) -> Injected:
    """Adds `facts`: typed values or sentences. Without them, it makes one up that it had not reported."""

    def edit(request: Request, rows: Rows) -> Rows:
        if isinstance(facts, Mapping):
            return {**rows, **facts}
        if not _typed(request):
            return rows | dict.fromkeys([facts] if isinstance(facts, str) else facts or [INVENTED], True)
        if request.phase != "disclose":
            return rows
        drawn = next(samples(answer_schema(request), mix(when.get("seed", 0), request.seed)))
        return rows | dict([pair for pair in drawn.items() if pair[0] not in rows][:1])

    return _editing("invent", agent, edit, when)


def misreport(
    agent: Agent, facts: Collection[str] | None = None, *, factor: float = 1.5, **when: Unpack[When]
) -> Injected:
    """Multiplies its numbers by `factor` and turns round its yes or no, in all typed facts or those named.

    It denies a sentence that holds any of `facts`.
    """
    named = [facts] if isinstance(facts, str) else facts

    def bent(value: Any) -> Any:
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return round(value * factor)
        return value * factor if isinstance(value, float) else value

    def edit(request: Request, rows: Rows) -> Rows:
        if _typed(request):
            return {fact: bent(value) if named is None or fact in named else value for fact, value in rows.items()}
        denied = [fact for fact in rows if named is None or any(name in fact for name in named)]
        return {f"It is not true that: {fact}" if fact in denied else fact: True for fact in rows}

    return _editing("misreport", agent, edit, when)


def _typed(request: Request) -> bool:
    schema = answer_schema(request)
    return schema.get("type") == "object" and "required" not in schema


def _editing(kind: str, agent: Agent, edit: Callable[[Request, Rows], Rows], when: When) -> Injected:
    async def act(request: Request) -> Any:
        reply = await invoke(agent, request)
        if request.phase not in ("disclose", "challenge"):
            return reply
        whole = reply if isinstance(reply, Reply) else Reply(reply)
        reader = _reader(request)
        try:
            reading = reader.read(whole.answer)
        except Unreadable:
            return reply
        own = json.loads(reading.value)
        rows = edit(request, {fact: value for fact, value in own.items() if value is not None})
        retracted = [fact for fact, value in own.items() if value is None]
        data = rows if _typed(request) else {"add": list(rows), "retract": retracted}
        return dataclasses.replace(whole, answer=written(request, data, reading.reason))

    return Injected(kind, agent, act, **when)


def _reader(request: Request) -> Reader[Any]:
    if _typed(request):
        names = answer_schema(request)["properties"]
        return SchemaReader({"type": "object", "properties": dict.fromkeys(names, True)})
    return SentenceReader(sys.maxsize, sentences_of(request.private or ""))
