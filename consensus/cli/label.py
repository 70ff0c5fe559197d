"""`consensus label`."""

from dataclasses import dataclass, field
from typing import Annotated

import typer

from consensus.adapters.results.file_edits import FileEdits, RowEdit
from consensus.adapters.results.label_file import LabelFile
from consensus.cli.journal import JournalPath
from consensus.cli.people import By, who
from consensus.cli.table_flags import MAX_COMPLAINTS
from consensus.cli.terminal import CHECK_FAILED, say, warn
from consensus.cli.upkeep import existing
from consensus.errors import Forgotten
from consensus.explain import count, printable
from consensus.journal.edits import Chosen, add_edits


def label(
    path: JournalPath,
    file: Annotated[str, typer.Argument(help="A table of ids and labels, or a batch's output that you have edited.")],
    gold: Annotated[
        str | None, typer.Option(help="The column of right answers (label, or else answer).", metavar="NAME")
    ] = None,
    random: Annotated[
        bool,
        typer.Option("--random", help="The rows were drawn at random from all decisions, and may measure accuracy."),
    ] = False,
    by: By = None,
    encoding: Annotated[str, typer.Option(help="The file's encoding (utf-8).", metavar="NAME")] = "utf-8-sig",
    sheet: Annotated[str | None, typer.Option(help="Which of a workbook's sheets.", metavar="NAME")] = None,
) -> None:
    journal = existing(path)
    table = LabelFile(file, gold=gold, encoding=encoding, sheet=sheet)
    edits = FileEdits(table, journal, _how_chosen(table, is_random=random), who(by))
    found = _read(table, edits)
    if not (random and (found.problems or found.blank)):
        lines = {row.edit.id: line for line, row in found.rows.items() if row.edit}
        for edit in add_edits(journal, [row.edit for row in found.rows.values() if row.edit]) if lines else ():
            del found.rows[lines[edit.id]]
            found.problems[lines[edit.id]] = "somebody changed its record just now. Run this again."
    strays = list(edits.sheets.complaints(with_unread=not found.problems))
    _complain(table, found, strays)
    if random and (found.problems or found.blank):
        raise ValueError("A sample with rows left out is not random, so nothing was stored. Give every row a label.")
    if not found.rows and not found.stored_before:
        cure = "Fill in or correct its columns 'value'" if table.is_results else f"Fill in the column {table.gold!r}"
        raise ValueError(f"{file} has no label that can be used. {cure}, and save the file.")
    say(printable(_summary(found, path, is_results=table.is_results), 2000))
    if found.problems or strays:
        raise typer.Exit(CHECK_FAILED)


@dataclass
class _FileLabels:
    """All by line."""

    rows: dict[int, RowEdit] = field(default_factory=dict)  # One for each id.
    problems: dict[int, str] = field(default_factory=dict)
    remarks: list[tuple[int, str]] = field(default_factory=list)
    blank: int = 0
    stored_before: int = 0


def _how_chosen(table: LabelFile, *, is_random: bool) -> Chosen:
    if not table.is_results:
        return "random" if is_random else "given"
    if is_random:
        raise ValueError("A batch's output shows what the seats said, so it is no random sample. Leave out --random.")
    return "contested"


def _read(table: LabelFile, edits: FileEdits) -> _FileLabels:
    found = _FileLabels()
    rivals: dict[str, dict[str, tuple[int, RowEdit]]] = {}  # By id and meaning, the first line that gives it.
    for line, cells, problem in table.grid.lines():
        try:
            row = RowEdit() if problem else edits.of_row(line, cells)
        except (ValueError, Forgotten) as error:
            problem = str(error)
        if problem:
            found.problems[line] = problem
            continue
        found.remarks += [(line, remark) for remark in row.remarks]
        if row.edit is not None:
            rivals.setdefault(row.edit.id, {}).setdefault(row.meaning, (line, row))
        elif row.is_stored:
            found.stored_before += 1
        else:
            found.blank += 1
    for by_meaning in rivals.values():
        (first_line, row), *others = by_meaning.values()
        if not others:
            found.rows[first_line] = row
        for line, _ in others:
            found.problems[line] = f"{table.grid.unit} {first_line} has another label for this id. Keep one."
    return found


def _complain(table: LabelFile, found: _FileLabels, strays: list[str]) -> None:
    grid = table.grid
    remarks = [(line, remark) for line, remark in found.remarks if line not in found.problems]
    for notes in (sorted(found.problems.items()), remarks):
        for line, note in notes[:MAX_COMPLAINTS]:
            warn(f"{grid.name}, {grid.unit} {line}: {note}")
        if len(notes) > MAX_COMPLAINTS:
            warn(f"And so on, {count(len(notes) - MAX_COMPLAINTS, 'more time')}.")
    for stray in strays[:MAX_COMPLAINTS]:
        warn(f"{grid.name}: {stray}")
    if table.has_unread_label:
        warn(f"The column 'label' of {grid.name} stands among the input's, and is read only with --gold label.")


def _summary(found: _FileLabels, journal: str, *, is_results: bool) -> str:
    labels = [row for row in found.rows.values() if row.edit and row.edit.label is not None]
    numbers = {
        "of them replaced an earlier one": sum(row.replaces for row in labels),
        "more half finished": len(found.rows) - len(labels),
        "stored before": found.stored_before,
        "unchanged" if is_results else "left blank": found.blank,
        "could not be used": len(found.problems),
    }
    notes = "".join(f", {number:,} {note}" for note, number in numbers.items() if number)
    return f"Stored {count(len(labels), 'label')} in {journal}{notes}."
