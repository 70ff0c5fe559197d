"""For a client that cannot ask: the asks that wait for `consensus settle`, found again by their call."""

import json
import time
from collections.abc import Iterable

from consensus.adapters.proxy.hooks.events import ToolUse, key_of
from consensus.adapters.proxy.hooks.notes import HookNotes, keep_latest
from consensus.council.guard.repeats import REFUSAL_SECONDS
from consensus.journal.settlements import Settlement, settlement_of
from consensus.journal.store import Journal

WAITING_SECONDS = 86_400
MAX_ASKS = 10_000


class WaitingAsks:
    def __init__(self, notes: HookNotes, journal: Journal) -> None:
        self._notes = notes
        self.journal = journal

    def add(self, session: str, use: ToolUse, id: str) -> bool:
        """False if the journal lacks the review, so that nobody could settle it."""
        stored = self.journal.latest(id)
        if stored is None or stored.verdict is None:
            return False
        with self._notes.transaction() as db:
            row = (id, _call_key(session, use), time.time() + WAITING_SECONDS)
            db.execute("INSERT INTO asks VALUES (?, ?, NULL, ?)", row)
            keep_latest(db, "asks", MAX_ASKS)
        return True

    def has_any(self, ids: Iterable[str]) -> bool:
        query = "SELECT 1 FROM asks WHERE id = ? AND used_by IS NULL"
        with self._notes.transaction() as db:
            return any(db.execute(query, (id,)).fetchone() for id in ids)

    def take_answer(self, session: str, use: ToolUse) -> bool | None:
        """Whether a person allows this use, or `None` if nobody has said. An allow is used up by this."""
        if self._take_parents_answer(session, use):
            return True
        for id, answer in self._counting(session, use):
            if not answer.allow:
                return False
            if self._use_up(id, key_of(session, use.id)):
                return True
        return None

    def _take_parents_answer(self, session: str, use: ToolUse) -> bool:
        """A person who allowed a command allowed the patch that is written out in it, once."""
        patch = use.call.arguments.get("command")
        if use.parent is None or use.call.name != "apply_patch" or not isinstance(patch, str):
            return False
        with self._notes.transaction() as db:
            query = "SELECT id FROM asks WHERE used_by = ?"
            for (id,) in db.execute(query, (key_of(session, use.parent),)).fetchall():
                if patch in self._command_of(id):
                    db.execute("UPDATE asks SET used_by = 'its patch' WHERE id = ?", (id,))
                    return True
        return False

    def _command_of(self, id: str) -> str:
        stored = self.journal.latest(id)
        return "" if stored is None else str(json.loads(stored.setup["call"])["arguments"].get("command", ""))

    def _counting(self, session: str, use: ToolUse) -> list[tuple[str, Settlement]]:
        """A recent denial alone, whoever has allowed the call since. Or else the allows that followed the last one."""
        allows: list[tuple[str, Settlement]] = []
        for id, answer in self._latest_first(session, use):
            if not answer.allow:
                return [(id, answer)] if time.time() < answer.at + REFUSAL_SECONDS else allows
            allows.append((id, answer))
        return allows

    def _latest_first(self, session: str, use: ToolUse) -> list[tuple[str, Settlement]]:
        """Each retry before the answer was an ask of its own, and the person may have settled any of them."""
        query = "SELECT id FROM asks WHERE call = ? AND used_by IS NULL"
        with self._notes.transaction() as db:
            ids = [id for (id,) in db.execute(query, (_call_key(session, use),))]
        answers = [(id, answer) for id in ids if (answer := settlement_of(self.journal, id))]
        return sorted(answers, key=lambda settled: settled[1].at, reverse=True)

    def _use_up(self, id: str, user: str) -> bool:
        """Of several workers that found the same allow, one changes the row."""
        with self._notes.transaction() as db:
            return db.execute("UPDATE asks SET used_by = ? WHERE id = ? AND used_by IS NULL", (user, id)).rowcount == 1


def _call_key(session: str, use: ToolUse) -> str:
    return key_of(session, use.call.name, use.call.arguments, use.folder)
