"""How likely a value is to be right, from how the seats voted and whether it is in the source.

The weights were fitted on one benchmark, so the result is a score by which to order work.
docs/results/extraction.md gives its calibration.
"""

from math import exp
from typing import Any, NamedTuple

from consensus.protocols.fields.cells import Cell
from consensus.protocols.fields.merge import Votes, most_written
from consensus.protocols.fields.parts import Part
from consensus.protocols.fields.source_check import SourceCheck

LIKELY = 0.5

_BASE = -4.26
_FOR_BACKERS = 4.91
_FOR_BEING_IN_THE_SOURCE = 3.05
_FOR_RIVALS_IN_THE_SOURCE = -0.84
_FOR_WRITING_NOTHING = -0.67


class Candidate(NamedTuple):
    data: Any
    confidence: float


class Scoring:
    """For the ballots of `heard` seats. With no `check`, nothing is looked up, and so all counts as in the source."""

    def __init__(self, heard: int, check: SourceCheck | None) -> None:
        self.heard = heard
        self._check = check
        counts = range(1, heard + 1)
        self.fewest_backers = next(count for count in counts if self._score(count, 0, heard - count, True) >= LIKELY)

    def confidence(self, part: Part, votes: Votes, key: str, unit: str, data: Any) -> float:
        backers = rivals = writers = 0
        for cell in votes.values():
            if cell.key:
                writers += 1
            if cell.backs(key, unit):
                backers += 1
            elif cell.key and cell.fits and self._is_in_source(part, cell.data):
                rivals += 1
        return self._score(backers, rivals, max(0, self.heard - writers), self._is_in_source(part, data))

    def likeliest(self, part: Part, votes: Votes) -> Candidate | None:
        """If it is likely enough. A tie goes by what was written, and never by who wrote it."""
        written: dict[tuple[str, str], list[Cell]] = {}
        for cell in votes.values():
            if cell.key and cell.fits:
                written.setdefault((cell.key, cell.unit), []).append(cell)
        candidates = []
        for key, unit in sorted(written):
            data, _ = most_written(part, written[key, unit])
            candidates.append(Candidate(data, self.confidence(part, votes, key, unit, data)))
        best = max(candidates, key=lambda candidate: candidate.confidence, default=None)
        return best if best and best.confidence >= LIKELY else None

    def _is_in_source(self, part: Part, data: Any) -> bool:
        """A list or an object is a rival only to its being empty, and is not looked up for that."""
        return self._check is None or part.kind != "leaf" or not self._check.lacks(part, data)

    def _score(self, backers: int, rivals: int, silent: int, is_in_source: bool) -> float:
        votes = _FOR_BACKERS * backers + _FOR_RIVALS_IN_THE_SOURCE * rivals + _FOR_WRITING_NOTHING * silent
        logit = _BASE + votes / self.heard
        if is_in_source:
            logit += _FOR_BEING_IN_THE_SOURCE
        return 1 / (1 + exp(-logit))
