"""How a review file names its rows' decisions: in a way that no spreadsheet takes for a number, a date or a formula."""

import re

from consensus.journal.store import Stored

ID_COLUMN = "consensus_id"

# A hash of a question, unless it could pass for a number such as 12e45.
_SAFE = re.compile(r"(?![0-9e]*(-|$))[0-9a-f]{16}(-\d+)?")
_MARKED = re.compile(r"v(\d{1,9}):(.+)", re.DOTALL)


def row_id(decision: Stored) -> str:
    """It names the generation too, since the question may have changed by the time that the file comes back."""
    if decision.generation == 1 and _SAFE.fullmatch(decision.id):
        return decision.id
    return f"v{decision.generation}:{decision.id}"


def marked_id(text: str) -> tuple[str, int] | None:
    """The id and the generation."""
    found = _MARKED.fullmatch(text)
    return (found[2], int(found[1])) if found else None
