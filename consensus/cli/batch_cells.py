"""What a batch shows of one row's answer, cell by cell."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

from consensus.adapters.files.writers import Marked, Suggested
from consensus.explain import agreed_but_unfound, printable, rival_text
from consensus.journal.additions import Label
from consensus.machine.verdict import PARTS, Winner
from consensus.outcome import Outcome, verdict_of
from consensus.protocols.fields.parts import overlap, path_to, steps_of

MAX_NOTED = 20

NOT_FOUND = "(not in the source)"


class RowView:
    """A person's answer, or else what the council agreed, what it left disputed and what it suggests."""

    def __init__(self, outcome: Outcome[Any], label: Label | None) -> None:
        self._outcome = outcome
        self._is_a_persons = label is not None
        result = verdict_of(outcome).result
        self.data: Any = json.loads(result.value) if isinstance(result, Winner) else outcome.partial
        self.disputed = outcome.disputed
        self.confidence = outcome.confidence
        if label is not None:
            self.data, self.disputed, self.confidence = label.value, {}, {}

    @cached_property
    def _suggested(self) -> dict[str, Any]:
        return dict(_by_path(self._outcome.suggested, ""))

    @cached_property
    def suggestions(self) -> dict[str, Any]:
        """By path, each value that is suggested and not agreed."""
        agreed = self._outcome.field_support
        return {path: self._suggested[path] for path in self.confidence if path not in agreed}

    @cached_property
    def notes(self) -> dict[str, str]:
        """By path, why a person should look at a cell."""
        if self._is_a_persons:
            return {}
        notes = self._doubts() | {path: _dispute(path, rivals) for path, rivals in self.disputed.items()}
        for path, value in self.suggestions.items():
            notes[path] = "\n".join(filter(None, [notes.get(path), self._suggestion(path, value)]))
        return notes

    def _doubts(self) -> dict[str, str]:
        verdict = verdict_of(self._outcome)
        notes = {path: f"Agreed, but {_named(path)} is not in the source." for path in agreed_but_unfound(verdict)}
        herded = verdict.details.get(PARTS, {}).get("herded", [])
        if isinstance(verdict.result, Winner):
            for path in verdict.result.not_agreed:
                notes[path] = f"Too few seats wrote {_named(path)} in these words."
            if verdict.result.herded and not herded:
                herded = [""]
        for path in herded:
            notes[path] = f"Few seats held {_named(path)} in the sealed round, so it is herded."
        return notes

    def _suggestion(self, path: str, value: Any) -> str:
        shown = rival_text({"value": value})
        words = f"Suggested for {_named(path)}, but not agreed: {shown} (confidence {self.confidence[path]:.2f})"
        quotation = self.quotation(path)
        return f"{words}\n  {printable(quotation, 300)}" if quotation else words

    def quotation(self, path: str) -> str | None:
        evidence = {} if self._is_a_persons else self._outcome.evidence
        if path not in evidence:
            return None
        place = evidence[path]
        return NOT_FOUND if place is None else f"Page {place['page']}: {self._outcome.quotations[path]}"

    def least_confidence(self, path: str) -> float | None:
        """Of the cell, or of all that it holds."""
        return self._least_confidence.get(path)

    @cached_property
    def _least_confidence(self) -> dict[str, float]:
        least: dict[str, float] = {}
        for path, score in self.confidence.items():
            for place in _places_around(path):
                least[place] = min(score, least.get(place, score))
        return least

    def suggested_at(self, path: str) -> Suggested | None:
        """The whole of a cell, if any of it is only suggested."""
        return Suggested(self._suggested.get(path)) if path in self._holding_suggestions else None

    @cached_property
    def _holding_suggestions(self) -> set[str]:
        return {place for path in self.suggestions for place in _places_around(path)}


def _places_around(path: str) -> Iterator[str]:
    """The whole answer, and each path from there down to `path`."""
    return accumulate(steps_of(path), path_to, initial="")


def marked(value: Any, path: str, notes: Mapping[str, str]) -> Any:
    """A cell gets the notes of its field, of those inside it, and of those around it."""
    own = [note for noted, note in notes.items() if not path or not noted or overlap(path, noted)]
    return Marked(value, "\n".join(own[:MAX_NOTED])) if own else value


def _by_path(data: Any, path: str) -> Iterator[tuple[str, Any]]:
    yield path, data
    if isinstance(data, dict | list):
        for step, inner in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _by_path(inner, path_to(path, str(step)))


def _named(path: str) -> str:
    return printable(path) or "this value"


def _dispute(path: str, rivals: list[dict[str, Any]]) -> str:
    lines = [f"  {printable(', '.join(rival['seats']))}: {rival_text(rival)}" for rival in rivals]
    return "\n".join([f"{printable(path)} is disputed:", *lines])
