"""The work of matching rows without keys, counted in the lines that it runs."""

import random
import sys

from pydantic import BaseModel

from consensus import Fields
from consensus.protocols.fields import neighbours, rows
from consensus.protocols.fields.cells import cell_of


class Line(BaseModel):
    a: int
    b: int
    c: int
    d: int
    e: int
    f: int


class Lines(BaseModel):
    lines: list[Line]


def lines_run(seats):
    """Each seat gets two fields of each of two rows wrong, in a way of its own."""
    draw, root, lists = random.Random(0), Fields(Lines).reader().root, {}
    for seat in range(1, seats + 1):
        written = [dict.fromkeys("abcdef", -row) | dict.fromkeys(draw.sample("abcdef", 2), seat) for row in (1, 2)]
        lists[str(seat)] = cell_of(root, {"lines": written}).inner["lines"].inner
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace if frame.f_code.co_filename in (rows.__file__, neighbours.__file__) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        groups = rows.group_rows(lists, seats // 2 + 1)
    finally:
        sys.settrace(before)
    assert [len(group.voters) for group in groups] == [seats, seats]
    return count


def test_twice_the_seats_take_four_times_the_work():
    assert lines_run(48) < 4.3 * lines_run(24)
