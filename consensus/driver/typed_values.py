"""The values of the app's answer type, for an outcome. The machine holds them as JSON text."""

from contextlib import suppress
from typing import Any

from consensus.answers.reader import Reader
from consensus.machine.verdict import Verdict, Winner

QUICK_CHARS = 5_000  # A quick reader takes milliseconds for the worst text of this length.


class TypedValues:
    def __init__(self, reader: Reader[Any]) -> None:
        self._reader = reader
        self._loaded: dict[str, Any] = {}

    def load_early(self, stored: str) -> None:
        """Call it while a reply is read, so that the app's validators need not run after the deadline."""
        with suppress(Exception):  # `load` then meets it, and the case explains it.
            self._loaded[stored] = self._reader.load(stored)

    def load(self, stored: str) -> Any:
        if stored in self._loaded:
            return self._loaded[stored]
        return self._reader.load(stored)

    def are_quick_to_load(self, verdict: Verdict) -> bool:
        """Whether loading all of its values is sure to be brief, and so may run on the event loop."""
        is_slow = not self._reader.is_quick
        for ballot in verdict.ballots:
            if ballot.value in self._loaded:
                continue
            if len(ballot.value) > QUICK_CHARS or (is_slow and ballot.call.phase == "vote"):
                return False
        if is_slow and isinstance(verdict.result, Winner):
            return verdict.result.value in self._loaded
        return True
