"""`consensus review` and `consensus label`."""

import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from consensus.adapters.review.label_file import LabelFile
from consensus.adapters.review.originals import Originals
from consensus.adapters.review.server import ReviewServer
from consensus.adapters.review.session import Sitting
from consensus.cli.journal import JournalPath
from consensus.cli.table_flags import MAX_COMPLAINTS
from consensus.cli.terminal import CHECK_FAILED, say, warn
from consensus.cli.upkeep import existing
from consensus.explain import count, printable
from consensus.journal.additions import Chosen, LabelRow, add_labels, labels_in
from consensus.learning.labels import label_row
from consensus.paths import real_path


def review(
    path: JournalPath,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw from all decisions at random, and hide the ballots.")
    ] = None,
    documents: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder with the questions' images and PDFs.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any that is free.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="From a terminal, open the browser.")] = True,
) -> None:
    if documents is not None and not real_path(documents).is_dir():
        raise ValueError(f"--documents {documents} is not a folder. Name the one that the batch read.")
    sitting = Sitting(existing(path), sample)
    with ReviewServer(sitting, Originals(real_path(documents) if documents else None), port) as server:
        with suppress(KeyboardInterrupt):
            say(f"Review at {server.url}\nPress Ctrl-C here when you have finished.")
            sys.stdout.flush()
            if browser and sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever()
        with server.lock:
            say(f"\nStored {count(sitting.labelled, 'label')}.")


def label(
    path: JournalPath,
    file: Annotated[str, typer.Argument(help="A table with the columns id and label, or a filled-in review file.")],
    random: Annotated[
        bool,
        typer.Option("--random", help="The rows were drawn at random from all decisions, and may measure accuracy."),
    ] = False,
    encoding: Annotated[str, typer.Option(help="The file's encoding (utf-8).", metavar="NAME")] = "utf-8-sig",
    sheet: Annotated[str | None, typer.Option(help="Which of a workbook's sheets.", metavar="NAME")] = None,
) -> None:
    journal, table = existing(path), LabelFile(file, encoding=encoding, sheet=sheet)
    if random and table.is_review_file:
        raise ValueError("A review file holds only undecided rows, so it is no random sample. Leave out --random.")
    chosen: Chosen = "random" if random else "contested" if table.is_review_file else "given"
    stored, blank = labels_in(journal), 0
    found: dict[str, dict[str, tuple[int, LabelRow]]] = {}  # By id and value.
    problems: dict[int, str] = {}
    for line, decision, given, problem in table.rows(journal):
        try:
            if decision is not None:
                row = label_row(decision, given, chosen, stored.get(decision.id))
                found.setdefault(row.id, {}).setdefault(row.value, (line, row))
        except ValueError as error:
            problem = str(error)
        blank += decision is None and problem is None
        problems |= {line: problem} if problem else {}
    for id in [id for id, rivals in found.items() if len(rivals) > 1]:
        first, *later = (line for line, _ in found.pop(id).values())
        problems |= dict.fromkeys(later, f"{table.grid.unit} {first} has another label for this id. Keep one.")
    for line in sorted(problems)[:MAX_COMPLAINTS]:
        warn(f"{file}, {table.grid.unit} {line}: {problems[line]}")
    if table.has_unread_label:
        warn(f"The column 'label' of {file} came with the input, so it was not read. Answers go in the column 'value'.")
    if random and (problems or blank):
        raise ValueError("A sample with rows left out is not random, so nothing was stored. Give every row a label.")
    if not found:
        column = "value" if table.is_review_file else "label"
        raise ValueError(f"{file} has no label that can be used. Fill in the column '{column}', and save the file.")
    added = add_labels(journal, [row for rivals in found.values() for _, row in rivals.values()])
    notes = {"of them replaced an earlier one": len(found.keys() & stored.keys()), "left blank": blank}
    notes["could not be used"] = len(problems)
    more = "".join(f", {number:,} {note}" for note, number in notes.items() if number)
    say(printable(f"Stored {count(len(added), 'label')} in {path}{more}.", 2000))
    if problems:
        raise typer.Exit(CHECK_FAILED)
