"""What `train` and `experiment protocols` share: a file of questions with answers, and an ECON council for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from consensus.adapters.config.format import ANSWER_KEYS
from consensus.adapters.files.tables import Row
from consensus.answers.kinds import Choice
from consensus.cli.flags import CouncilFlags
from consensus.cli.table_flags import GoldFlags, usable
from consensus.cli.terminal import warn
from consensus.council.council import Council
from consensus.experiments.examples import Example
from consensus.explain import printable
from consensus.machine.plugin import Plugin

DEFAULT_EXECUTORS = 3
MAX_GUESSED_LABELS = 30

_WHOLE_PART = r"-?[\d,]+"
_FRACTION = r"\.\d+"
_NUMBER = re.compile(f"{_WHOLE_PART}({_FRACTION})?")  # Such as "-1,200.5".


@dataclass(kw_only=True)
class LabelledFlags(GoldFlags, CouncilFlags):
    def __post_init__(self) -> None:
        self.compared: list[type[Plugin]] = []
        self.sources: set[Path] = set()  # The files that `read` took questions from.
        if not self.config and self.seats is None and len(self.model or []) <= 1:
            self.seats = DEFAULT_EXECUTORS

    def named_protocol(self) -> str:
        return str(super().data().get("protocol") or "econ")

    def data(self) -> dict[str, Any]:
        return super().data() | {"protocol": "econ"}

    def council(self, **overrides: Any) -> Council[Any]:
        return super().council(compared=self.compared, journal=None, **overrides)

    def council_for(self, golds: Iterable[object]) -> Council[Any]:
        if self.options_column:
            return self.council(answer=Choice())
        if self.data().keys() & set(ANSWER_KEYS):
            return self.council()
        return self.council(answer=_answer_type(golds))

    def read(self, path: str) -> tuple[Council[Any], list[Example]]:
        """Every right answer is checked against the kind of answer before any call is made."""
        table = self.labelled_table(path)
        council = self.council_for(row.gold for row in table if row.problem is None)

        def checked(row: Row) -> Example:
            example = Example(row.id, row.whole_question, row.gold, row.options)
            example.case(council.plan).gold_key(row.gold)
            return example

        examples = list(usable(table, checked))
        self.sources = table.sources
        return council, examples


def _answer_type(answers: Iterable[object]) -> Any:
    golds = sorted(set(map(str, answers)))
    if all(_NUMBER.fullmatch(gold) for gold in golds):
        return float if any("." in gold for gold in golds) else int
    if not 2 <= len(golds) <= MAX_GUESSED_LABELS:
        raise ValueError("The right answers are neither numbers nor a few labels. Give their kind, such as --string.")
    warn(f"The options are the file's labels: {printable(', '.join(golds), 500)}. Pass --options to change them.")
    return Choice(golds)
