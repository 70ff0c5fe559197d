"""Which record each tab has open, so that no two are sent to the same one, even by two servers on one journal."""

import time
from pathlib import Path
from typing import NamedTuple

from consensus.journal import claims

AWAY_SECONDS = 90.0  # A browser wakes a hidden tab about once a minute.


class _Held(NamedTuple):
    id: str
    heard_at: float


class Presence:
    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._held: dict[str, _Held] = {}

    def take(self, tab: str, id: str) -> bool:
        """False if another tab has it. The tab then keeps what it had."""
        if not self.has(tab, id):
            if not claims.try_claim(self._journal, _claim_for(id)):
                return False
            self.leave(tab)
        self._held[tab] = _Held(id, time.monotonic())
        return True

    def has(self, tab: str, id: str) -> bool:
        return tab in self._held and self._held[tab].id == id

    def leave(self, tab: str) -> None:
        if held := self._held.pop(tab, None):
            claims.release(self._journal, _claim_for(held.id))

    def drop_the_absent(self, seconds: float) -> None:
        for tab, held in list(self._held.items()):
            if time.monotonic() - held.heard_at >= seconds:
                self.leave(tab)


def _claim_for(id: str) -> str:
    return f"\0review {id}"
