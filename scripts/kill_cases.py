"""The commands that kills.py stops, and the small files that they work on."""

import csv
import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from support.paths import FIXTURES

ROWS = 12
EDIT, ERASED = "A person's own note", "Please erase this ticket"
LABELS = ["refund", "deny", "escalate"]

SEATS = "--model a --model b --model c --base-url {url} --api-key-env RUN_NUMBER"
COUNCIL = f"{SEATS} --options {','.join(LABELS)} --wait-for-all"
BATCH = f"batch tickets.csv --id-column id {COUNCIL} --journal tickets.db"


def reply(body):
    """The seats split on every ticket that is marked as hard."""
    is_hard = "hard" in json.dumps(body["messages"])
    answer = LABELS["abc".index(body["model"])] if is_hard else "refund"
    return json.dumps({"reason": "Policy.", "answer": answer, "strategy": "Read it.", "scores": [1, 1, 1]})


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def tickets(folder, rows=ROWS):
    lines = [[f"t{n}", f"Ticket {n} is {'easy' if n % 3 else 'hard'}.", "refund"] for n in range(rows)]
    lines[-1][1] = ERASED
    write_csv(folder / "tickets.csv", [["id", "question", "answer"], *lines])


def few_tickets(folder):
    tickets(folder, 3)


def edit(folder):
    with (folder / "out.csv").open("a") as file:
        file.write(f"t1,{EDIT}\n")


def labels(folder):
    write_csv(folder / "labels.csv", [["id", "label"], *([f"t{n}", "deny"] for n in range(ROWS))])


def old_journal(folder):
    shutil.copy(FIXTURES / "journal-v1.db", folder / "old.db")
    with closing(sqlite3.connect(folder / "old.db")) as db, db:
        for number, setup in db.execute("SELECT rowid, setup FROM decisions").fetchall():
            chat = {**json.loads(setup), "question": [{"role": "user", "content": "A chat, which is stored whole."}]}
            db.execute("UPDATE decisions SET setup = ? WHERE rowid = ?", (json.dumps(chat), number))


def recording(folder):
    line = {"gold": "7", "replies": [{"agent": seat, "text": "7"} for seat in range(3)]}
    (folder / "sums.jsonl").write_text("".join(json.dumps({"id": n, **line}) + "\n" for n in range(10)))


def nothing(folder):
    pass


@dataclass(frozen=True)
class Case:
    """The folder is made by `files`, then the command `before`, and then `by_hand`."""

    command: str
    files: Callable[[Path], None] = tickets
    before: str = ""
    by_hand: Callable[[Path], None] = nothing
    journal: str = ""  # No reply that it holds may be asked for again.
    varying: tuple[str, ...] = ()  # Files that hold times, or count the calls that a kill repeats.


FIRST_BATCH = f"{BATCH} --out out.csv"
CASES = {
    "batch-csv": Case(f"{BATCH} --out out.csv --review review.csv", journal="tickets.db"),
    "batch-xlsx": Case(f"{BATCH} --out out.xlsx --review review.xlsx", journal="tickets.db"),
    "batch-parquet": Case(f"{BATCH} --out out.parquet", journal="tickets.db"),
    "batch-edited": Case(FIRST_BATCH, before=FIRST_BATCH, by_hand=edit),
    "label": Case("label tickets.db labels.csv", before=FIRST_BATCH, by_hand=labels),
    "review": Case("review tickets.db --no-open", before=FIRST_BATCH),
    "calibrate": Case(f"calibrate tickets.csv {COUNCIL} --journal survey.db", journal="survey.db"),
    "report": Case("report tickets.db", before=FIRST_BATCH),
    "forget": Case(f"forget tickets.db --id t{ROWS - 1} --id t0", before=FIRST_BATCH),
    "migrate": Case("migrate old.db", old_journal),
    "ask": Case(f"ask Easy? {COUNCIL} --journal asked.db --id one", nothing, journal="asked.db"),
    "train": Case(
        f"train tickets.csv {COUNCIL} --width 4 --batch 1 --no-baseline --out run",
        few_tickets,
        journal="run/journal.db",
        varying=("checkpoint.pt", "report.html"),
    ),
    "faults": Case(
        f"experiment faults --questions tickets.csv {COUNCIL} --fault collude --faulty 2 --out run", few_tickets
    ),
    "guard": Case("experiment guard --limit 2 --out run", nothing),
    "protocols": Case(f"experiment protocols --questions tickets.csv {COUNCIL} --limit 1 --out run", few_tickets),
    "game": Case(
        "experiment game --protocol median --honest 3 --byzantine 1 --games 4 --out run --journal games.db", nothing
    ),
    "deliberation": Case("experiment deliberation --limit 2 --condition protocol --tools on --out run", nothing),
    "equilibrium": Case(
        "experiment equilibrium --agents 2 --updates 10 --out run",
        nothing,
        varying=("summary.csv", "report.html"),
    ),
    "recorded": Case("experiment recorded --data sums.jsonl --colluders 0 --out run", recording),
}
