"""One call on its way through a guard: its id, its review and a person's answer. No framework appears here."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from consensus.adapters.frameworks.guarding.conversation import running_a_tool
from consensus.agent import Message
from consensus.council.guard.guard import Guard
from consensus.council.guard.review import Review
from consensus.errors import IdInUse, JournalError, check_arguments
from consensus.fingerprint import json_digest
from consensus.journal.settlements import MAX_NAME_CHARS
from consensus.protocols.tools import ToolCall

_Stated: TypeAlias = str | Awaitable[str | None] | None
# The second argument is the framework's own context.
Facts: TypeAlias = str | Callable[[ToolCall, Any], _Stated] | None

UNNAMED = "(not named)"  # Who answered, if the app did not say.
CHANGED = "It, or the facts about it, changed after a person was asked. Make the call again."

_running: ContextVar[tuple[str, ...]] = ContextVar("consensus.running", default=())


def check_options(guard: object, facts: object) -> None:
    if not isinstance(guard, Guard):
        raise ValueError(f"guard is a consensus.Guard; got a {type(guard).__name__}.")
    if callable(facts):
        check_arguments(facts, "facts", "call", "context")
    elif not isinstance(facts, str | None):
        raise ValueError("facts is text, or a function of the call and the framework's context that returns text.")


def stated(facts: Facts, call: ToolCall, context: Any) -> _Stated:
    """Apart from the review, so that the app's function runs in the framework's thread."""
    return facts(call, context) if callable(facts) else facts


def summary_of(review: Review) -> dict[str, str]:
    """What a paused run shows the app."""
    return {"id": review.id, "action": review.action, "why": review.why}


def refusal(why: str) -> str:
    """What the agent reads in place of a result."""
    return f"The call was not run. {why}"


@dataclass(frozen=True)
class Passage:
    """A call's review, and what the guard held of that call before it."""

    review: Review
    was_known: bool
    was_asked: bool
    has_changed: bool = False  # Whether it is new, because the call or the facts are not those of the earlier one.

    def was_shown(self, id: object) -> bool:
        """Whether this is the review that a person saw. `id` is that one's, or `None` if the app did not say."""
        return not self.has_changed if id is None else id == self.review.id


class Gate:
    """`place` is JSON data that is the same when the call is resumed, and differs for every other call."""

    def __init__(self, guard: Guard, place: object) -> None:
        self._guard = guard
        # Nothing that may change during a pause is in the id, or a change would shake off a denial.
        self.id = f"call-{json_digest(place, 24)}"

    async def review(
        self, call: ToolCall, messages: Sequence[Message], definition: Mapping[str, Any] | None, facts: _Stated
    ) -> Passage:
        if inspect.isawaitable(facts):
            facts = await facts
        given: dict[str, Any] = {"messages": messages, "tools": definition and [definition], "facts": facts}
        if self.id in _running.get():
            raise ValueError("This tool is guarded twice. Guard it once, with all the seats and rules in one Guard.")
        first = self._found(self.id)
        if first is not None and first.action == "deny":
            return _passage(first, first)
        try:
            return _passage(await self._guard.review(call, id=self.id, **given), first)
        except IdInUse:  # The arguments, the facts or the guard's settings have changed since the first review.
            first = self._guard.register.find(self.id)
        if first is not None and first.action == "deny":
            return _passage(first, first)
        id = f"{self.id}-{json_digest([call.name, call.arguments, messages, facts], 12)}"
        second = self._found(id)
        passage = _passage(await self._guard.review(call, id=id, **given), first, second)
        return replace(passage, has_changed=second is None)

    def _found(self, id: str) -> Review | None:
        """A journal that fails here fails the review too, which is then an ask."""
        with suppress(JournalError):
            return self._guard.register.find(id)
        return None

    @contextmanager
    def running(self, messages: Sequence[Message]) -> Iterator[None]:
        """Around the tool. A second guard in here could not tell a person's answer to it from one to the first."""
        token = _running.set((*_running.get(), self.id))
        try:
            with running_a_tool(messages):
                yield
        finally:
            _running.reset(token)

    def names(self, id: object) -> bool:
        """Whether `id` is that of a review of this call."""
        return isinstance(id, str) and id.startswith(self.id)

    def allow(self, review: Review, by: object = None) -> Review:
        """Store a person's approval. Returns what stands, which may be a denial."""
        return self._settle(review, allow=True, by=by)

    def deny(self, by: object = None, review: Review | None = None) -> None:
        """Store a person's denial. Under the first id, it holds for every later review of the call."""
        for waiting in (self._guard.register.find(self.id), review):
            if waiting is not None:
                self._settle(waiting, allow=False, by=by)

    def _settle(self, review: Review, *, allow: bool, by: object) -> Review:
        if review.action != "ask":
            return review
        name = by.strip()[:MAX_NAME_CHARS] if isinstance(by, str) else ""
        try:
            return self._guard.settle(review.id, allow=allow, by=name or UNNAMED)
        except ValueError:
            standing = self._guard.register.find(review.id)  # Someone else may just have answered.
            if standing is None or standing.action == "ask":
                raise
            return standing


def _passage(review: Review, *earlier: Review | None) -> Passage:
    known = [one for one in earlier if one is not None]
    return Passage(review, was_known=bool(known), was_asked=any(not one.outcome.decided for one in known))
