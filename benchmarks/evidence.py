"""How long it takes to look values up in a long document. The documents are made up, and the seats are scripted.

python benchmarks/evidence.py

A lookup's time includes building the indexes, and is the least of three. The marks go by CPU time: 5,000 cells in 200
pages take under a second, and ten times the pages take at most ten times as long.
"""

import asyncio
import json
import random
import statistics
import sys
import time
from datetime import date, timedelta
from itertools import accumulate

from pydantic import BaseModel

from consensus import Council, Fields
from consensus.protocols.fields.source_check import SourceCheck
from consensus.sources.source import PAGE_BREAK, Document, Source

CELLS, PAGES, PAGE_CHARS = 5000, 200, 3000
MOST_SECONDS, GROWTH, LONGEST_PAUSE_SECONDS = 1.0, 10, 0.1
FIRST_DAY = date(2000, 1, 1)
DAYS = 9000


class Line(BaseModel):
    sku: str
    name: str
    description: str
    price: float
    day: str


class Invoice(BaseModel):
    lines: list[Line]


ANSWER = Fields(Invoice, {"lines.*.sku": "key"})
ROWS = CELLS // len(Line.model_fields)


def vocabulary(letters, size):
    rng = random.Random(0)
    return ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(size)]


VOCABULARIES = {
    "ASCII": vocabulary("abcdefghijklmnopqrstuvwxyz", 20_000),
    "four words": ["to", "be", "or", "not"],
    "Cyrillic, accents": vocabulary("абвгдежзиклмнопрстуéèüößñ", 20_000),
    "Chinese": vocabulary([chr(code) for code in range(0x4E00, 0x5600)], 20_000),
}


class Writer:
    """Rows of words that are as unequally common as a language's."""

    def __init__(self, words):
        self.rng = random.Random(1)
        self._words = words
        self._weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self._rows = 0

    def _text(self, length):
        return " ".join(self.rng.choices(self._words, cum_weights=self._weights, k=length))

    def row(self, first_day=FIRST_DAY):
        self._rows += 1
        return {
            "sku": f"A-{self._rows}",
            "name": self._text(self.rng.randint(1, 3)),
            "description": self._text(self.rng.randint(10, 40)),
            "price": self.rng.randrange(10**7) / 100,
            "day": str(first_day + timedelta(self.rng.randrange(DAYS))),
        }


def printed(row):
    """The price and the day are spelled in another way than the seats spell them."""
    day = date.fromisoformat(row["day"])
    return f"{row['sku']} {row['name']}: {row['description']}, {row['price']:,.2f} on {day:%d %B %Y}\n"


def document(words, pages):
    """Its text, and rows to look up. A fifth of those are not in it, though a short name may be by chance."""
    writer = Writer(words)
    rows, texts = [], []
    for _ in range(pages):
        text = ""
        while len(text) < PAGE_CHARS:
            rows.append(writer.row())
            text += printed(rows[-1])
        texts.append(text)
    absent = [writer.row(FIRST_DAY + timedelta(DAYS)) for _ in range(ROWS // 5)]
    return PAGE_BREAK.join(texts), writer.rng.sample(rows, ROWS - len(absent)) + absent


def look_up(text, rows):
    """CPU seconds, seconds by the clock, and how many cells were found."""
    parts = ANSWER.reader().root.fields["lines"].item.fields
    began_cpu, began = time.process_time(), time.perf_counter()
    check = SourceCheck(Source((Document.of_text(text),)))
    found = [value for row in rows for name, value in row.items() if check.places(parts[name], value)]
    return time.process_time() - began_cpu, time.perf_counter() - began, len(found)


def lookups():
    """Whether every mark is met."""
    is_met = True
    for name, words in VOCABULARIES.items():
        most = MOST_SECONDS
        for pages in (PAGES, GROWTH * PAGES):
            text, rows = document(words, pages)
            cpu, clock, found = min(look_up(text, rows) for _ in range(3))
            label = f"{name}, {pages:,} pages"
            print(f"{label:31} CPU {cpu:5.2f} s, clock {clock:5.2f} s; {found:,} of {CELLS:,} found{note(cpu <= most)}")
            is_met = is_met and cpu <= most
            most = GROWTH * cpu
    return is_met


async def watched(work):
    """CPU seconds, seconds by the clock, and the event loop's longest pause."""
    began_cpu, began, pause = time.process_time(), time.perf_counter(), 0.0
    running = asyncio.ensure_future(work)
    while not running.done():
        before = time.perf_counter()
        await asyncio.sleep(0.002)
        pause = max(pause, time.perf_counter() - before)
    running.result()
    return time.process_time() - began_cpu, time.perf_counter() - began, pause


async def pauses():
    """Whether a lookup leaves the event loop free. Whole decisions are shown too. Each figure is a median of three."""
    text, rows = document(VOCABULARIES["ASCII"], PAGES)
    reply = json.dumps({"lines": rows})
    council = Council([lambda request: reply] * 5, answer=ANSWER, rounds=1, retries=0)
    jobs = {
        "five seats, no source": lambda: council.decide("Extract it."),
        f"five seats, {PAGES} pages": lambda: council.decide("Extract it.", source=text),
        "the lookup alone, on a thread": lambda: asyncio.to_thread(look_up, text, rows),
    }
    for label, job in jobs.items():
        runs = [await watched(job()) for _ in range(3)]
        cpu, clock, pause = map(statistics.median, zip(*runs, strict=True))
        print(f"{label:31} CPU {cpu:5.2f} s, clock {clock:5.2f} s, longest pause {1000 * pause:3.0f} ms")
    return pause <= LONGEST_PAUSE_SECONDS


def note(is_met):
    return "" if is_met else "  MISSED"


if __name__ == "__main__":
    marks = [lookups(), asyncio.run(pauses())]
    sys.exit(not all(marks))
