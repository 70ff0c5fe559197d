"""Finding records by their words: those of the question, the document, its name, the candidates and the answer."""

import json
import sqlite3
from functools import partial

from consensus.journal import parts, schema
from consensus.journal.store import Journal

MAX_WORDS = 20
ROWS_AT_ONCE = 500  # Other requests get their turn at the journal in between.

_DECISIONS = """SELECT d.rowid, id, CASE WHEN json_type(setup, '$.question') != 'text' THEN setup END,
json_extract(setup, '$.question'), json_extract(setup, '$.source.text'),
coalesce(json_extract(verdict, '$.result.value'), json_extract(verdict, '$.details.agreed_parts.partial')),
{exhibit}, {label}
FROM decisions d LEFT JOIN outcomes USING (id, generation) WHERE d.rowid > ? ORDER BY d.rowid LIMIT ?"""
_EXHIBIT = "(SELECT group_concat(atom, ' ') FROM exhibits e, json_tree(e.data) WHERE e.id = d.id)"
_LABEL = "(SELECT label FROM edits e WHERE e.id = d.id ORDER BY version DESC LIMIT 1)"


def matching(journal: Journal, search: str, *, with_answers: bool) -> set[str]:
    """The ids of those that hold every word, in any letter case."""
    words = search.casefold().split()[:MAX_WORDS]
    found = set()
    after = 0
    while rows := journal.read(partial(_texts_after, after, with_answers)):
        for _, id, text in rows:
            if all(word in text for word in words):
                found.add(id)
        after = rows[-1][0]
    return found


def _texts_after(after: int, with_answers: bool, db: sqlite3.Connection) -> list[tuple[int, str, str]]:
    exhibit = _EXHIBIT if schema.has_table(db, "exhibits") else "NULL"
    label = _LABEL if schema.has_table(db, "edits") else "NULL"
    found = []
    rows = db.execute(_DECISIONS.format(exhibit=exhibit, label=label), (after, ROWS_AT_ONCE))
    for number, id, conversation, question, source, answer, shown, given in rows:
        texts = [id, _words_of(db, conversation) if conversation else question, source, shown]
        if with_answers:
            texts += [answer, given]
        found.append((number, id, "\n".join(filter(None, texts)).casefold()))
    return found


def _words_of(db: sqlite3.Connection, conversation: str) -> str:
    setup = parts.unpacked(db, json.loads(conversation), {})
    said = [message.get("content") for message in setup["question"]]
    return json.dumps([said, setup.get("call"), setup.get("source")], ensure_ascii=False)
