"""How a results file names its rows' records: in a way that no spreadsheet takes for a number, a date or a formula."""

import re
from typing import NamedTuple

from consensus.adapters.records.record import AnswerRecord

ID_COLUMN = "consensus_id"

# A hash of a question, unless it could pass for a number such as 12e45.
_SAFE = re.compile(r"(?![0-9e]*(-|$))[0-9a-f]{16}(-\d+)?")
# Examples: "v1:T-7", "v2.5:T-7"
_MARKED = re.compile(r"[vV](?P<generation>\d{1,9})(?:\.(?P<version>\d{1,9}))?:(?P<id>.+)", re.DOTALL)


class MarkedId(NamedTuple):
    id: str
    generation: int
    version: int | None  # Of the edit that the row shows.


def row_id(record: AnswerRecord) -> str:
    """It names what the row shows, since the record may have changed by the time that the file comes back."""
    generation = record.decision.generation
    if record.edit is not None:
        return f"v{generation}.{record.edit.version}:{record.id}"
    if generation == 1 and _SAFE.fullmatch(record.id):
        return record.id
    return f"v{generation}:{record.id}"


def marked_id(text: str) -> MarkedId | None:
    found = _MARKED.fullmatch(text)
    if found is None:
        return None
    return MarkedId(found["id"], int(found["generation"]), int(found["version"]) if found["version"] else None)
