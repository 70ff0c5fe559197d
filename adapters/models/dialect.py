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
from consensus.adapters.models.options import CACHE_MARKS, SCHEMA, SEED, Option, Options, is_optional
from consensus.adapters.models.token_cap import TokenCap

MOST_REMEMBERED_VALUES = 256
# A refusal may have been chance, and a server may be upgraded.
MEMORY_SECONDS = 600.0
MOST_ATTEMPTS = 40

_MOST_TO_PAIR = 6
_NAMES_THE_SCHEMA = re.compile(r"schema|grammar|(?:response|output|text).?(?:format|mime|config)|json.?mode", re.I)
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

    def names(self, word: object) -> bool:
        return re.search(rf"\b{word}\b", self.text, re.I) is not None


@dataclass(frozen=True, slots=True)
class Attempt:
    """One way to send a request."""

    cap: int
    lessons: frozenset[Lesson]
    left_out: frozenset[Option] = frozenset()
    has_calls_as_text: bool = False

    def keeps(self, name: str, value: object) -> bool:
        if not any(option.name == name for option in self.left_out):
            return True
        return Option.of(name, value) not in self.left_out

    def without(self, *options: Option) -> "Attempt":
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
        self._refused: dict[int, frozenset[Option]] = {}
        self._suspected: tuple[int, ...] = ()  # These work without any option, but we do not know which is to blame.
        self._expiry = inf

    def first_attempt(self, options: Options, cap: int) -> Attempt:
        if monotonic() > self._expiry:
            self._forget()
        attempt = Attempt(cap, self._lessons)
        if not self._refused:
            return attempt
        return attempt.without(*self._refused.get(options.setting, ()), *self._refused.get(options.shape, ()))

    def suspicion(self, options: Options) -> Suspicion:
        if not self._suspected:
            return Suspicion.NONE
        if options.shape in self._suspected:
            return Suspicion.OF_THIS_SHAPE
        return Suspicion.OF_THIS_SETTING if options.setting in self._suspected else Suspicion.NONE

    def learn(self, options: Options, needed: Attempt) -> None:
        self._expiry = min(self._expiry, monotonic() + MEMORY_SECONDS)
        self._lessons |= needed.lessons
        self._suspected = tuple(key for key in self._suspected if key != options.shape)
        if needed.left_out:
            is_of_one_question = any(option.is_of_one_question for option in needed.left_out)
            key = options.shape if is_of_one_question else options.setting
            self._refused = dict([*self._refused.items(), (key, needed.left_out)][-MOST_REMEMBERED_VALUES:])

    def suspect(self, options: Options) -> None:
        self._suspected = (*self._suspected, options.setting, options.shape)[-MOST_REMEMBERED_VALUES:]


class Mending:
    """The attempts at one request. None is made twice, and each is one step from what the complaints called for."""

    def __init__(self, dialect: Dialect, options: Options, caps: TokenCap, cap: int) -> None:
        self._dialect, self._options, self._caps = dialect, options, caps
        self._suspicion = dialect.suspicion(options)
        self.attempt = self._called_for = self._first = dialect.first_attempt(options, cap)
        self._tried: set[Attempt] = set()
        self._before: tuple[Attempt, Complaint] | None = None  # If the last change was called for: from what, and why.
        self._has_overflowed = False
        if self._suspicion is Suspicion.OF_THIS_SHAPE:  # We know what would become of the whole request.
            self._tried.add(self.attempt)
            self.attempt = next(self._without_options())

    def try_again(self, sent: Body, complaint: Complaint) -> bool:
        """Whether there is another `attempt`."""
        # llama.cpp answers 500 when a model's chat template refuses the conversation.
        if complaint.status not in (400, 422, 500) or len(self._tried) >= MOST_ATTEMPTS:
            return False
        self._tried.add(self.attempt)
        self._has_overflowed |= complaint.is_overflow
        if self._before and self._before[1] == complaint:  # The change did not help, so it is undone.
            self._called_for = self._before[0]
        self._before = None
        if named := self._untried(self._as_named(sent, complaint)):
            self._before = (self._called_for, complaint)
            self.attempt = self._called_for = named
            return True
        if guess := self._untried(self._guesses(sent, complaint)):
            self.attempt = guess
            return True
        return False

    def accepted(self) -> None:
        if not self._tried:
            return
        attempt = self.attempt
        if attempt.cap < self._first.cap:
            self._caps.lowered(attempt.cap)
        if self._has_overflowed or attempt.has_calls_as_text:  # That says nothing of other prompts.
            return
        guessed = attempt.left_out - self._called_for.left_out
        if len(guessed) <= 1 or self._suspicion is Suspicion.OF_THIS_SHAPE:
            self._dialect.learn(self._options, attempt)
        else:
            self._dialect.learn(self._options, self._called_for)
            self._dialect.suspect(self._options)

    def _untried(self, attempts: Iterator[Attempt]) -> Attempt | None:
        return next((attempt for attempt in attempts if attempt not in self._tried), None)

    def _as_named(self, sent: Body, complaint: Complaint) -> Iterator[Attempt]:
        attempt = self._called_for
        # This comes first, since such a complaint may quote the schema's fields, and one of those may be "seed".
        if SCHEMA in sent and _NAMES_THE_SCHEMA.search(complaint.text):
            yield attempt.without(*self._options.named(SCHEMA))
        for lesson in LESSONS:
            if lesson.is_called_for(sent, complaint.text):
                yield replace(attempt, lessons=attempt.lessons | {lesson})
        if complaint.status == 500:
            return
        for name in filter(is_optional, sent):
            if complaint.names(name):
                yield attempt.without(Option.of(name, sent[name]))
                yield attempt.without(*self._options.named(name))  # The seat's own value, beneath the client's.
        if _NAMES_THE_MARKS.search(complaint.text):
            yield attempt.without(*self._options.named(CACHE_MARKS))
        if complaint.names(self.attempt.cap):
            yield from (replace(attempt, cap=cap) for cap in self._caps.below(attempt.cap))
        elif complaint.is_overflow or any(map(complaint.names, TOKEN_FIELDS)):
            yield from self._with_less_raised_caps(attempt)

    def _guesses(self, sent: Body, complaint: Complaint) -> Iterator[Attempt]:
        if complaint.status == 500:
            return
        attempt = self._called_for
        bare = attempt.without(*self._options.all)
        if complaint.is_overflow:
            yield bare
            return
        if attempt.cap < self._caps.usual:  # The complaint may have been that the cap is too low for an option.
            yield replace(bare, cap=self._first.cap)
        yield from self._without_options()
        yield from self._with_less_raised_caps(attempt)
        yield replace(bare, cap=min(bare.cap, self._caps.usual))
        if self.attempt.has_calls_as_text or history.with_calls_as_text(sent) != sent:
            yield replace(attempt, has_calls_as_text=True)
            yield replace(bare, has_calls_as_text=True)

    def _without_options(self) -> Iterator[Attempt]:
        """A search is made only where it is likely to end well, since any other request would go through all of it."""
        attempt = self._called_for
        kept = [option for option in self._options.all if option not in attempt.left_out]
        if self._suspicion is not Suspicion.NONE:
            yield from map(attempt.without, kept)
        if self._suspicion is Suspicion.OF_THIS_SHAPE and len(kept) <= _MOST_TO_PAIR:
            yield from (attempt.without(*pair) for pair in combinations(kept, 2))
        yield attempt.without(*kept)

    def _with_less_raised_caps(self, attempt: Attempt) -> Iterator[Attempt]:
        return (replace(attempt, cap=cap) for cap in self._caps.below(attempt.cap) if cap >= self._caps.usual)
