"""What passes between a council and its agents."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from consensus.machine.budget import NO_USAGE, Usage
from consensus.machine.digest import Peer

Message = dict[str, Any]
Question = str | list[Message]

MAX_PAUSE_SECONDS = 120.0  # A rate limit that asks for more is not waited out.

# A name such as "rate_limit" or "http_503".
_KIND = re.compile(
    r"""
    [A-Za-z] [A-Za-z_.-]{0,39}  # A word, with no spaces.
    \d{0,3}                     # A status code at most, since a longer number may be data.
    """,
    re.VERBOSE,
)


def _no_queue(queued: bool) -> None:
    """A request made outside a council has no timer to stop."""


# Each call gets its own, so it need not be frozen, which would make it three times as dear to build.
@dataclass(slots=True, kw_only=True)
class Request:
    """One call to one seat. `messages` is ready to send to a chat model; `schema` describes the whole reply."""

    id: str
    question: Question
    private: str | None
    context: Any = field(repr=False)
    messages: list[Message]
    schema: Mapping[str, Any]
    seat: str
    round: int
    attempt: int
    peers: tuple[Peer, ...]
    seed: int
    phase: str = "vote"  # Experimental, like `brief`: the protocol's step, and its data for this seat.
    brief: Mapping[str, Any] = field(default_factory=dict)
    sampling: Mapping[str, float] = field(default_factory=dict)  # Overrides of temperature and top_p.
    tools: Sequence[Mapping[str, Any]] = ()  # In a chat turn: the tools that the seat may propose to call,
    parameters: Mapping[str, Any] = field(default_factory=dict)  # and the other parameters to pass to its model.
    is_budgeted: bool = False  # If true, the call must stay within the ceiling that its agent stated.
    # How the last message begins for other questions too. It is `None` unless they also share all earlier messages.
    _shared_start: str | None = field(default=None, repr=False)
    # Whether `messages` has pictures of a source's pages, and whether its text would do without them.
    _pictures: Literal["needed", "optional"] | None = field(default=None, repr=False)
    _on_queue: Callable[[bool], None] = field(default=_no_queue, repr=False, compare=False)

    @property
    def prompt(self) -> str:
        """The text of `messages`, for an agent that takes one string."""
        if len(self.messages) == 1:
            return text_of(self.messages[0])
        return "\n\n".join(f"{message['role']}: {text_of(message)}" for message in self.messages)

    @contextmanager
    def queued(self) -> Iterator[None]:
        """Wrap a wait for a free slot or a rate limit. The call's timeout starts afresh when the block ends."""
        self._on_queue(True)
        try:
            yield
        finally:
            self._on_queue(False)


@dataclass(frozen=True, slots=True)
class Reply:
    """Text or a value of the answer type, with a reason and what the call cost.

    If the call made several requests, `extra_input_tokens` are those of its `input_tokens` that came after the first.
    """

    answer: Any
    reason: str = ""
    _: KW_ONLY
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    extra_input_tokens: int = 0


class AgentError(Exception):
    """Raise this from an agent to name the kind of fault. A `permanent` one is not retried in this decision.

    A "rate_limit" that is not `billed` is no fault: the request is made again, after `retry_after` seconds if given.
    """

    retry_after: float | None = None

    def __init__(
        self,
        kind: str,
        detail: str = "",
        *,
        permanent: bool = False,
        billed: bool = True,
        usage: Usage = NO_USAGE,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail
        self.permanent = permanent
        self.billed = billed
        self.usage = usage
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def kind_label(kind: str) -> str:
    """A fault's kind, for logs, spans and metrics. An agent may have put a message, and so data, in its place."""
    return kind if _KIND.fullmatch(kind) else "other"


Agent = Callable[[Request], Any]


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(map(_text_of_part, content))


def first_text_of(message: Mapping[str, Any]) -> str:
    """The text that opens a message, if text does."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    text: str = content[0]["text"] if content[0].get("type") == "text" else ""
    return text


def _text_of_part(part: Mapping[str, Any]) -> str:
    kind = part.get("type")
    return part["text"] if kind == "text" else f"[{kind}]"


def plain_text(question: Question) -> str:
    return question if isinstance(question, str) else "\n".join(map(text_of, question))
