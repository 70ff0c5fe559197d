"""The reader of a vote, which names one proposal under one version of the ledger."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from consensus.answers import consent
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.labels import LabelReader
from consensus.answers.reader import MAX_REASON_CHARS, Found, Reader, Reading
from consensus.protocols.deliberation.refusal import REJECT_ALL

REJECT = "reject all"


def votes_by_value(answer: Reader[Any]) -> bool:
    """Labels are their own best names. Anything longer is named by its id, so that nobody has to copy it."""
    return isinstance(answer, LabelReader)


class BallotReader(Reader[Reading]):
    """Takes a proposal's id, or its value as the answer type. Either way the ballot holds the checked value."""

    def __init__(self, brief: Mapping[str, Any], answer: Reader[Any]) -> None:
        self._answer, self.is_quick = answer, answer.is_quick
        self._by_id = {p["id"]: Reading(p["key"], p["stored"], "") for p in brief["proposals"]}
        self._by_key = {reading.key: reading for reading in self._by_id.values()}
        names = [json.loads(p["stored"]) if votes_by_value(answer) else p["id"] for p in brief["proposals"]]
        self.wanted = "one of the proposals" if votes_by_value(answer) else 'the "id" of one proposal'
        self.wanted += f', or "{REJECT}" if none will do'
        self._by_id[REJECT] = Reading(REJECT_ALL, "null", "")
        if REJECT not in names:
            names.append(REJECT)
        self._ids = LabelReader(list(self._by_id))
        self.schema = {"type": "string", "enum": names} if all(isinstance(n, str) for n in names) else {"enum": names}

    def from_data(self, data: object) -> Reading:
        if isinstance(data, str) and data in self._by_id and not votes_by_value(self._answer):
            return self._by_id[data]
        with suppress(Unreadable, KeyError):
            return self._by_key[self._answer.key(self._answer.from_data(data))]
        with suppress(Unreadable):
            return self._by_id[self._ids.from_data(data.get("id") if isinstance(data, Mapping) else data)]
        raise self.unreadable("that is not on the ballot")

    def from_text(self, text: str) -> Found[Reading]:
        with suppress(Unreadable, KeyError):
            found = self._answer.from_text(text)
            return Found(self._by_key[self._answer.key(found.value)], found.reason)
        return super().from_text(text)

    def from_statement(self, text: str) -> Reading | None:
        name = self._ids.from_statement(text)
        return None if name is None else self._by_id[name]

    def check_consent(self, reply: object, reading: Reading) -> None:
        """A proposal's id is as plain a consent as its value."""
        with suppress(Unreadable):
            said = consent.opened(consent.whole_reply(reply)).answer
            ids = [consent.bare(name) for name, named in self._by_id.items() if named.key == reading.key]
            if isinstance(said, str) and consent.bare(said) in ids:
                return
        super().check_consent(reply, reading)

    def reading(self, value: Reading, reason: str, written: object) -> Reading:
        return value._replace(reason=storable(reason[:MAX_REASON_CHARS]))
