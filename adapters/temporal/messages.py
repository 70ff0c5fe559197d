"""What a workflow's history holds, and how much of it fits. Running workflows depend on these names and fields."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from consensus.journal.codec import EVENT_KINDS, KIND_OF, decode, encode
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask, Compute
from consensus.machine.events import Computed, Event, Failed, Voted
from consensus.machine.verdict import Verdict
from consensus.sources.source import Source
from consensus.stored_setup import StoredSetup

T = TypeVar("T")

FORMAT_VERSION = 3
WORKFLOW, ACTIVITY, REFUSED = "consensus.decide", "consensus.call", "consensus.refused"

# Temporal allows 2 MB in a payload, 4 MB in a message, and 50 MB or 51,200 events in a history.
MAX_PAYLOAD_BYTES = 1_900_000
MAX_MESSAGE_BYTES = 3_500_000
MAX_HISTORY_BYTES = 40_000_000
FAULT_BYTES = 1_500
MIN_REPLY_BYTES = 1_000
JOB_BYTES = MAX_PAYLOAD_BYTES // 5  # A job's result may sum up every reply.


@dataclass(frozen=True, slots=True)
class Note:
    """An event, as the journal writes it."""

    kind: str
    data: str
    raw: str | None = None
    refusals: int = 0  # Of the call that the event ends.

    @classmethod
    def of(cls, event: Event, raw: str | None = None) -> "Note":
        return cls(KIND_OF[type(event)], encode(event), raw)

    def event(self) -> Event:
        return decode(EVENT_KINDS[self.kind], self.data)


@dataclass(frozen=True, slots=True, kw_only=True)
class Submission:
    """A workflow's input: enough to rebuild the machine and the case, and nothing of the agents but their names."""

    version: int
    id: str
    seed: int
    setup: dict[str, Any]  # Without the question, which would be there twice.
    limits: Limits
    question: str | list[dict[str, Any]]
    private: dict[str, str]
    options: list[str] | dict[str, str] | None
    reply_bytes: int
    # What a journal holds of a decision that was begun without Temporal: its events, and its first limits.
    past: list[Note]
    first_limits: Limits | None
    fingerprint: dict[str, Any] | None = None  # Of the submitter's seats.
    source: Source | None = None

    @property
    def stored_setup(self) -> StoredSetup:
        """`setup` has no such type, since Temporal would then drop or demand keys as it decodes an old history."""
        return cast(StoredSetup, self.setup)

    @property
    def is_older(self) -> bool:
        return self.version < FORMAT_VERSION

    def why_not_run(self) -> str:
        """For one that `is_older`: today's rules cannot go on from where other rules stopped."""
        return (
            f"The decision {self.id!r} was submitted by an older release, in format {self.version}, and has not "
            "finished. Let a worker of that release finish it, or terminate its workflow and submit it again."
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """An activity's input. The question is not repeated here: a worker reads it from the history, once."""

    ask: Ask | None = None
    compute: Compute | None = None


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    notes: list[Note]


def pack(message: object) -> RawValue:
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=encode(message).encode()))


def unpack(kind: type[T], value: RawValue) -> T:
    return decode(kind, value.payload.data.decode())


def size(message: object) -> int:
    return len(encode(message).encode())


def reply_bytes(most_calls: int, retries: int) -> int:
    """Each reply's part of the result, where it stands as an event, as a ballot and in the tally.

    The parts are equal and fixed beforehand, so that no seat can use up another's.
    """
    room = (MAX_PAYLOAD_BYTES - most_calls * FAULT_BYTES) // (3 * (most_calls // (1 + retries)) + 1)
    if room < MIN_REPLY_BYTES:
        raise ValueError(
            f"This council may make {most_calls:,} calls for one decision, whose replies would not fit in Temporal's "
            "2 MB payload. Use fewer seats, rounds or retries, or run it without Temporal."
        )
    return room


def fitted(event: Event, raw: str | None, room: int) -> Note:
    """Drops the raw text, then the reason, and only then the reply."""
    notes = [Note.of(event, raw), Note.of(event)]
    if isinstance(event, Voted):
        notes.append(Note.of(replace(event, reason="")))
    elif not isinstance(event, Computed):
        return notes[0] if size(notes[0]) <= min(room, FAULT_BYTES // 2) else notes[1]
    else:
        room = max(room, JOB_BYTES)
    for note in notes:
        if size(note) <= room:
            return note
    detail = f"the answer is over {room:,} bytes, the most that Temporal can store of one in this council"
    failed = Failed(event.call, "cut_off", detail)
    return Note.of(replace(failed, usage=event.usage) if isinstance(event, Voted) else failed)
