"""How soon the review page shows its first question, while a batch writes: python benchmarks/review.py [DECISIONS]

It needs Chromium on the PATH. The time runs from the start of the command, with the browser already open.
"""

import asyncio
import multiprocessing
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from playwright.sync_api import expect, sync_playwright
from report import LABELS, fill, seat

from consensus import Choice, Council


def keep_writing(journal: Path) -> None:
    async def batch() -> None:
        council = Council([seat] * 5, answer=Choice(LABELS), journal=journal)
        async for _ in council.decide_many({"question": f"Ticket {n}", "id": n} for n in range(10**7, 10**8)):
            pass

    asyncio.run(batch())


def stored(journal: Path) -> int:
    with closing(sqlite3.connect(journal)) as db:
        return db.execute("SELECT max(rowid) FROM outcomes").fetchone()[0]


def measure(page, journal: Path, *flags: str) -> None:
    began, before = time.monotonic(), stored(journal)
    with subprocess.Popen(
        [sys.executable, "-m", "consensus.cli", "review", journal, *flags], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url, listening = server.stdout.readline().split()[-1], time.monotonic()
            page.goto(url)
            page.wait_for_function("document.getElementById('id').textContent")
            shown, keys = time.monotonic(), []
            for _ in range(20):
                asked, pressed = page.inner_text("#id"), time.monotonic()
                page.keyboard.press("1")
                page.wait_for_function("asked => document.getElementById('id').textContent != asked", arg=asked)
                keys.append(time.monotonic() - pressed)
            expect(page.locator("#progress")).not_to_contain_text("or more", timeout=120_000)
        finally:
            server.terminate()
    print(
        f"review {' '.join(flags)} on {before:,} decisions: first question after {shown - began:.2f} s, of which "
        f"{shown - listening:.2f} s in the page; a key takes {median(keys):.2f} s; all counted after "
        f"{time.monotonic() - began:.1f} s, while the batch added {stored(journal) - before:,}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(fill(journal := Path(scratch) / "journal.db", int(sys.argv[1]) if sys.argv[1:] else 100_000))
        writer = multiprocessing.get_context("spawn").Process(target=keep_writing, args=[journal], daemon=True)
        before = stored(journal)
        writer.start()
        with sync_playwright() as playwright:
            offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
            page = browser.new_page(bypass_csp=True)  # For the timing's own script.
            while stored(journal) == before:
                time.sleep(0.1)
            for flags in ([], ["--sample", "300"]) * 3:
                measure(page, journal, *flags)
        writer.terminate()
        writer.join()


if __name__ == "__main__":
    main()
