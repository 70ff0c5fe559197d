"""The review page's speed on a large journal, while a batch writes to it: python benchmarks/review.py [DECISIONS]

It needs Chromium on the PATH. The list's time runs from the start of the command, with the browser already open.
A key's runs in the page, from its press to the frame that shows the next record.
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

KEYS = 30


def keep_writing(journal: Path) -> None:
    async def batch() -> None:
        council = Council([seat] * 5, answer=Choice(LABELS), journal=journal)
        async for _ in council.decide_many({"question": f"Ticket {n}", "id": n} for n in range(10**7, 10**8)):
            pass

    asyncio.run(batch())


def stored(journal: Path) -> int:
    with closing(sqlite3.connect(journal)) as db:
        return db.execute("SELECT max(rowid) FROM outcomes").fetchone()[0]


TIME_KEYS = """
let pressed;
window.times = [];
addEventListener("keydown", () => (pressed = performance.now()), true);
new MutationObserver(() => requestAnimationFrame(() => times.push(performance.now() - pressed)))
    .observe(document.getElementById("record"), { childList: true });
"""


def time_keys(page, key: str) -> str:
    page.evaluate("times.length = 0")
    for number in range(KEYS):
        page.keyboard.press(key)
        page.wait_for_function("number => times.length > number", arg=number)
    times = page.evaluate("times")
    return f"{median(times):.0f} ms (at most {max(times):.0f})"


def measure(page, journal: Path, *flags: str) -> None:
    began, before = time.monotonic(), stored(journal)
    with subprocess.Popen(
        [sys.executable, "-m", "consensus.cli", "review", journal, *flags], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            page.wait_for_function("document.querySelector('.lines')")
            found = {"the list": f"{time.monotonic() - began:.2f} s"}
            page.keyboard.press("Enter")
            page.wait_for_function("document.getElementById('name')")
            page.evaluate(TIME_KEYS)
            found["an answer, at once"] = time_keys(page, "1")
            expect(page.locator("#progress")).not_to_contain_text("or more", timeout=120_000)
            found["all counted"] = f"{time.monotonic() - began:.1f} s"
            found["an answer, then"] = time_keys(page, "1")
            if not flags:
                found["a skip"] = time_keys(page, "PageDown")
                found["a search"] = time_search(page)
        finally:
            page.goto("about:blank")
            server.terminate()
    print(f"review {' '.join(flags)} on {before:,} decisions, to which the batch added {stored(journal) - before:,}:")
    print("   ", "; ".join(f"{name} {took}" for name, took in found.items()))


def time_search(page) -> str:
    page.click("#to-list")
    page.fill("#search", "no such words")
    began = time.monotonic()
    page.keyboard.press("Enter")
    page.wait_for_function("!document.querySelector('.lines')")
    return f"{time.monotonic() - began:.1f} s"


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
            for flags in ([], ["--sample", "300"]) * 2:
                measure(page, journal, *flags)
        writer.terminate()
        writer.join()


if __name__ == "__main__":
    main()
