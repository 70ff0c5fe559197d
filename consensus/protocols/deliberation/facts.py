"""Facts, typed or free, and the readers that turn a seat's reply into its rows of the ledger."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, get_args

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from consensus.answers.canonical import Unreadable, canonical, fold
from consensus.answers.objects import StructuredReader, validation_problem
from consensus.machine.digest import quote
from consensus.protocols.deliberation import prompts
from consensus.protocols.deliberation.ledger import COPIED, MAX_NUMBER, Column, Merge, gist
from consensus.protocols.deliberation.sentences import on_one_line

MAX_FACT_CHARS = 2000

_NUMERIC = {
    "sum": ("integer", "number"),
    "minimum": ("integer", "number", "boolean"),
    "median": ("integer", "number", "boolean"),
}


@dataclass(frozen=True)
class Fact:
    """A typed fact, and how its reports are merged.

    `"sum"` adds the parts that seats hold. `"minimum"` and `"median"` choose among witnesses of the whole. `"owner"`
    takes the report of that seat alone, which may be of any `type` that pydantic reads from JSON.
    """

    merge: Merge
    type: Any = float
    _: KW_ONLY
    owner: str | None = None
    about: str = ""

    def __post_init__(self) -> None:
        if self.merge not in get_args(Merge):
            raise ValueError(f"A fact's merge rule must be one of {get_args(Merge)}; got {self.merge!r}.")
        if (self.merge == "owner") != (self.owner is not None):
            raise ValueError('The rule "owner" and the keyword owner= go together: Fact("owner", int, owner="ann").')
        try:
            kind = _typed(self.type)[1].get("type")
        except (PydanticUserError, TypeError):
            raise ValueError(f"A fact cannot be of type {self.type!r}. Use one such as int or list[str].") from None
        if self.merge != "owner" and kind not in _NUMERIC[self.merge]:
            raise ValueError(f'The {self.merge} needs int or float, not {self.type!r}. For other types use "owner".')

    @property
    def column(self) -> Column:
        return Column(self.merge, self.owner)

    @property
    def schema(self) -> dict[str, Any]:
        return _typed(self.type)[1]


@lru_cache(maxsize=256)
def _typed(kind: Any) -> tuple[TypeAdapter[Any], dict[str, Any]]:
    adapter: TypeAdapter[Any] = TypeAdapter(kind)
    return adapter, adapter.json_schema()


class ReportReader(StructuredReader[dict[str, Any]]):
    """Reads what a seat adds to the ledger. The value is a `Report`.

    Only a seat that is `correcting` is asked for a reason, its objection. A small model that is asked for one as it
    discloses puts its fact there, where nobody sees it.
    """

    def _ask_for(self, schema: dict[str, Any], wanted: str, *, correcting: bool) -> None:
        self._set_schema(schema)
        self.wanted = wanted
        if not correcting:
            del self.reply_schema["properties"]["reason"]
            self.reply_schema["required"] = ["answer"]
            self.instructions = f'Reply with one JSON object and nothing else. Its "answer" must be {wanted}.'

    def own_key(self, value: dict[str, Any]) -> str:
        return canonical(value)

    def unreadable(self, problem: str = "that answer is not allowed") -> Unreadable:
        return Unreadable(f"{problem}; it must be {self.wanted.partition(':')[0]}")


class SentenceReader(ReportReader):
    """What a seat shares: those of its `own` sentences that it chooses by number, and any that it writes.

    A seat that has `told` some already is correcting, and may also retract. If those are exactly its own sentences, it
    is asked for none: a small model would fill any list with its opinions, which then pass for facts.
    """

    is_quick = True

    def __init__(self, most: int, own: Sequence[str] = (), told: Collection[str] | None = None) -> None:
        self._most = most
        self._own = list(map(on_one_line, own))
        self._told = set(told or ())
        self.has_told_all = bool(own) and self._told == set(self._own)
        correcting = told is not None
        listed = {"type": "array", "items": {"type": "string"}, "maxItems": most}
        if self.has_told_all:
            self._ask_for(listed | {"maxItems": 0}, "an empty list", correcting=correcting)
            return
        if not own and not correcting:
            self._ask_for(listed, f"a list of up to {most} facts, each a sentence that stands alone", correcting=False)
            return
        parts: dict[str, Any] = {"add": listed, "retract": listed} if correcting else {"add": listed}
        if own:
            number = {"type": "integer", "minimum": 1, "maximum": len(own)}
            parts = {"choose": {"type": "array", "items": number, "maxItems": min(most, len(own))}, **parts}
        schema = {"type": "object", "properties": parts, "required": list(parts), "additionalProperties": False}
        self._ask_for(schema, prompts.sharing(most, choosing=bool(own), correcting=correcting), correcting=correcting)

    def from_data(self, data: object) -> dict[str, Any]:
        """Only "choose" copies: a number anywhere else may be a count of something, and must disclose nothing (D3)."""
        parts = data if isinstance(data, Mapping) else {"add": data}
        if parts.keys() - {"choose", "add", "retract"}:
            raise self.unreadable()
        shared = dict.fromkeys([*self._chosen(parts.get("choose")), *self._written(parts.get("add"))], True)
        retracted = dict.fromkeys(self._written(parts.get("retract")))
        if max(len(shared), len(retracted)) > self._most:
            raise Unreadable(f"give at most {self._most} sentences at a time")
        copied = self._copies(shared.keys(), retracted.keys())
        written = {sentence: True for sentence in shared if sentence not in copied}
        return {sentence: None for sentence in retracted if sentence not in shared} | copied | written

    def _copies(self, shared: Collection[str], retracted: Collection[str]) -> dict[str, Any]:
        """In the order of the text, among those that were told before, since a sentence may lean on the one above."""
        if not any(sentence in shared for sentence in self._own):
            return {}
        withdrawn = set(map(gist, retracted))
        kept = {sentence for sentence in self._told if gist(sentence) not in withdrawn}.union(shared)
        return {sentence: COPIED for sentence in self._own if sentence in kept}

    def _chosen(self, data: object) -> list[str]:
        if data is None:
            return []
        numbers: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
        if not all(type(number) is int and 1 <= number <= len(self._own) for number in numbers):
            wanted = f"numbers from 1 to {len(self._own)}" if self._own else "nothing, since you were told nothing"
            raise Unreadable(f'"choose" must list {wanted}')
        return [self._own[number - 1] for number in numbers]

    def _written(self, data: object) -> list[str]:
        if data is None:
            return []
        listed = [data] if isinstance(data, str) else data
        if not isinstance(listed, list | tuple) or not all(isinstance(item, str) for item in listed):
            raise self.unreadable()
        if any(len(item) > MAX_FACT_CHARS for item in listed):
            raise Unreadable(f"write sentences of at most {MAX_FACT_CHARS:,} characters each")
        return [on_one_line(item) for item in listed if item.strip()]


class TypedReader(ReportReader):
    """An object of the facts that one seat may write. A fact that is left out, or null, stays as it was."""

    def __init__(self, facts: Mapping[str, Fact], seat: str | None, *, correcting: bool = False) -> None:
        self._facts = {name: fact for name, fact in facts.items() if seat is None or fact.owner in (None, seat)}
        self._names = {fold(name): name for name in self._facts}
        properties = {name: dict(fact.schema) for name, fact in self._facts.items()}
        shared = {name: part for schema in properties.values() for name, part in schema.pop("$defs", {}).items()}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        groups: dict[str, list[str]] = {}
        for name, fact in self._facts.items():
            kind = fact.schema["type"] if len(fact.schema) == 1 and "type" in fact.schema else quote(fact.schema)
            notes = [kind, fact.about, "only your own part, never the total" if fact.merge == "sum" else ""]
            groups.setdefault("; ".join(filter(None, notes)), []).append(quote(name))
        wanted = "an object from names of facts to their values: leave out what you were not told." + "".join(
            f"\n- {', '.join(names)} ({notes})" for notes, names in groups.items()
        )
        self._ask_for(schema | ({"$defs": shared} if shared else {}), wanted, correcting=correcting)

    def from_data(self, data: object) -> dict[str, Any]:
        if data is None or data == []:
            return {}
        if not isinstance(data, Mapping):
            raise self.unreadable()
        report = {}
        for written, value in data.items():
            if value is not None:
                name = written if written in self._facts else self._names.get(fold(str(written)))
                if name is None:
                    raise Unreadable(f"{quote(str(written)[:80])} is not a fact that you may report")
                report[name] = self._value(name, value)
        return report

    def _value(self, name: str, written: object) -> Any:
        fact = self._facts[name]
        adapter, text = _typed(fact.type)[0], canonical(written)
        if len(text) > MAX_FACT_CHARS:
            raise Unreadable(f"{quote(name)} is longer than {MAX_FACT_CHARS:,} characters")
        try:
            value = json.loads(adapter.dump_json(adapter.validate_json(text), by_alias=True))
        except ValidationError as error:
            raise Unreadable(f"in {quote(name)}, {validation_problem(error)}") from None
        if fact.merge != "owner" and not fact.column.admits("", value):
            raise Unreadable(f"{quote(name)} must be a number of at most {MAX_NUMBER:.0e} in size")
        return value
