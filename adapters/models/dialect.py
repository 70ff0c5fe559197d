"""How a seat gets past a server's refusals, which cost nothing, and what it learns from them.

If the complaint names a part of the request, that part is changed. If not, the request goes once without any of its
options. Should that work, the next such request leaves them out one at a time, and so finds the one to blame.
Only what a server has accepted is remembered, only for requests with the same options, and not for long.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import combinations
from math import inf
from time import monotonic
from typing import NamedTuple

from consensus.adapters.models import history
from consensus.adapters.models.history import Body
from consensus.adapters.models.lessons import LESSONS, TOKEN_FIELDS, Lesson, without_seed
from consensus.adapters.models.options import CACHE_MARKS, SCHEMA, SEED, OptionalPart, OptionalParts, is_optional
from consensus.adapters.models.token_cap import TokenCap

MOST_REMEMBERED_VALUES = 256
# A refusal may have been chance, and a server may be upgraded.
MEMORY_SECONDS = 600.0
MOST_VARIANTS = 40

_MOST_TO_PAIR = 6
_NAMES_THE_SCHEMA = re.compile(r"schema|grammar|(?:response|output|text).?(?:format|mime|config)|json.?mode", re.I)
_WITH_A_DIGIT = re.compile(r"\b\w*\d\w*")
# The request may be too large for the context, the rate limit or the credit, since each of those counts the cap in.
_TOO_LARGE = (402, 413, 429)
_NAMES_THE_MARKS = re.compile(r"cache", re.I)


def may_be_the_schema(status: int | None, complaint: str) -> bool:
    """Whether to try without it. Ollama answers 500 to a schema that it cannot compile, but most 500s are outages."""
    return status in (400, 422) or (status == 500 and _NAMES_THE_SCHEMA.search(complaint) is not None)


class Suspicion(Enum):
    """Which earlier requests worked once all their options were left out."""

    NONE = auto()
    OF_THIS_SETTING = auto()
    OF_THIS_SHAPE = auto()


class Complaint(NamedTuple):
    status: int
    text: str
    is_overflow: bool

    @property
    def gist(self) -> str:
        """What stays the same when a server repeats itself, but with a new request id or time."""
        return _WITH_A_DIGIT.sub("", self.text)

    def names(self, word: object) -> bool:
        return re.search(rf"\b{word}\b", self.text, re.I) is not None


@dataclass(frozen=True, slots=True)
class RequestVariant:
    """One way to send a request."""

    cap: int
    lessons: frozenset[Lesson]
    left_out: frozenset[OptionalPart] = frozenset()
    has_calls_as_text: bool = False

    def keeps(self, name: str, value: object) -> bool:
        if not any(option.name == name for option in self.left_out):
            return True
        return OptionalPart.of(name, value) not in self.left_out

    def without(self, *options: OptionalPart) -> "RequestVariant":
        return replace(self, left_out=self.left_out.union(options))

    def applied(self, body: Body) -> Body:
        if self.has_calls_as_text:
            body = history.with_calls_as_text(body)
        if not (self.lessons or self.left_out):
            return body
        if not self.keeps(SEED, value=True):
            body = without_seed(body)
        for lesson in LESSONS:
            if lesson in self.lessons:
                body = lesson.change(body)
        return {name: value for name, value in body.items() if not is_optional(name) or self.keeps(name, value)}


class Dialect:
    """What one seat knows of its server. Seats run on several threads, so no container here is changed in place."""

    def __init__(self, lessons: frozenset[Lesson]) -> None:
        self._given = lessons
        self._forget()

    def _forget(self) -> None:
        self._lessons = self._given
        # Both go by the `setting` or the `shape` of a request's options.
        self._refused: dict[int, frozenset[OptionalPart]] = {}
        self._suspected: tuple[int, ...] = ()  # These work without any option, but we do not know which is to blame.
        self._expiry = inf

    def first_variant(self, options: OptionalParts, cap: int) -> RequestVariant:
        if monotonic() > self._expiry:
            self._forget()
        variant = RequestVariant(cap, self._lessons)
        if not self._refused:
            return variant
        return variant.without(*self._refused.get(options.setting, ()), *self._refused.get(options.shape, ()))

    def suspicion(self, options: OptionalParts) -> Suspicion:
        if not self._suspected:
            return Suspicion.NONE
        if options.shape in self._suspected:
            return Suspicion.OF_THIS_SHAPE
        return Suspicion.OF_THIS_SETTING if options.setting in self._suspected else Suspicion.NONE

    def learn(self, options: OptionalParts, needed: RequestVariant) -> None:
        self._expiry = min(self._expiry, monotonic() + MEMORY_SECONDS)
        self._lessons |= needed.lessons
        self._suspected = tuple(key for key in self._suspected if key != options.shape)
        if needed.left_out:
            is_of_one_question = any(option.is_of_one_question for option in needed.left_out)
            key = options.shape if is_of_one_question else options.setting
            self._refused = dict([*self._refused.items(), (key, needed.left_out)][-MOST_REMEMBERED_VALUES:])

    def suspect(self, options: OptionalParts) -> None:
        self._suspected = (*self._suspected, options.setting, options.shape)[-MOST_REMEMBERED_VALUES:]


class Mending:
    """The variants of one request. None is sent twice, and each is one step from what the complaints called for."""

    def __init__(self, dialect: Dialect, options: OptionalParts, caps: TokenCap, cap: int) -> None:
        self._dialect, self._options, self._caps = dialect, options, caps
        self._suspicion = dialect.suspicion(options)
        self.variant = self._called_for = self._first = dialect.first_variant(options, cap)
        self._tried: set[RequestVariant] = set()
        # If the last change was called for: from what, and why.
        self._before: tuple[RequestVariant, Complaint] | None = None
        self._has_overflowed = False
        # The schema goes first without a second refusal. It is the likeliest cause, and no ballot depends on it.
        if self._suspicion is Suspicion.OF_THIS_SHAPE and set(options.named(SCHEMA)) - self.variant.left_out:
            self._tried.add(self.variant)
            self.variant = next(self._without_options())

    def try_again(self, sent: Body, complaint: Complaint) -> bool:
        """Whether there is another `variant`."""
        # llama.cpp answers 500 when a model's chat template refuses the conversation.
        if complaint.status not in (400, 422, 500, *_TOO_LARGE) or len(self._tried) >= MOST_VARIANTS:
            return False
        self._tried.add(self.variant)
        self._has_overflowed |= complaint.is_overflow
        if self._before and self._before[1].gist == complaint.gist:  # The change did not help, so it is undone.
            self._called_for = self._before[0]
        self._before = None
        if named := self._untried(self._as_named(sent, complaint)):
            self._before = (self._called_for, complaint)
            self.variant = self._called_for = named
            return True
        if guess := self._untried(self._guesses(sent, complaint)):
            self.variant = guess
            return True
        return False

    def accepted(self) -> None:
        if not self._tried:
            return
        variant = self.variant
        if variant.cap < self._first.cap:
            self._caps.lowered(variant.cap)
        if self._has_overflowed or variant.has_calls_as_text:  # That says nothing of other prompts.
            return
        guessed = variant.left_out - self._called_for.left_out
        if len(guessed) <= 1 or self._suspicion is Suspicion.OF_THIS_SHAPE:
            self._dialect.learn(self._options, variant)
        else:
            self._dialect.learn(self._options, self._called_for)
            self._dialect.suspect(self._options)

    def _untried(self, variants: Iterator[RequestVariant]) -> RequestVariant | None:
        return next((variant for variant in variants if variant not in self._tried), None)

    def _as_named(self, sent: Body, complaint: Complaint) -> Iterator[RequestVariant]:
        variant = self._called_for
        if complaint.status in _TOO_LARGE:
            yield from self._with_less_raised_caps(variant)
            return
        # This comes first, since such a complaint may quote the schema's fields, and one of those may be "seed".
        if SCHEMA in sent and _NAMES_THE_SCHEMA.search(complaint.text):
            yield variant.without(*self._options.named(SCHEMA))
        for lesson in LESSONS:
            if lesson.is_called_for(sent, complaint.text):
                yield replace(variant, lessons=variant.lessons | {lesson})
        if complaint.status == 500:
            if any(map(complaint.names, (self.variant.cap, *TOKEN_FIELDS))):
                yield from self._with_less_raised_caps(variant)
            return
        for name in filter(is_optional, sent):
            if complaint.names(name):
                yield variant.without(OptionalPart.of(name, sent[name]))
                yield variant.without(*self._options.named(name))  # The seat's own value, beneath the client's.
        if _NAMES_THE_MARKS.search(complaint.text):
            yield variant.without(*self._options.named(CACHE_MARKS))
        if complaint.names(self.variant.cap):
            yield from (replace(variant, cap=cap) for cap in self._caps.below(variant.cap))
        elif complaint.is_overflow or any(map(complaint.names, TOKEN_FIELDS)):
            yield from self._with_less_raised_caps(variant)

    def _guesses(self, sent: Body, complaint: Complaint) -> Iterator[RequestVariant]:
        if complaint.status not in (400, 422):
            return
        variant = self._called_for
        bare = variant.without(*self._options.all)
        if complaint.is_overflow:
            yield bare
            return
        if variant.cap < self._caps.usual:  # The complaint may have been that the cap is too low for an option.
            yield replace(bare, cap=self._first.cap)
        yield from self._without_options()
        yield from self._with_less_raised_caps(variant)
        yield replace(bare, cap=min(bare.cap, self._caps.usual))
        if self.variant.has_calls_as_text or history.with_calls_as_text(sent) != sent:
            yield replace(variant, has_calls_as_text=True)
            yield replace(bare, has_calls_as_text=True)

    def _without_options(self) -> Iterator[RequestVariant]:
        """A search is made only where it is likely to end well, since any other request would go through all of it."""
        variant = self._called_for
        kept = [option for option in self._options.all if option not in variant.left_out]
        if self._suspicion is not Suspicion.NONE:
            yield from map(variant.without, kept)
        if self._suspicion is Suspicion.OF_THIS_SHAPE and len(kept) <= _MOST_TO_PAIR:
            yield from (variant.without(*pair) for pair in combinations(kept, 2))
        yield variant.without(*kept)

    def _with_less_raised_caps(self, variant: RequestVariant) -> Iterator[RequestVariant]:
        return (replace(variant, cap=cap) for cap in self._caps.below(variant.cap) if cap >= self._caps.usual)
