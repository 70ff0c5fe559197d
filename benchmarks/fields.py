"""How long `Fields` takes for long lists, with five instant scripted seats. These figures say nothing about models.

python benchmarks/fields.py

Each time is the median of three. The merge has a mark. A whole decision of one round also reads the five raw replies.
"""

import asyncio
import json
import random
import statistics
import sys
import time

from pydantic import BaseModel

from consensus import Council, Fields
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.machine.effects import Compute
from consensus.machine.events import Computed

MOST_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 0.1


class Line(BaseModel):
    sku: str
    description: str
    unit: str
    quantity: int
    price: float


class Invoice(BaseModel):
    number: str
    lines: list[Line]


def line(number):
    return {"sku": f"A-{number}", "description": f"Part {number}, blue", "unit": "box", "quantity": 1, "price": 2.5}


def honest(rows, seat, slips):
    """Shuffled, and with a share `slips` of the rows wrong in a way of the seat's own."""
    rng = random.Random(seat)
    lines = [line(n) | ({"description": f"Part {n} ({seat})"} if rng.random() < slips else {}) for n in range(rows)]
    return rng.sample(lines, rows)


def flood(rows):
    """Each row is close to every honest row, and to each of the other liar's."""
    return [line(f"x{number}") for number in range(rows)]


async def timed(answer, lists):
    replies = [json.dumps({"number": "7", "lines": lines}) for lines in lists]
    council = Council([lambda request, reply=reply: reply for reply in replies], answer=answer, rounds=1, retries=0)
    times = {}
    began, pause = time.perf_counter(), 0.0
    deciding = asyncio.ensure_future(
        decide(Case(council.plan, "Extract it."), [lambda step: times.setdefault(type(step), time.perf_counter())])
    )
    while not deciding.done():
        before = time.perf_counter()
        await asyncio.sleep(0.002)
        pause = max(pause, time.perf_counter() - before)
    return time.perf_counter() - began, times.get(Computed, 0) - times.get(Compute, 0), pause, deciding.result()


def cases():
    for name, kind in (("model", Invoice), ("schema", Invoice.model_json_schema())):
        keyed, unkeyed = Fields(kind, {"lines.*.sku": "key"}), Fields(kind)
        yield f"{name}: 1,000 rows with keys, 2% slips", keyed, [honest(1000, seat, 0.02) for seat in range(5)], True
        yield f"{name}: 1,000 rows with keys, no row alike", keyed, [honest(1000, seat, 1) for seat in range(5)], True
        yield f"{name}: 200 rows, 2% slips", unkeyed, [honest(200, seat, 0.02) for seat in range(5)], True
        yield f"{name}: 200 rows, no row alike", unkeyed, [honest(200, seat, 1) for seat in range(5)], True
    keyed, unkeyed = Fields(Invoice, {"lines.*.sku": "key"}), Fields(Invoice)
    few = [honest(20, seat, 1) for seat in range(3)]
    yield "500 rows, the limit, no row alike", unkeyed, [honest(500, seat, 1) for seat in range(5)], False
    yield "2,000 rows, refused", unkeyed, [honest(2000, seat, 0) for seat in range(5)], False
    yield "20 rows, and two liars with 500", unkeyed, [*few, flood(500), flood(500)], True
    yield "20 rows with keys, and two liars with 8,000", keyed, [*few, flood(8000), flood(8000)], False


async def main():
    missed = 0
    for name, answer, lists, has_mark in cases():
        runs = [await timed(answer, lists) for _ in range(3)]
        seconds, merge, pause = (statistics.median(run[at] for run in runs) for at in range(3))
        outcome = runs[0][3]
        is_missed = (has_mark and merge > MOST_SECONDS) or pause > LONGEST_PAUSE_SECONDS
        missed += is_missed
        rows = len((outcome.partial or {}).get("lines", ()))
        print(
            f"{name:46} merge {merge:4.2f} s, in all {seconds:4.2f} s, longest pause {1000 * pause:3.0f} ms; "
            f"{rows} rows, {len(outcome.disputed)} disputed{'  MISSED' * is_missed}"
        )
    sys.exit(bool(missed))


if __name__ == "__main__":
    asyncio.run(main())
