"""How well `confidence` tells right cells from wrong ones, and what a person gains by checking the lowest."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from consensus.experiments.recorded.facts import Extraction, FactAt, Facts, facts_with_paths
from consensus.outcome import Outcome
from consensus.report import Block, Interval, Plot, Series, Table, rate

CHECKED_SHARE = 0.3
_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)  # Little is suggested below 0.5, and most cells lie above 0.9.


class ScoredFact(NamedTuple):
    fact: FactAt
    confidence: float
    is_right: bool


class _Bin(NamedTuple):
    name: str
    cells: int
    confidence: float
    right: Interval


def marked(outcome: Outcome[Any], gold: Facts) -> list[ScoredFact]:
    """The facts of `suggested`. Of one that is repeated too often, the first are right, whatever their confidence."""
    confidence = outcome.confidence
    unclaimed = gold.copy()
    cells = []
    for fact, paths in facts_with_paths(outcome.suggested):
        scores = (confidence[path] for path in reversed(paths) if path in confidence)
        cells.append(ScoredFact(fact, next(scores, 0.0), unclaimed[fact] > 0))
        unclaimed[fact] -= 1
    return cells


def corrected(extractions: Sequence[Extraction], cells: Sequence[Sequence[ScoredFact]]) -> list[Extraction]:
    """After a perfect person has checked the least confident cells of all these documents."""
    queue = [(document, cell) for document, own in enumerate(cells) for cell in own]
    queue.sort(key=lambda entry: entry[1].confidence)
    found = [extraction.found.copy() for extraction in extractions]
    for document, cell in queue[: round(CHECKED_SHARE * len(queue))]:
        if not cell.is_right:
            missing = extractions[document].gold - found[document]
            replacements = [fact for fact in missing if fact.place == cell.fact.place]
            found[document][cell.fact] -= 1
            found[document].update(replacements[:1])
    return [replace(extraction, found=+own) for extraction, own in zip(extractions, found, strict=True)]


def calibration(name: str, cells: Sequence[tuple[float, bool]]) -> list[Block]:
    """Each cell is its confidence, and whether it is right."""
    if not cells:
        return []
    bins = _bins(cells)
    share_right = fmean(is_right for _, is_right in cells)
    brier = fmean((confidence - float(is_right)) ** 2 for confidence, is_right in cells)
    error = sum(one.cells * abs(one.confidence - one.right.value) for one in bins) / len(cells)
    table = Table(
        ["confidence", "cells", "mean confidence", "right"],
        [[one.name, one.cells, f"{one.confidence:.1%}", one.right] for one in bins],
        f"Calibration of confidence on {name}, over the facts of suggested. Expected calibration error: {error:.3f}. "
        f"Brier score: {brier:.3f}, against {share_right * (1 - share_right):.3f} for the best constant.",
    )
    series = [
        Series("measured", [(100 * one.confidence, one.right) for one in bins]),
        Series("perfect calibration", [(100 * bins[0].confidence, bins[0].confidence), (100, 1)], "dashed"),
    ]
    title = f"Calibration of confidence: {name}"
    return [table, Plot(title, series, x="mean confidence, in percent", y="cells that are right", percent=True)]


def _bins(cells: Sequence[tuple[float, bool]]) -> list[_Bin]:
    grouped: dict[int, list[tuple[float, bool]]] = {}
    for confidence, is_right in cells:
        grouped.setdefault(bisect_right(_EDGES[1:-1], confidence), []).append((confidence, is_right))
    bins = []
    for at, own in sorted(grouped.items()):
        name = f"{_EDGES[at]:g} to {_EDGES[at + 1]:g}"
        right = rate(len([is_right for _, is_right in own if is_right]), len(own))
        bins.append(_Bin(name, len(own), fmean(confidence for confidence, _ in own), right))
    return bins
