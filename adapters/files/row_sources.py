"""The files of a table's rows: what names such a row, and its source."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from consensus.adapters.files.older_rows import older_question, stored_hash
from consensus.agent import Question
from consensus.fingerprint import json_digest
from consensus.journal.aliases import RowAlias, aliases_of
from consensus.journal.labels import labels_in
from consensus.journal.store import Journal
from consensus.machine.verdict import Winner
from consensus.sources.files import DocumentFile
from consensus.sources.parser_process import ParserProcess
from consensus.sources.source import Document, Source

Problems = dict[tuple[str, str], str]  # By a file's name and hash.


def id_of(*asked: object) -> str:
    return sha256(json.dumps(asked).encode()).hexdigest()[:16]


class RowFiles:
    """One row's files. They are parsed only by `asked`."""

    def __init__(self, question: Question, paths: Sequence[Path], encoding: str, journal: Journal | None) -> None:
        self._question = question
        self._files = [DocumentFile.open(path, encoding) for path in paths]
        self._journal = journal
        self._older = None if journal is None else older_question(question, self._files)
        self.alias: RowAlias | None = None  # Of a row of 0.1.0, once `id` has found it.

    def id(self, options: object) -> str:
        """It comes from the files' content, and so survives a new name. A row of 0.1.0 keeps the id that it has."""
        own = id_of(self._question, options, [file.sha256 for file in self._files])
        if self._journal is None or self._older is None:
            return own
        older = id_of(self._older, options)
        if self._journal.latest(older) or self._journal.is_forgotten(older):
            self.alias = RowAlias(older, own, stored_hash(self._older))
            return older
        aliases = aliases_of(self._journal, own)
        if len(aliases) != 1 or self._journal.latest(own):  # Of two copies, nothing tells which was renamed.
            return own
        (self.alias,) = aliases
        return self.alias.id

    def asked(self, id: str, parser: ParserProcess, problems: Problems) -> tuple[Question, Source | None]:
        try:
            documents = tuple(_parsed(file, parser, problems) for file in self._files)
        except ValueError:
            if self._older is None or not self._was_answered_unparsed(id):
                raise
            return self._older, None
        older = self.alias.older_question if self.alias else stored_hash(self._older)
        return self._question, Source(documents, older, tuple(file.name for file in self._files))

    def _was_answered_unparsed(self, id: str) -> bool:
        """0.1.0 sent any file as it was. What it decided or a person labelled must not turn into a bad row."""
        stored = self._journal and self._journal.latest(id)
        if not stored or self._journal is None or stored_hash(self._older) != json_digest(stored.setup["question"]):
            return False
        is_decided = stored.verdict is not None and isinstance(stored.verdict.result, Winner)
        return is_decided or bool(labels_in(self._journal, id))


def _parsed(file: DocumentFile, parser: ParserProcess, problems: Problems) -> Document:
    """A table is read twice, and a file may take seconds to fail."""
    key = (file.name, file.sha256)
    if key not in problems:
        try:
            return file.parsed(parser)
        except ValueError as error:
            problems[key] = str(error)
    raise ValueError(problems[key])
