"""What a council found of one answer, cell by cell."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, Self

from consensus.answers.forms.form import ABSENT
from consensus.explain import agreed_but_unfound
from consensus.machine.verdict import PARTS, Verdict, Winner
from consensus.protocols.fields.parts import path_to, steps_of

# An agreed cell falls below this if a third of the seats wrote something else, or if it is not in the source.
SURE = 0.9

Doubt = Literal["unfound", "few_wrote", "herded"]
Rival = Mapping[str, Any]  # As in `Outcome.disputed`.


@dataclass(frozen=True)
class CellFindings:
    """`data` is what was agreed, and `suggested` the same with guesses. All the rest is by path."""

    data: Any = None
    suggested: Any = None
    suggestions: Mapping[str, Any] = field(default_factory=dict)
    disputed: Mapping[str, list[Rival]] = field(default_factory=dict)
    doubts: Mapping[str, Doubt] = field(default_factory=dict)
    confidence: Mapping[str, float] = field(default_factory=dict)
    evidence: Mapping[str, Mapping[str, int] | None] = field(default_factory=dict)
    quotations: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        parts = verdict.details.get(PARTS, {})
        won = verdict.result
        suggested = parts.get("suggested", parts.get("partial"))
        confidence = parts.get("confidence", {})
        guessed = confidence.keys() - parts.get("field_support", {}).keys()
        guesses = dict(by_path(suggested)) if guessed else {}
        return cls(
            data=json.loads(won.value) if isinstance(won, Winner) else parts.get("partial"),
            suggested=suggested,
            suggestions={path: guesses[path] for path in confidence if path in guessed},
            disputed=parts.get("disputed", {}),
            doubts=_doubts(verdict),
            confidence=confidence,
            evidence=parts.get("evidence", {}),
            quotations=parts.get("quotations", {}),
        )

    def agreed_at(self, path: str) -> Any:
        return self._agreed.get(path, ABSENT)

    def suggested_at(self, path: str) -> Any:
        """The whole of a cell, if any of it is only suggested."""
        return self._suggested.get(path, ABSENT) if path in self._holding_suggestions else ABSENT

    def names_in(self, path: str) -> list[str]:
        """The fields or rows there that hold something disputed or suggested."""
        return list(self._inner_names.get(path, ()))

    def is_doubtful(self, path: str) -> bool:
        return path in self.disputed or path in self.doubts or self.confidence.get(path, 1) < SURE

    @cached_property
    def _agreed(self) -> dict[str, Any]:
        return dict(by_path(self.data))

    @cached_property
    def _suggested(self) -> dict[str, Any]:
        return dict(by_path(self.suggested))

    @cached_property
    def _holding_suggestions(self) -> set[str]:
        return {place for path in self.suggestions for place in places_around(path)}

    @cached_property
    def _inner_names(self) -> dict[str, dict[str, None]]:
        names: dict[str, dict[str, None]] = {}
        for path in (*self.disputed, *self.suggestions):
            for place, step in zip(places_around(path), steps_of(path), strict=False):
                names.setdefault(place, {})[step] = None
        return names


def _doubts(verdict: Verdict) -> dict[str, Doubt]:
    doubts: dict[str, Doubt] = dict.fromkeys(agreed_but_unfound(verdict), "unfound")
    herded = verdict.details.get(PARTS, {}).get("herded", [])
    if isinstance(verdict.result, Winner):
        for path in verdict.result.not_agreed:
            doubts[path] = "few_wrote"
        if verdict.result.herded and not herded:
            herded = [""]
    for path in herded:
        doubts[path] = "herded"
    return doubts


def places_around(path: str) -> Iterator[str]:
    """The whole answer, and each path from there down to `path`."""
    return accumulate(steps_of(path), path_to, initial="")


def by_path(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    yield path, data
    for step, inner in parts_of(data).items():
        yield from by_path(inner, path_to(path, step))


def parts_of(data: Any) -> dict[str, Any]:
    """An object's fields or a list's rows, by the step that leads to each."""
    if isinstance(data, list):
        return {str(place): row for place, row in enumerate(data)}
    return data if isinstance(data, dict) else {}
