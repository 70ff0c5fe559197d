"""Has a release decide three bills, and a person begin on them at its review page. See README.md."""

import contextlib
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from support.bills import batch


def record(target: Path) -> None:
    from consensus.adapters.review.session import Sitting
    from consensus.journal.store import Journal

    target.mkdir()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        batch("out.xlsx", "--review", "review.xlsx", "--rounds", 1)
        sitting = Sitting(Journal("j.db"), None)
        while card := sitting.state()["card"]:
            answer = {"code": "x", "due": "2026-05-20", "lines.2": "null"}.get(card["field"]["path"])
            sitting.skip(card["step"]) if answer is None else sitting.answer(card["step"], answer)
        batch("out.xlsx", "--rounds", 1)
        for name in ("out.xlsx", "review.xlsx"):
            shutil.copy(name, target)
        with contextlib.closing(sqlite3.connect("j.db")) as db:
            db.execute("VACUUM INTO ?", (str(target / "journal.sqlite"),))


if __name__ == "__main__":
    record(Path(sys.argv[1], "review").absolute())
