"""What the user asked in each session. Whatever is left out of it, the reviewers are told so."""

import re
import sqlite3
import time
from typing import NamedTuple

from consensus.adapters.proxy.hooks.events import SubmittedPrompt, key_of
from consensus.adapters.proxy.hooks.notes import HookNotes, keep_latest
from consensus.agent import Message
from consensus.answers.canonical import storable
from consensus.explain import count
from consensus.protocols.tools import ToolCall

KEPT_SECONDS = 7 * 86_400  # After a session's last prompt.
MAX_SESSIONS = 1000
MAX_PROMPTS = 50  # Of one session, as are the next two.
MAX_PROMPT_CHARS = 16_000
MAX_SESSION_CHARS = 40_000  # Room for the first prompt and the latest, however long they were.
MAX_SCHEDULED = 10_000

# Claude Code submits these as prompts, with a subagent's report or a program's output inside.
_CLIENTS_TAGS = (
    "task-notification",
    "system-reminder",
    "teammate-message",
    "cross-session-message",
    "non-user-message",
    "channel",
    "bash-stdout",
    "bash-stderr",
    "local-command-stdout",
    "local-command-stderr",
)
_CLIENTS_PART = re.compile(rf"^<(?:{'|'.join(_CLIENTS_TAGS)})[\s>]", re.MULTILINE)
_SCHEDULERS = ("CronCreate", "ScheduleWakeup")  # The agent writes their `prompt`, which later comes as the user's.
_NO_RECORD = "[The guard has no record of what the user asked.]"


class SessionSoFar(NamedTuple):
    messages: list[Message]
    folder: str | None  # Where its first prompt was given.


class UserPrompts:
    def __init__(self, notes: HookNotes) -> None:
        self._notes = notes

    def add(self, session: str, prompt: SubmittedPrompt) -> None:
        """Unless an agent or the client wrote it."""
        text = _shortened(_users_part(prompt.text))
        if prompt.is_for_subagent or not text:
            return
        with self._notes.transaction() as db:
            if db.execute("SELECT 1 FROM scheduled WHERE prompt = ?", (_key(prompt.text),)).fetchone():
                return
            db.execute(
                "INSERT INTO sessions VALUES (?, ?, ?) ON CONFLICT (session) DO UPDATE SET until = excluded.until",
                (session, prompt.folder, time.time() + KEPT_SECONDS),
            )
            (last,) = db.execute(
                "SELECT coalesce(max(number), 0) FROM prompts WHERE session = ?", (session,)
            ).fetchone()
            db.execute("INSERT INTO prompts VALUES (?, ?, ?)", (session, last + 1, text))
            _make_room(db, session)
            keep_latest(db, "sessions", MAX_SESSIONS)

    def note_if_scheduled(self, call: ToolCall) -> None:
        """For every session, since a schedule may outlast its own."""
        prompt = call.arguments.get("prompt")
        if call.name not in _SCHEDULERS or not isinstance(prompt, str):
            return
        with self._notes.transaction() as db:
            db.execute("REPLACE INTO scheduled VALUES (?, ?)", (_key(prompt), time.time() + 2 * KEPT_SECONDS))
            keep_latest(db, "scheduled", MAX_SCHEDULED)

    def of(self, session: str) -> SessionSoFar:
        with self._notes.transaction() as db:
            began = db.execute("SELECT folder FROM sessions WHERE session = ?", (session,)).fetchone()
            kept = _kept(db, session)
        if began is None:
            return SessionSoFar([{"role": "user", "content": _NO_RECORD}], None)
        texts = []
        expected = 1
        for number, text in kept:
            if number > expected:
                texts.append(f"[The guard left out {count(number - expected, 'message')} of the user's here.]")
            texts.append(text)
            expected = number + 1
        return SessionSoFar([{"role": "user", "content": text} for text in texts], began[0])


def _key(prompt: str) -> str:
    return key_of(storable(prompt).strip())


def _users_part(prompt: str) -> str:
    """Nothing after the client's opening tag counts, since the text inside may hold a closing one."""
    tag = _CLIENTS_PART.search(prompt.strip())
    if tag is None:
        return prompt.strip()
    before = tag.string[: tag.start()].strip()
    if not before:
        return ""
    return f"{before}\n[The guard left out the rest of this message, which the user may not have written.]"


def _shortened(text: str) -> str:
    """A request usually stands before or after what was pasted."""
    if len(text) <= MAX_PROMPT_CHARS:
        return text
    half = MAX_PROMPT_CHARS // 2
    gap = f"[The guard left out {len(text) - 2 * half:,} characters of this message here.]"
    return f"{text[:half]}\n{gap}\n{text[-half:]}"


def _kept(db: sqlite3.Connection, session: str) -> list[tuple[int, str]]:
    return db.execute("SELECT number, text FROM prompts WHERE session = ? ORDER BY number", (session,)).fetchall()


def _make_room(db: sqlite3.Connection, session: str) -> None:
    """The first prompt stays, since it usually sets the task."""
    kept = _kept(db, session)
    while len(kept) > MAX_PROMPTS or sum(len(text) for _, text in kept) > MAX_SESSION_CHARS:
        number, _ = kept.pop(1)
        db.execute("DELETE FROM prompts WHERE session = ? AND number = ?", (session, number))
