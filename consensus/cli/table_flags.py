"""The flags that say how a file holds its questions."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, TypeVar

from consensus.adapters.files.tables import QuestionTable, Row
from consensus.cli.flags import flag
from consensus.cli.terminal import warn
from consensus.explain import count

T = TypeVar("T")

MAX_COMPLAINTS = 20

_file = partial(flag, "File")


@dataclass(kw_only=True)
class TableFlags:
    column: Annotated[str | None, _file("The column that holds the question (question).", metavar="NAME")] = None
    template: Annotated[
        str | None, _file(r"A question from several columns, like '{subject}\n{body}'.", metavar="TEXT")
    ] = None
    id_column: Annotated[str | None, _file("The column that names each row.", metavar="NAME")] = None
    options_column: Annotated[str | None, _file("The column of each row's labels, like a|b|c.", metavar="NAME")] = None
    encoding: Annotated[str, _file("The file's encoding (utf-8).", metavar="NAME")] = "utf-8-sig"

    def table(self, path: str, *, gold: str | None = None) -> QuestionTable:
        return QuestionTable(
            path,
            column="question" if self.column is None and self.template is None else self.column,
            template=self.template and self.template.replace(r"\n", "\n"),
            id_column=self.id_column,
            gold=gold,
            options_column=self.options_column,
            encoding=self.encoding,
        )


@dataclass(kw_only=True)
class GoldFlags(TableFlags):
    gold: Annotated[str | None, _file("The column of right answers (label, or else answer).", metavar="NAME")] = None

    def labelled_table(self, path: str) -> QuestionTable:
        if self.gold is not None:
            return self.table(path, gold=self.gold)
        for usual in ("label", "answer"):
            with suppress(ValueError):
                return self.table(path, gold=usual)
        self.table(path)  # Any other problem with the file comes first.
        raise ValueError(f"{path} has no column 'label' or 'answer'. Name the column of right answers with --gold.")


def usable(table: QuestionTable, convert: Callable[[Row], T]) -> Iterator[T]:
    """The good rows, converted. A bad one, or one on which `convert` raises `ValueError`, is reported."""
    good = bad = 0
    for row in table:
        try:
            if row.problem is not None:
                raise ValueError(row.problem)
            converted = convert(row)
        except ValueError as error:
            if (bad := bad + 1) <= MAX_COMPLAINTS:
                warn(table.complaint(replace(row, problem=str(error))))
        else:
            good += 1
            yield converted
    if not good:
        raise ValueError(f"{table.name} has no row that can be used. Add or mend some.")
    if bad:
        warn(f"{count(bad, 'row')} of {bad + good:,} cannot be used.")
