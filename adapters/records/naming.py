"""What a record is called: by its file's name or its own words, and never by a hash."""

import json
import re
from pathlib import PurePath
from typing import NamedTuple

from consensus.adapters.records.wording import value_in_words
from consensus.agent import text_of
from consensus.explain import printable
from consensus.journal.exhibits import Exhibit, candidates_of
from consensus.journal.store import Stored
from consensus.stored_setup import StoredSetup

NAME_CHARS = 100
GLIMPSE_CHARS = 200

# Examples: "3f9a0c6e1b2d4a57-2", "hook-3f9a0c6e-1b2d-4a57-8c3e-5d6f7a8b9c0d"
_HOLDS_A_HASH = re.compile(r"[0-9a-f]{16}|[0-9a-f]{8}-[0-9a-f]{4}-")


class RecordName(NamedTuple):
    title: str
    glimpse: str  # Some more of its words.


def name_of(decision: Stored, exhibit: Exhibit) -> RecordName:
    setup = decision.setup
    own_id = "" if _HOLDS_A_HASH.search(decision.id) else decision.id
    files = ", ".join(PurePath(path).name for path in exhibit.files if path)
    first, *others = [words for words in (files, own_id, *_words_of(setup, exhibit)) if words.strip()] or ["A file"]
    if len(first) > NAME_CHARS and not (files or own_id):
        others.insert(0, "…" + first[NAME_CHARS - 1 :])
    glimpse = " · ".join(printable(words, GLIMPSE_CHARS) for words in others)
    return RecordName(printable(first, NAME_CHARS), printable(glimpse, GLIMPSE_CHARS))


def _words_of(setup: StoredSetup, exhibit: Exhibit) -> list[str]:
    """Those that tell it best from the others come first."""
    if "call" in setup:
        call = json.loads(setup["call"])
        return [f"{call['name']}: {value_in_words(list(call['arguments'].values()))}", asked_in(setup)]
    if "source" in setup:
        return [setup["source"]["text"][: 4 * GLIMPSE_CHARS]]
    return [asked_in(setup), *(printable(text, GLIMPSE_CHARS // 2) for text in candidates_of(setup, exhibit).values())]


def asked_in(setup: StoredSetup) -> str:
    """In a conversation, the user's last words."""
    question = setup["question"]
    if isinstance(question, str):
        return question
    said = [text_of(message) for message in question if message["role"] == "user"]
    return next(filter(None, reversed(said)), "")
