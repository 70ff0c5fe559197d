"""One decision as people see and change it."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from consensus.adapters.records.changes import whole_answer
from consensus.adapters.records.draft import NOTHING_FOUND, Draft
from consensus.adapters.records.findings import CellFindings
from consensus.adapters.records.rivals import Rivals
from consensus.answers.json_schema import SchemaReader
from consensus.journal.edits import CheckedBy, Chosen, Edit, checked_json, history, standing_edit, version_of
from consensus.journal.layer import Layer, around
from consensus.journal.questions import ask_the_same, is_still_asked
from consensus.journal.store import Journal, Stored
from consensus.learning.answers import fields_schema, reader_of
from consensus.learning.labels import decision_to_label
from consensus.machine.verdict import Verdict, Winner


class AnswerRecord:
    """`edit` is laid over `decision`. One that `is_blind` holds nothing that a seat or an earlier person wrote."""

    def __init__(self, journal: Journal, decision: Stored, edit: Edit | None, *, is_blind: bool = False) -> None:
        self._journal = journal
        self.id = decision.id
        self.edit = edit
        self.is_blind = is_blind
        self._decisions = {decision.generation: decision}
        self._findings: dict[int, CellFindings] = {}
        # A finished answer is about what its person saw. An unfinished one takes its other cells from today's seats.
        self.decision = self._decision(edit.generation) if edit and edit.label is not None else decision
        self.reader = reader_of(self.decision.setup)

    @property
    def verdict(self) -> Verdict | None:
        return None if self.is_blind else self.decision.verdict

    @property
    def is_worked_on(self) -> bool:
        return self.edit is not None and bool(self.edit.label or self.edit.opened_layer().cells)

    @cached_property
    def draft(self) -> Draft:
        layer = self.edit.opened_layer() if self.edit else Layer()
        if self.edit and self.edit.version == 0:  # 0.1.0 did not note which generation each list is of.
            lists = {outer: self.edit.generation for address in layer.cells for outer in around(address)}
            layer = replace(layer, generations=lists)
        return Draft(self.reader, layer, self.decision.generation, self._findings_of)

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self.reader, self.verdict, is_by_fields=fields_schema(self.decision.setup) is not None)

    @cached_property
    def label(self) -> str | None:
        """As JSON text. Other seats may since have agreed on all that a person left open."""
        if self.edit is None or self.edit.label is not None:
            return self.edit and self.edit.label
        with suppress(ValueError):
            return whole_answer(self.draft) if self.draft.layer.cells and not self.is_blind else None
        return None

    @cached_property
    def shown(self) -> CellFindings:
        """As the results give it."""
        if not self.is_worked_on:
            return CellFindings.of(self.verdict) if self.verdict else NOTHING_FOUND
        left = self.draft.findings()
        if self.label is None:
            return left
        confidence = {path: score for path, score in left.confidence.items() if path not in left.suggestions}
        evidence = {path: place for path, place in left.evidence.items() if path not in left.suggestions}
        data = json.loads(self.label)
        return replace(left, data=data, suggestions={}, disputed={}, confidence=confidence, evidence=evidence)

    @property
    def checked(self) -> Mapping[str, CheckedBy]:
        """By path, the cells that a person gave or confirmed."""
        if self.edit is not None and self.edit.label is not None:
            return self.edit.checked_cells()
        return {path: CheckedBy(answered.by, answered.at) for path, answered in self.draft.checked.items()}

    def edit_to(self, draft: Draft, version: int, chosen: Chosen, by: str, at: float, origin: str) -> Edit:
        """It has a label if `draft` is a whole and valid answer."""
        edit = Edit(self.id, version, draft.generation, chosen, by, at, origin, draft.layer.to_json())
        with suppress(ValueError):
            if draft.layer.cells and (label := whole_answer(draft)) is not None:
                return edit._replace(label=label, checked=checked_json(draft.checked), doubts=draft.unchecked_doubts())
        return edit

    def _decision(self, generation: int) -> Stored:
        if generation not in self._decisions:
            self._decisions |= {one.generation: one for one in self._journal.generations(self.id)}
        if generation not in self._decisions:
            return decision_to_label(self._journal, self.id)  # It raises, since the id has just been erased.
        return self._decisions[generation]

    def _findings_of(self, generation: int) -> CellFindings:
        if generation not in self._findings:
            self._findings[generation] = NOTHING_FOUND if self.is_blind else self._found(self._decision(generation))
        return self._findings[generation]

    def _found(self, decision: Stored) -> CellFindings:
        """Unless it was voted on field by field, an undecided answer is disputed as a whole."""
        verdict = decision.verdict
        if verdict is None:
            return NOTHING_FOUND
        findings = CellFindings.of(verdict)
        is_by_fields = fields_schema(decision.setup) is not None and isinstance(self.reader, SchemaReader)
        if isinstance(verdict.result, Winner) or (is_by_fields and findings.data is not None):
            return findings
        has_rivals = Rivals(self.reader, verdict, is_by_fields=False).whole_answers()
        return CellFindings(disputed={"": []}) if has_rivals else NOTHING_FOUND


class LiveRecord(AnswerRecord):
    """As the journal has it now. Its `stamp` changes with each edit, and each time that it is decided anew."""

    def __init__(self, journal: Journal, id: str, *, in_sample: bool = False) -> None:
        latest = decision_to_label(journal, id)
        self.last_generation = latest.generation
        # The version comes first, so that an edit which slips in after it makes this stale, and is never overlooked.
        self.version = journal.read(partial(version_of, id=id))
        is_blind = in_sample and not journal.read(partial(_was_revealed, id))
        edit = journal.read(partial(_blind_draft, id) if is_blind else partial(standing_edit, id=id))
        super().__init__(journal, _to_show(journal, latest), edit, is_blind=is_blind)

    @property
    def stamp(self) -> str:
        return f"{self.last_generation}.{self.version}"


def _to_show(journal: Journal, latest: Stored) -> Stored:
    """A try that is still running, or that got no ballot, hides no earlier one."""
    if latest.generation == 1:
        return latest
    for decision in reversed(journal.generations(latest.id)):
        if decision.verdict and decision.verdict.ballots and ask_the_same(decision.setup, latest.setup):
            return decision
    return latest


def _was_revealed(id: str, db: sqlite3.Connection) -> bool:
    """The ballots are shown as soon as a blind answer is stored."""
    blind = (edit for edit in history(db, id) if edit.chosen == "random" and edit.label is not None)
    return any(is_still_asked(db, id, edit.generation) for edit in blind)


def _blind_draft(id: str, db: sqlite3.Connection) -> Edit | None:
    drafts = (edit for edit in history(db, id) if edit.is_blind_draft)
    return next((edit for edit in drafts if is_still_asked(db, id, edit.generation)), None)
