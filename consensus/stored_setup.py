"""A decision's set-up, as the journal and Temporal store it. Its keys are a file format."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict


class StoredPlugin(TypedDict):
    name: str
    settings: dict[str, Any]
    arguments: NotRequired[dict[str, Any]]  # What a subclass adds to the options that its parent describes.


class StoredVeto(TypedDict):
    seats: Sequence[str]
    keys: Sequence[str] | None
    silent: int


class StoredSource(TypedDict):
    documents: list[dict[str, Any]]  # Each one's "sha256", media "type" and number of "pages".
    text: str
    has_scans: bool
    older_question: NotRequired[str]


class SeatNote(TypedDict):
    """How a config file or flags set up a seat. It holds no secret."""

    settings: dict[str, Any]  # By their keys in a config file.
    withheld: list[str]  # The keys that were set too, and whose values may be secret.
    ceiling: NotRequired[dict[str, Any]]  # A `Ceiling`, for a prompt of no length.


class CouncilNotes(TypedDict, total=False):
    """What a config file needs besides the set-up. None of it has to match for a decision to be resumed."""

    seats: dict[str, SeatNote]
    has_open_options: bool  # Each question brings its own.
    is_json_schema: bool  # So the set-up describes the answer in full, as it does not a class.
    answer_class: str  # As module:Class or file.py:Class.


_OfTools = TypedDict("_OfTools", {"agree_on of tools": dict[str, str | Sequence[str] | None]}, total=False)


class StoredSetup(_OfTools):
    """It holds every setting that `keywords.py` declares as kept. One needs a line here only to be read by name."""

    question: Any  # Text, or messages in which a hash stands for each attachment.
    source: NotRequired[StoredSource]
    private: dict[str, str]  # A hash of each seat's text.
    answer: dict[str, Any]  # As its reader describes it.
    agree_on: str | Sequence[str] | None
    seats: Sequence[str]
    estimate: bool
    protocol: StoredPlugin
    rule: StoredPlugin
    quorum: int
    tolerate: int
    rounds: int
    stable: int
    retries: int
    staged: bool
    wait_for_all: bool
    seed: int
    veto: NotRequired[StoredVeto]

    # A turn of a chat also has these, and the key above.
    tools: NotRequired[dict[str, str]]  # A hash of each.
    parameters: NotRequired[dict[str, Any]]
    policy: NotRequired[str]
    blind: NotRequired[Sequence[str]]

    # A guard's review has these, and the policy.
    subject: NotRequired[str]  # A hash of the call, the messages and the facts.
    call: NotRequired[str]  # As JSON text.
    facts: NotRequired[str]
    definition: NotRequired[str]  # A hash of the tool's.

    # The journal adds these. The first two formats have none.
    format: NotRequired[int]
    fingerprint: NotRequired[dict[str, Any]]
    notes: NotRequired[str]  # The hash under which its `CouncilNotes` are stored.


def shown_question(setup: StoredSetup) -> Any:
    """The question as a person should read it. A guard's review is about its call, so that comes last."""
    if "source" in setup:
        return _with_source(setup["question"], setup["source"])
    if "call" not in setup:
        return setup["question"]
    facts = [{"role": "facts", "content": setup["facts"]}] if setup["facts"] else []
    return [*setup["question"], *facts, {"role": "call", "content": setup["call"]}]


def _with_source(question: Any, source: StoredSource) -> Any:
    """A hash stands for each PDF or image, as it does for one in a message."""
    files = [
        {"type": "file" if one["type"] == "application/pdf" else "image_url", "sha256": one["sha256"]}
        for one in source["documents"]
        if one["type"].startswith(("application/pdf", "image/"))
    ]
    text = source["text"].replace("\f", "\n\n").strip()
    if not isinstance(question, str):
        return [*question, {"role": "source", "content": [{"type": "text", "text": text}, *files]}]
    asked = f"{question}\n\n{text}".strip()
    return [{"role": "user", "content": [{"type": "text", "text": asked}, *files]}] if files else asked
