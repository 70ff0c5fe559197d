"""What `answer=` accepts, and the reader for each."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum
from math import inf
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args, get_origin, overload

from pydantic import PydanticUserError

from consensus.answers.json_schema import SchemaReader
from consensus.answers.labels import BoolReader, LabelReader
from consensus.answers.objects import ObjectReader
from consensus.answers.reader import AgreeOn, Reader
from consensus.answers.scalars import NumberReader, StringReader

T = TypeVar("T")
N = TypeVar("N", bound=float)

Options = Iterable[str] | Mapping[str, str]


class Answer(Generic[T]):
    """An answer type that is described by a value, such as `Choice([...])`."""

    is_decided_in_parts: ClassVar[bool] = False  # If true, no other protocol and no `agree_on` can serve it.

    def with_options(self, options: Options) -> Any:
        """For a type that leaves its options open: the same, with these as its `options`."""
        return Choice(options)

    def reader(self) -> Reader[T] | None:
        """`None` when each question brings its own options."""
        raise NotImplementedError

    def protocol(self) -> Any:
        """The protocol that this answer type needs, if the plain vote cannot decide it."""
        return None


@dataclass(frozen=True, init=False)
class Choice(Answer[str]):
    """One of `options`. Without them, each call of `decide` gives its own."""

    options: tuple[str, ...] | None

    def __init__(self, options: Iterable[str] | None = None) -> None:
        if isinstance(options, str | set | frozenset):
            raise ValueError("Give the options as a list, such as ['refund', 'deny'].")
        object.__setattr__(self, "options", None if options is None else tuple(options))

    def reader(self) -> Reader[str] | None:
        return None if self.options is None else LabelReader(list(self.options))


class Estimate(Answer[N]):
    """A number from `low` to `high`, rounded to `step`. It is an `int` when all three are."""

    @overload
    def __init__(self: "Estimate[int]", low: int, high: int, *, step: int) -> None: ...
    @overload
    def __init__(self: "Estimate[float]", low: float, high: float, *, step: float | None = None) -> None: ...
    def __init__(self, low: float, high: float, *, step: float | None = None) -> None:
        if not -inf < low < high < inf:
            raise ValueError(f"An estimate needs finite bounds with low below high; got {low!r} and {high!r}.")
        if step is not None and not 0 < step <= high - low:
            raise ValueError(f"An estimate's step must be above 0 and at most {high - low!r}; got {step!r}.")
        self.low = low
        self.high = high
        self.step = step

    def __repr__(self) -> str:
        return f"Estimate({self.low!r}, {self.high!r}, step={self.step!r})"

    def reader(self) -> Reader[Any]:
        if all(isinstance(number, int) for number in (self.low, self.high, self.step)):
            return NumberReader(int, self.low, self.high, self.step)
        return NumberReader(float, self.low, self.high, self.step)


def reader_for(answer: Any, agree_on: AgreeOn = None) -> Reader[Any] | None:
    reader = _plain_reader(answer)
    if agree_on is not None and isinstance(answer, Answer) and answer.is_decided_in_parts:
        raise ValueError(
            f"{type(answer).__name__} compares answers in its own way, so leave out agree_on. "
            "With Fields, treat a field as 'free' to keep it out of the vote."
        )
    if reader is None or agree_on is None:
        return reader
    if not callable(agree_on):
        agree_on = [agree_on] if isinstance(agree_on, str) else sorted(agree_on)
        _check_names(agree_on, reader.fields)
    reader = copy.copy(reader)
    reader.agree_on = agree_on
    reader.is_quick = False
    return reader


def _check_names(agree_on: Sequence[str], fields: Sequence[str]) -> None:
    if not fields:
        raise ValueError("agree_on names fields, but this answer type has none. Pass a function, or leave it out.")
    if not agree_on:
        raise ValueError(f"agree_on is empty, so any two answers would match. Name some of {fields}.")
    for name in agree_on:
        if name not in fields:
            close = get_close_matches(name, fields, n=1) or fields
            raise ValueError(f"agree_on names {name!r}, which is not a field. Did you mean {' or '.join(close)}?")


def _plain_reader(answer: Any) -> Reader[Any] | None:
    answer = getattr(answer, "__value__", answer)  # A `type` alias.
    if isinstance(answer, Answer):
        return answer.reader()
    if isinstance(answer, Mapping):
        return SchemaReader(answer)
    if get_origin(answer) is Literal:
        return LabelReader(list(get_args(answer)))
    if isinstance(answer, type) and issubclass(answer, Enum):
        return LabelReader(list(answer), answer.__members__)
    if answer is bool:
        return BoolReader()
    if answer is int or answer is float or answer is Decimal:
        return NumberReader(answer)
    if answer is str:
        return StringReader()
    hint = "Use a Literal, Enum, bool, number, str, pydantic model, dataclass, Choice([...]), Estimate(...) or Text()."
    if not (isinstance(answer, type) or get_origin(answer)):
        raise ValueError(f"answer={answer!r} is not an answer type. {hint}")
    try:
        return ObjectReader(answer)
    except PydanticUserError:
        raise ValueError(f"answer={answer!r} cannot be read from JSON. {hint}") from None
