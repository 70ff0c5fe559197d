"""Keeping a copy of every decision that some code makes, with its prompts, whatever councils it builds."""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from consensus.agent import Request
from consensus.driver.case import Case
from consensus.driver.entry import Entry
from consensus.driver.question import for_the_record
from consensus.journal.store import Journal
from consensus.machine.events import Call
from consensus.machine.verdict import Verdict

_recording: ContextVar["Recorder | None"] = ContextVar("recording", default=None)
_prompts: ContextVar[dict[Call, str] | None] = ContextVar("prompts", default=None)


class Recorder:
    """Its decisions are stored as `name`, `name#2` and so on. They keep their own ids, and so their seeds."""

    def __init__(self, journal: Journal, name: str) -> None:
        self._journal = journal
        self._name = name
        self.decisions = 0

    async def keep(self, case: Case, drive: Callable[[Entry], Awaitable[Verdict]]) -> Verdict:
        self.decisions += 1
        id = self._name if self.decisions == 1 else f"{self._name}#{self.decisions}"
        entry = Entry(self._journal, case, copy_as=id)
        prompts: dict[Call, str] = {}
        token = _prompts.set(prompts)
        try:
            verdict = await drive(entry)
        finally:
            _prompts.reset(token)
        await entry.add_prompts(prompts)
        return verdict


@contextmanager
def recording(journal: Journal, name: str) -> Iterator[Recorder]:
    recorder = Recorder(journal, name)
    token = _recording.set(recorder)
    try:
        yield recorder
    finally:
        _recording.reset(token)


@contextmanager
def unrecorded() -> Iterator[None]:
    """For shared work, which would otherwise be stored under whichever name first needed it."""
    token = _recording.set(None)
    try:
        yield
    finally:
        _recording.reset(token)


def current_recorder() -> Recorder | None:
    return _recording.get()


def note_prompt(request: Request) -> None:
    """A wrapper that changes a prompt calls this again, so that what is kept is what the model got."""
    prompts = _prompts.get()
    if prompts is not None:
        call = Call(request.seat, request.round, request.attempt, request.phase)
        prompts[call] = json.dumps(for_the_record(request.messages))
