"""The flags that say how a file holds its questions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from consensus.adapters.config.format import CouncilConfig
from consensus.adapters.files.grid import NoSuchColumn
from consensus.adapters.files.tables import QuestionTable, Row
from consensus.cli.flags import CouncilFlags, comma_list, flag
from consensus.cli.terminal import warn
from consensus.explain import count
from consensus.paths import real_path, user_path

T = TypeVar("T")

MAX_COMPLAINTS = 20

ABOUT_A_DOCUMENT = "Answer from this document."
_ABOUT_CANDIDATES = "Which is best?"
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
    sheet: Annotated[str | None, _file("Which of a workbook's sheets.", metavar="NAME")] = None
    no_header: Annotated[bool, _file("The first row is data, and the columns are 1, 2, ...", "--no-header")] = False
    quotes: Annotated[bool | None, _file("Whether quotes enclose cells, or are text.", "--quotes/--no-quotes")] = None
    question: Annotated[str | None, _file("One question for every document or row.", metavar="TEXT")] = None
    attach_column: Annotated[str | None, _file("The column that names a file to attach.", metavar="NAME")] = None
    attach_folder: Annotated[str | None, _file("Where those files are (beside the table).", metavar="DIR")] = None

    def table(self, path: str, *, ours: Sequence[Path] = (), **more: Any) -> QuestionTable:
        has_documents = self.attach_column is not None or user_path(path).is_dir()
        if has_documents and isinstance(self, CouncilFlags):
            ours = [*ours, *(real_path(name) for name in (self.config, self.parsed().schema_file) if name)]
        opened = partial(
            QuestionTable,
            path,
            id_column=self.id_column,
            options_column=self.options_column,
            encoding=self.encoding,
            attach_column=self.attach_column,
            attach_folder=self.attach_folder,
            has_header=not self.no_header,
            quotes=self.quotes,
            sheet=self.sheet,
            ours=ours,
            **more,
        )
        if has_documents:
            return self._with_question(opened, stock=ABOUT_A_DOCUMENT)
        if more.get("candidates"):
            return self._with_question(opened, stock=_ABOUT_CANDIDATES)
        return self._with_question(opened, stock=None)

    def _with_question(self, opened: Callable[..., QuestionTable], stock: str | None) -> QuestionTable:
        """Where no flag gives the question, it is in the usual column, or else it is the `stock` one."""
        if self.question is not None:
            has_a_subject = stock or self.options_column
            if self.column or self.template or not has_a_subject:
                raise ValueError(
                    "--question asks the same of each document, or of each row's candidates. "
                    "To ask about a row's own text, use only --template 'Your question: {column}'."
                )
            return opened(template=self.question.replace("{", "{{").replace("}", "}}"))
        if self.template is not None:
            return opened(column=self.column, template=self.template.replace(r"\n", "\n"))
        if self.column is not None:
            return opened(column=self.column)
        if stock is None:
            return opened(column="1" if self.no_header else "question")
        if not self.no_header:
            with suppress(NoSuchColumn):
                return opened(column="question")
        return opened(template=stock)


@dataclass(kw_only=True)
class CandidateFlags:
    candidates: Annotated[str | None, _file("For --rank, the columns of the texts.", metavar="A,B,...")] = None

    @property
    def candidate_columns(self) -> list[str]:
        return comma_list(self.candidates or "")

    def check_candidates(self, config: CouncilConfig, options_column: str | None) -> None:
        if self.candidates is not None and (options_column or config.options or not config.rank):
            raise ValueError("--candidates names the columns to rank. Give it with --rank, and with no other options.")


@dataclass(kw_only=True)
class GoldFlags(TableFlags):
    gold: Annotated[str | None, _file("The column of right answers (label, or else answer).", metavar="NAME")] = None

    def labelled_table(self, path: str, **more: Any) -> QuestionTable:
        if self.gold is not None:
            return self.table(path, gold=self.gold, **more)
        for usual in ("label", "answer"):
            with suppress(ValueError):
                return self.table(path, gold=usual, **more)
        self.table(path, **more)  # Any other problem with the file comes first.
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
            bad += 1
            if bad <= MAX_COMPLAINTS:
                warn(table.complaint(replace(row, problem=str(error))))
        else:
            good += 1
            yield converted
    if not good:
        raise ValueError(f"{table.name} has no row that can be used. Add or mend some.")
    if bad:
        warn(f"{count(bad, 'row')} of {bad + good:,} cannot be used.")
