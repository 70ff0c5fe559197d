"""`Fields(...)`: an answer type that is decided field by field, and the protocol that does it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from consensus.answers.json_schema import SchemaReader
from consensus.answers.kinds import Answer, reader_for
from consensus.answers.objects import ObjectReader
from consensus.answers.reader import Reader
from consensus.machine.effects import Ask
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import Feature, Support
from consensus.machine.verdict import Verdict
from consensus.protocol import Protocol
from consensus.protocols.fields import prompts
from consensus.protocols.fields.explain import explain_fields
from consensus.protocols.fields.job import merged
from consensus.protocols.fields.parts import Part, Treatment
from consensus.protocols.fields.readers import FieldsReader, SettlingReader
from consensus.protocols.fields.script import MERGE, SETTLE, script
from consensus.sources.source import Source
from consensus.tasks import blocking

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

MAX_SEATS = 100  # Every seat's rows are compared with every other's.


class HasNoFields(ValueError):
    """The type is a single value, or a choice between objects."""


class Fields(Answer[T]):
    """An object or a list, of which each field is voted on by itself. `treatments` maps paths to how they compare."""

    is_decided_in_parts = True

    @overload
    def __init__(self, type: TypeForm[T], treatments: Mapping[str, Treatment] | None = None) -> None: ...
    @overload
    def __init__(self: Fields[Any], type: object, treatments: Mapping[str, Treatment] | None = None) -> None: ...
    def __init__(self, type: object, treatments: Mapping[str, Treatment] | None = None) -> None:
        if not isinstance(treatments, Mapping | None):
            raise ValueError("Give the treatments as a mapping from paths, such as {'lines.*.sku': 'key'}.")
        self._type, self._treatments = type, dict(treatments or {})
        whole = None if isinstance(type, Answer) else reader_for(type)
        form = whole.form if isinstance(whole, ObjectReader | SchemaReader) else None
        if form is None or form.kind == "leaf":
            raise HasNoFields(
                "Fields takes one kind of object or list: a pydantic model, a dataclass, a container type or a JSON "
                f"Schema. {type!r:.200} is not one, so pass it as answer= by itself."
            )
        given = {path: blocking(how) if callable(how) else how for path, how in self._treatments.items()}
        named = {path: "a function" if callable(how) else how for path, how in self._treatments.items()}
        self._reader = FieldsReader(cast(Any, whole), Part.root(form, given), named)

    def __repr__(self) -> str:
        return f"Fields({getattr(self._type, '__name__', self._type)}, {self._treatments!r})"

    def reader(self) -> FieldsReader:
        return self._reader

    def protocol(self) -> Protocol:
        return FieldsProtocol()


class FieldsProtocol(Protocol):
    name = "fields"
    selectable = False
    _supports = Support(
        "Fields decides each field by a quorum",
        Feature.ANY_ANSWER | Feature.WEIGHTS | Feature.ROUNDS | Feature.STAGED | Feature.TEMPORAL,
        most_seats=MAX_SEATS,
        hints={"rule": "For a score, treat it as 'median'."},
    )

    def script(self, settings: Settings, seed: int) -> Script:
        return script(settings)

    def most_steps(self, settings: Settings) -> int:
        return 2 * settings.rounds

    def reader_checking(self, source: Source, answer: Reader[Any]) -> Reader[Any]:
        return cast(FieldsReader, answer).checking(source)

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        return SettlingReader(cast(FieldsReader, answer), ask.brief["disputed"]) if ask.call.phase == SETTLE else answer

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        return prompts.settle(answer.wanted, ask.brief["disputed"]) if ask.call.phase == SETTLE else answer.instructions

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        return super().most_instruction_bytes(answer) + len(prompts.SETTLE + prompts.ROWS)

    def jobs(self, settings: Settings, seed: int, answer: Reader[Any]) -> Mapping[str, Callable[[Any], Any]]:
        return {MERGE: partial(merged, cast(FieldsReader, answer), settings)}

    def explain(self, verdict: Verdict) -> Iterable[str]:
        return explain_fields(verdict)
