"""What the results show of one row's answer, cell by cell."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from consensus.adapters.files.writers import Marked
from consensus.adapters.records.findings import CellFindings, Doubt, Rival, places_around
from consensus.explain import printable, rival_text
from consensus.protocols.fields.parts import overlap

MAX_NOTED = 20

NOT_FOUND = "(not in the source)"
_DOUBTS: dict[Doubt, str] = {
    "unfound": "Agreed, but {} is not in the source.",
    "few_wrote": "Too few seats wrote {} in these words.",
    "herded": "Few seats held {} in the sealed round, so it is herded.",
}


class RowView:
    def __init__(self, findings: CellFindings) -> None:
        self.findings = findings

    @cached_property
    def doubts(self) -> dict[str, str]:
        return {path: _DOUBTS[doubt].format(_named(path)) for path, doubt in self.findings.doubts.items()}

    @cached_property
    def notes(self) -> dict[str, str]:
        """By path, why a person should look at a cell."""
        notes = self.doubts | {path: _dispute(path, rivals) for path, rivals in self.findings.disputed.items()}
        for path, value in self.findings.suggestions.items():
            notes[path] = "\n".join(filter(None, [notes.get(path), self._suggestion(path, value)]))
        return notes

    def _suggestion(self, path: str, value: Any) -> str:
        shown = rival_text({"value": value})
        confidence = self.findings.confidence[path]
        words = f"Suggested for {_named(path)}, but not agreed: {shown} (confidence {confidence:.2f})"
        quotation = self.quotation(path)
        return f"{words}\n  {printable(quotation, 300)}" if quotation else words

    def quotation(self, path: str) -> str | None:
        if path not in self.findings.evidence:
            return None
        place = self.findings.evidence[path]
        return NOT_FOUND if place is None else f"Page {place['page']}: {self.findings.quotations[path]}"

    def least_confidence(self, path: str) -> float | None:
        """Of the cell, or of all that it holds."""
        return self._least_confidence.get(path)

    @cached_property
    def _least_confidence(self) -> dict[str, float]:
        least: dict[str, float] = {}
        for path, score in self.findings.confidence.items():
            for place in places_around(path):
                least[place] = min(score, least.get(place, score))
        return least


def marked(value: Any, path: str, notes: Mapping[str, str]) -> Any:
    """A cell gets the notes of its field, of those inside it, and of those around it."""
    own = [note for noted, note in notes.items() if not path or not noted or overlap(path, noted)]
    return Marked(value, "\n".join(own[:MAX_NOTED])) if own else value


def row_to_show(rivals: Sequence[Rival]) -> Any:
    """Only an object, since a seat's "no" in its place would pass for a person's."""
    return next((rival["value"] for rival in rivals if isinstance(rival["value"], dict)), None)


def _named(path: str) -> str:
    return printable(path) or "this value"


def _dispute(path: str, rivals: Sequence[Rival]) -> str:
    if not rivals:
        return f"{printable(path)} needs a value."
    lines = [f"  {printable(', '.join(rival['seats']))}: {rival_text(rival)}" for rival in rivals]
    return "\n".join([f"{printable(path)} is disputed:", *lines])
