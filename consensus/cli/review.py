"""`consensus review` and `consensus label`."""

import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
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
from consensus.journal.additions import Chosen, Label, LabelRow, add_labels, labels_in
from consensus.journal.store import Journal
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
    originals = Originals(real_path(documents) if documents else None)
    with ReviewServer(sitting, originals, port) as server:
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
    journal = existing(path)
    table = LabelFile(file, encoding=encoding, sheet=sheet)
    chosen = _how_chosen(table, is_random=random)
    earlier = labels_in(journal)
    found = _labels_from(table, journal, chosen, earlier)
    for line in sorted(found.problems)[:MAX_COMPLAINTS]:
        warn(f"{file}, {table.grid.unit} {line}: {found.problems[line]}")
    if table.has_unread_label:
        warn(f"The column 'label' of {file} came with the input, so it was not read. Answers go in the column 'value'.")
    if random and (found.problems or found.blank):
        raise ValueError("A sample with rows left out is not random, so nothing was stored. Give every row a label.")
    if not found.rows:
        column = "value" if table.is_review_file else "label"
        raise ValueError(f"{file} has no label that can be used. Fill in the column '{column}', and save the file.")
    added = add_labels(journal, found.rows)
    say(printable(f"Stored {count(len(added), 'label')} in {path}{_notes(found, earlier)}.", 2000))
    if found.problems:
        raise typer.Exit(CHECK_FAILED)


@dataclass
class _FileLabels:
    rows: list[LabelRow] = field(default_factory=list)  # One for each id.
    problems: dict[int, str] = field(default_factory=dict)  # By line.
    blank: int = 0


def _how_chosen(table: LabelFile, *, is_random: bool) -> Chosen:
    if not table.is_review_file:
        return "random" if is_random else "given"
    if is_random:
        raise ValueError("A review file holds only undecided rows, so it is no random sample. Leave out --random.")
    return "contested"


def _labels_from(table: LabelFile, journal: Journal, chosen: Chosen, earlier: Mapping[str, Label]) -> _FileLabels:
    found = _FileLabels()
    rivals: dict[str, dict[str, tuple[int, LabelRow]]] = {}  # By id and value, the first line that gives it.
    for line, decision, given, problem in table.rows(journal):
        if problem:
            found.problems[line] = problem
        elif decision is None:
            found.blank += 1
        else:
            try:
                row = label_row(decision, given, chosen, earlier.get(decision.id))
                rivals.setdefault(row.id, {}).setdefault(row.value, (line, row))
            except ValueError as error:
                found.problems[line] = str(error)
    for by_value in rivals.values():
        (first_line, row), *others = by_value.values()
        if not others:
            found.rows.append(row)
        for line, _ in others:
            found.problems[line] = f"{table.grid.unit} {first_line} has another label for this id. Keep one."
    return found


def _notes(found: _FileLabels, earlier: Mapping[str, Label]) -> str:
    numbers = {
        "of them replaced an earlier one": sum(row.id in earlier for row in found.rows),
        "left blank": found.blank,
        "could not be used": len(found.problems),
    }
    return "".join(f", {number:,} {note}" for note, number in numbers.items() if number)
