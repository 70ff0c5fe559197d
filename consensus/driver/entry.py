"""One decision's place in the journal: claimed, checked against what is stored, and appended to."""

import json
import math
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import anyio

from consensus.answers.canonical import storable
from consensus.answers.scan import MAX_REPLY_CHARS
from consensus.driver.case import Case
from consensus.driver.comparison import changed_fingerprint, changed_settings, check_same, record_of, standing
from consensus.errors import Forgotten, JournalError
from consensus.journal import claims, connections, parts
from consensus.journal.codec import KIND_OF, encode, encode_event
from consensus.journal.commits import Row
from consensus.journal.exhibits import exhibit_for
from consensus.journal.notes import PackedNotes
from consensus.journal.questions import keep_older_question
from consensus.journal.reuse import Reuse
from consensus.journal.store import Journal, Stored
from consensus.machine.events import Call, Event, Voted
from consensus.machine.seeds import mix
from consensus.machine.verdict import Verdict, Winner
from consensus.stored_setup import StoredSetup
from consensus.tasks import compute

# How long past the deadline to wait for another process, which may be storing an outcome just then.
GRACE_SECONDS = 0.3
LARGE_CHARS = 200_000  # Rows with more text are stored from a thread.


class Entry:
    """The stored past of a case. Opening one fixes the case's seed.

    With `copy_as`, the case has no past, and is only written down, as the next generation of that id.
    """

    def __init__(self, journal: Journal, case: Case, *, copy_as: str | None = None) -> None:
        self._journal = journal
        self._case = case
        self._id = copy_as or case.id
        self._began = time.time()
        self._unwritten_setup: str | StoredSetup | None = None
        self._notes: PackedNotes | None = None
        self._exhibit = exhibit_for(case.source, case.options)
        self.events: list[Event] = []
        self.verdict: Verdict | None = None
        latest = self._latest() if case.named or copy_as is not None else None
        past = None if copy_as else _checked_past(journal, case, latest)
        if past is None or _begins_again(past, case):
            self._begin(latest, past)
        else:
            self._resume(past)
        self._position = len(self.events)

    def _latest(self) -> Stored | None:
        latest = self._journal.latest(self._id)
        if latest is None and self._journal.is_forgotten(self._id):
            raise Forgotten(self._id)
        return latest

    def _begin(self, latest: Stored | None, past: Stored | None) -> None:
        case = self._case
        self.resumed = False
        self.generation = 1 if latest is None else latest.generation + 1
        self.limits = case.limits()
        if past is not None:
            case.seed = mix(past.seed, "again")  # Fresh samples, even from behind a cache.
        setup = record_of(case)
        self._notes = case.council_plan.notes
        if self._notes is not None:
            setup["notes"] = self._notes.hash
        if past is not None:
            keep_older_question(past.setup, setup)
        self._unwritten_setup = setup if parts.is_conversation(setup) else json.dumps(setup)

    def _resume(self, past: Stored) -> None:
        self.resumed = True
        self.generation = past.generation
        self.limits = past.limits
        self.verdict = past.verdict
        self._case.seed = past.seed
        if past.verdict is None:
            self.events = [event for event, _, _ in self._journal.events(past)]

    async def append(
        self, heard: Sequence[tuple[Event, str | None]], verdict: Verdict | None, *, seconds: float = math.inf
    ) -> None:
        """`seconds` is the time left until the deadline."""
        is_large = _chars_in(heard, verdict) + self._unwritten_chars() > LARGE_CHARS
        rows = await compute(self._rows, heard, verdict) if is_large else self._rows(heard, verdict)
        if rows:
            await self._journal.write(rows, max(seconds, 0) + GRACE_SECONDS, is_large=is_large)

    def _unwritten_chars(self) -> int:
        if not self._unwritten_setup:
            return 0
        source = self._case.source
        return len(source.text if source else "") + (self._exhibit.chars if self._exhibit else 0)

    async def add_prompts(self, prompts: Mapping[Call, str]) -> None:
        rows: list[Row] = [("prompts", (self._id, self.generation, *call, text)) for call, text in prompts.items()]
        await self._journal.write(rows, math.inf, is_large=sum(map(len, prompts.values())) > LARGE_CHARS)

    def _rows(self, heard: Sequence[tuple[Event, str | None]], verdict: Verdict | None) -> list[Row]:
        rows: list[Row] = []
        now = time.time()
        if setup := self._unwritten_setup:
            row = (self._id, self.generation, self._began, self._case.seed, setup, encode(self.limits))
            rows.append(("decisions", row))
            if self._notes is not None:
                rows += self._notes.rows()
            if self._exhibit is not None:
                rows += self._exhibit.rows(self._id)
            self._unwritten_setup = None
        for event, raw in heard:
            if type(event) in KIND_OF:
                self._position += 1
                text = None if raw is None else storable(raw[:MAX_REPLY_CHARS])
                rows.append(("events", (self._id, self.generation, self._position, now, *encode_event(event), text)))
        if verdict is not None:
            rows.append(("outcomes", (self._id, self.generation, now, encode(verdict))))
        return rows


def _chars_in(heard: Sequence[tuple[Event, str | None]], verdict: Verdict | None) -> int:
    chars = 0
    for event, raw in heard:
        chars += len(raw or "")
        if isinstance(event, Voted):
            chars += len(event.value)
    if verdict is not None:
        chars += sum(len(ballot.value) for ballot in verdict.ballots)
    return chars


def _checked_past(journal: Journal, case: Case, latest: Stored | None) -> Stored | None:
    """The generation that stands for the case's id. Raises if it was another question's."""
    past = latest
    if latest is not None and latest.generation > 1:
        past = standing(journal, case)
    if past is not None:
        check_same(past, case)
    return past


@asynccontextmanager
async def open_entry(journal: Journal, case: Case) -> AsyncIterator[Entry]:
    """A second caller of an id waits here for the first, and then finds its outcome."""
    if not case.named:
        yield Entry(journal, case)
        return
    give_up = time.monotonic() + case.plan.deadline + GRACE_SECONDS
    while not _try_claim(journal, case.id):
        # A caller in this process is known to be running, and its own deadline bounds the wait.
        if time.monotonic() > give_up and not claims.is_held_here(journal.path, case.id):
            raise JournalError(
                f"Another process has held the decision {case.id!r} for all of the deadline. "
                "Stop it if it is stuck, and run this again."
            )
        # The outcome on its way is a fresh one, and both callers must get it.
        case.retry_undecided = False
        await anyio.sleep(0.02)
    try:
        await connections.until_free()
        entry = Entry(journal, case)
        if entry.verdict is not None:
            await journal.sync()
        yield entry
    finally:
        claims.release(journal.path, case.id)


def _try_claim(journal: Journal, id: str) -> bool:
    try:
        return claims.try_claim(journal.path, id)
    except OSError as error:
        raise JournalError(
            f"The journal {journal.path} cannot be locked ({error.strerror}). Keep it in a writable local folder."
        ) from None


def _begins_again(stored: Stored, case: Case) -> bool:
    if case.reuse is Reuse.NEVER:
        return True
    if stored.verdict is None:
        # Other rules cannot go on from there, and other models' ballots must not be counted with these.
        return stored.is_older or bool(changed_fingerprint(stored, case) or changed_settings(stored, case))
    return case.retry_undecided and not isinstance(stored.verdict.result, Winner)
