"""What the operator adds to a journal: councils to replay, and the settings that a journal does not keep."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from consensus.fingerprint import SeatFingerprint, digest, seat_changes
from consensus.machine.settings import Settings
from consensus.stored_setup import SeatNote


class FileSeat(NamedTuple):
    note: SeatNote
    fingerprint: SeatFingerprint  # Empty if the file does not say enough to build the seat.

    def is_as(self, stored: SeatFingerprint) -> bool:
        """Whether the ballots of a seat with that fingerprint were this one's."""
        return bool(stored and self.fingerprint) and not seat_changes(stored, self.fingerprint)


class WhatIfFile(NamedTuple):
    rule_keys: Mapping[str, Any]  # Those that name its rule, and the rule's options.
    seats: Mapping[str, FileSeat]


class Asked:
    def __init__(self) -> None:
        self.councils: dict[str, Settings] = {}  # To replay, by name.
        self.files: dict[str, WhatIfFile] = {}  # Of those that came from one.
        self.seats: dict[str, FileSeat] = {}  # For the seats of which the journal has no note.
        self.has_config = False
        self.has_system = False
        self._prompts: dict[str, str] = {}  # By their hashes.

    def add_prompts(self, prompts: Iterable[str]) -> None:
        self._prompts |= {digest(prompt): prompt for prompt in prompts}

    def with_prompt(self, note: SeatNote, fingerprint: SeatFingerprint) -> SeatNote:
        """With its system prompt, if that was given."""
        prompt = self._prompts.get(fingerprint.get("system prompt", ""))
        if prompt is None:
            return note
        withheld = [key for key in note["withheld"] if key != "system"]
        return {**note, "settings": note["settings"] | {"system": prompt}, "withheld": withheld}
