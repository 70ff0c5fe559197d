"""A workbook stores a merged cell's value once, in its top left corner."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from consensus.adapters.files.workbook_archive import Element


class MergedRange(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def merges_in(sheet: Iterable[Element]) -> list[MergedRange]:
    from openpyxl.utils import range_boundaries

    ranges = (range_boundaries(attributes["ref"]) for tag, attributes, _ in sheet if tag == "mergeCell")
    # A range of whole columns or rows leaves out the other bounds.
    return [
        MergedRange(left or 1, top or 1, right or sys.maxsize, bottom or sys.maxsize)
        for left, top, right, bottom in ranges
    ]


def with_merged_values(
    rows: Iterable[tuple[int, dict[int, Any]]], merges: Iterable[MergedRange], width: int
) -> Iterator[tuple[int, dict[int, Any]]]:
    """Each row also gets the merged values that cover it: in their first columns, and in any others up to `width`.

    A row that holds nothing of its own is only the lower part of the one above, and is not among `rows`.
    """
    starting: defaultdict[int, list[MergedRange]] = defaultdict(list)
    for merge in merges:
        starting[merge.top].append(merge)
    covering: dict[int, tuple[MergedRange, Any]] = {}  # By column.
    for number, cells in rows:
        covering = {column: held for column, held in covering.items() if held[0].bottom >= number}
        is_heading = len(cells) == 1 and not covering  # Such as "March", across the table.
        for merge in starting.pop(number, ()):
            if merge.left in cells and merge.left not in covering:
                right = merge.left if is_heading else max(merge.left, min(merge.right, width))
                covering |= dict.fromkeys(range(merge.left, right + 1), (merge, cells[merge.left]))
        yield number, cells | {column: value for column, (_, value) in covering.items()}
