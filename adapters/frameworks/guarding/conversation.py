"""A framework's history as a guard is given it: the words of the app and its user, and blanks for the rest (G3)."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from consensus.agent import Message
from consensus.council.guard.blind import trusted

ATTACHMENT = "(An attachment, which is not shown.)"

# Inside a guarded tool, what the real user wrote.
_users_words: ContextVar[Sequence[Message] | None] = ContextVar("consensus.users_words", default=None)


def written(role: str, texts: Iterable[str]) -> Message:
    return {"role": role, "content": "\n\n".join(texts)}


def agents_turn() -> Message:
    """After this, a message with the user's role is the user's again."""
    return {"role": "assistant", "content": ""}


def tools_turn() -> Message:
    """From here to the agent's next reply, a message with the user's role may be a tool's."""
    return {"role": "tool", "content": ""}


def for_review(history: Sequence[Message], *, is_subagent: bool) -> list[Message]:
    """An agent wrote a subagent's input. The real user's words take its place, if they are known."""
    kept = list(trusted(history))
    outer = _users_words.get()
    if outer is None and not is_subagent:
        return kept
    return [*(message for message in kept if message["role"] != "user"), *(outer or ())]


@contextmanager
def running_a_tool(messages: Sequence[Message]) -> Iterator[None]:
    """Any agent that runs in this block is a subagent."""
    token = _users_words.set([message for message in messages if message["role"] == "user"])
    try:
        yield
    finally:
        _users_words.reset(token)
