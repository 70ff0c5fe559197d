"""One pass of a batch over its table."""

import dataclasses
from collections import deque
from collections.abc import Container, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from consensus.adapters.files.tables import QuestionTable, Row
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.results.columns import AddedColumns
from consensus.adapters.results.row_ids import row_id
from consensus.cli.batch_agreement import AgreementWatch, should_agree
from consensus.cli.batch_output import Sheet
from consensus.cli.batch_stored import EarlierRuns
from consensus.cli.batch_watch import Outages, Progress
from consensus.cli.table_flags import MAX_COMPLAINTS
from consensus.cli.terminal import say, warn
from consensus.driver.batch import Batch, BatchItem, Item
from consensus.driver.plan import Plan, for_many
from consensus.errors import Forgotten
from consensus.explain import count, printable
from consensus.journal.aliases import add_alias
from consensus.journal.edits import standing_edit
from consensus.journal.exhibits import exhibit_for, renew_exhibit
from consensus.journal.labels import labels_in
from consensus.machine.verdict import Verdict, Winner
from consensus.outcome import Outcome, verdict_of


def _was_hindered(verdict: Verdict) -> bool:
    """Asking again where the seats just disagreed would only fish for a lucky vote."""
    if isinstance(verdict.result, Winner) or verdict.result == "tie":
        return False
    voted = {(ballot.call.seat, ballot.call.round) for ballot in verdict.ballots}
    silenced = any((fault.seat, fault.round) not in voted for fault in verdict.faults)
    return silenced or verdict.result in ("too_few_ballots", "budget", "deadline")


def batch_of(plan: Plan, earlier: EarlierRuns | None, *, retry: bool, concurrency: int, **hooks: Any) -> Batch:
    """Without `earlier` runs, there is no journal."""
    if earlier is not None:
        hooks["reuse"] = earlier.reuse
    return Batch(
        dataclasses.replace(for_many(plan), budget=None),
        concurrency=concurrency,
        budget=plan.budget,
        retry=lambda verdict: retry and _was_hindered(verdict),
        is_settled=lambda id: plan.journal is not None and id in labels_in(plan.journal, id),
        **hooks,
    )


class Run:
    """Every row reaches the output, the bad and the unasked ones too."""

    def __init__(
        self,
        plan: Plan,
        table: QuestionTable,
        sheets: list[Sheet],
        added: AddedColumns,
        progress: Progress,
        earlier: EarlierRuns,
        edited: Container[str],
        concurrency: int,
        retry: bool,
    ) -> None:
        self._table = table
        self._sheets = sheets
        self._added = added
        self._progress = progress
        assert plan.journal is not None
        self._journal = plan.journal
        self._edited = edited
        self._earlier = earlier
        self._past_limit: set[str] = set()  # Of the rows that are not yet written.
        self._batch = batch_of(
            plan,
            earlier,
            retry=retry,
            concurrency=concurrency,
            on_finish=self._hear,
            may_ask=lambda id: id not in self._past_limit,
            reads_documents=table.has_documents,
        )
        self._health = plan.health
        self._outages = Outages(plan.settings)
        self._outage: str | None = None
        self._agreement = AgreementWatch(should_agree=should_agree(plan))
        self._read: deque[Row] = deque()  # Rows that are read, and not yet written.

        self.rows = 0
        self.worked_on: set[str] = set()  # The ids of rows that a person has answered, or begun to.
        self.settled = 0  # Undecided rows that a person has finished.
        self.reopened = 0  # Decided rows that a person has left unfinished.
        self._corrected = 0  # Decided rows that a person has finished.
        self._begun = 0
        self._bad = 0
        self._refused = 0  # Bad rows that were found so only when they were asked.
        self._unasked = 0
        self.left_for_later = 0  # Rows that were not asked because of the limit.
        self._hindered = 0
        self._tied = 0

    @property
    def is_complete(self) -> bool:
        return not self._batch.stopped and not self.left_for_later

    async def through(self) -> None:
        async with aclosing(self._batch.run_all(self._items())) as finished:
            async for work in finished:
                self._write_bad_rows()
                if isinstance(work.result, Exception):
                    self._refuse(work.result)
                elif work.unasked:
                    self._write_unasked(self._read.popleft(), work.outcome())
                elif work.result is not None:
                    self._write_outcome(work.result)
        self._write_bad_rows()

    def _write_unasked(self, row: Row, outcome: Outcome[Any]) -> None:
        """A person's answer stands, even where --fresh is yet to ask other seats."""
        self._unasked += 1
        if row.is_past_limit:
            self.left_for_later += 1
        record = self._record(outcome) if row.id in self._edited and row.id not in self._earlier.reworded else None
        if record is None or record.label is None:
            self._write(row, {"reason": "not_asked"}, review=False)
        else:
            self._write(row, *self._added.cells(outcome, record), review=False, id=row_id(record))

    def _write_outcome(self, outcome: Outcome[Any]) -> None:
        row = self._read.popleft()
        record = self._record(outcome)
        if record is None:
            self._write(row, {"reason": "bad_row", "faults": str(Forgotten(row.id))}, review=False)
            return
        verdict = verdict_of(outcome)
        self._agreement.hear(verdict)
        is_tied = verdict.result == "tie"  # That is an answer, and needs no person.
        if is_tied and record.label is None:
            self._tied += 1
        is_open = record.label is None and (record.is_worked_on or not (outcome.decided or is_tied))
        if record.is_worked_on:
            self._count_work(outcome, is_finished=not is_open)
        if is_open and verdict.result != "budget" and _was_hindered(verdict):
            self._hindered += 1
        self._write(row, *self._added.cells(outcome, record), review=is_open, id=row_id(record))

    def _count_work(self, outcome: Outcome[Any], *, is_finished: bool) -> None:
        if is_finished and outcome.decided:
            self._corrected += 1
        elif is_finished:
            self.settled += 1
        else:
            self._begun += 1
            if outcome.decided:
                self.reopened += 1

    def _record(self, outcome: Outcome[Any]) -> AnswerRecord | None:
        """Read when it is needed, since deciding a changed question anew makes its label lapse."""
        id = outcome.id
        tries = self._journal.generations(id)
        if not tries:
            return None
        decision = tries[-1]
        if len(tries) > 1:
            decision = next((one for one in reversed(tries) if one.verdict == verdict_of(outcome)), decision)
        edit = self._journal.read(lambda db: standing_edit(db, id)) if id in self._edited else None
        record = AnswerRecord(self._journal, decision, edit)
        if record.is_worked_on:
            self.worked_on.add(id)
        return record

    def _items(self) -> Iterator[Item]:
        for row in self._table:
            # A row may wait long behind a slow one, and its documents must not wait with it.
            self._read.append(dataclasses.replace(row, question="", source=None, options=None))
            if row.is_past_limit:
                self._past_limit.add(row.id)
            if row.problem is None:
                self._note_names(row)
                yield row.arguments

    def _note_names(self, row: Row) -> None:
        """A stored row's file may have been renamed, and 0.1.0 kept neither names nor candidates."""
        exhibit = exhibit_for(row.source, row.options)
        if exhibit is not None and row.id not in self._earlier.reworded and self._earlier.has(row):
            renew_exhibit(self._journal, row.id, exhibit)
        if row.alias is not None:
            add_alias(self._journal, row.alias)

    def _hear(self, work: BatchItem) -> None:
        if work.result is None or isinstance(work.result, Exception):
            return
        self._progress.add(work.result, stored=work.stored)
        if work.stored or self._batch.stopped:
            return
        self._outage = self._outages.hear(work.result)
        if self._outage:
            self._batch.stopped = True

    def _refuse(self, error: Exception) -> None:
        """Make a bad row of an error that is the next row's own, and raise any other."""
        if not self._read or not isinstance(error, ValueError | Forgotten):
            raise error
        row = dataclasses.replace(self._read.popleft(), problem=str(error))
        self._refused += 1
        if self._refused <= MAX_COMPLAINTS:
            warn(self._table.complaint(row))
        self._read.appendleft(row)

    def _write_bad_rows(self) -> None:
        while self._read and self._read[0].problem is not None:
            row = self._read.popleft()
            self._bad += 1
            problem = f"{self._table.unit} {row.line}: {row.problem}"
            self._write(row, {"reason": "bad_row", "faults": problem}, review=True)

    def _write(
        self, row: Row, cells: dict[str, Any], list_rows: Sequence[Any] = (), *, review: bool, id: str = ""
    ) -> None:
        self.rows += 1
        self._past_limit.discard(row.id)
        for sheet in self._sheets if review else self._sheets[:1]:
            sheet.write(row, cells, list_rows, id)

    def _summary(self, journal: str) -> str:
        progress = self._progress
        counts = {
            "settled by a person": self.settled,
            "tied": self._tied,
            "undecided": progress.undecided - self.settled - self._tied,
            "not asked": self._unasked,
            "bad": self._bad,
        }
        others = "".join(f", {number:,} {name}" for name, number in counts.items() if number)
        sentences = [f"{progress.decided:,} of {self.rows:,} rows decided{others}."]
        if progress.stored:
            sentences.append(f"{progress.stored:,} came from {journal}.")
        if self._corrected:
            sentences.append(f"A person's answer stands in for {self._corrected:,} of the decided.")
        if self._begun:
            sentences.append(f"A person has begun {count(self._begun, 'row')}, and not yet finished.")
        sentences.append(f"Used {progress.spend()}.")
        return " ".join(sentences)

    def report(self, written: str, journal: str) -> None:
        say(printable(f"{self._summary(journal)} Wrote {written}.", 2000))
        if self._outage:
            warn(f"Stopped early: {self._outage}\nMend that, and run the same command with --retry-undecided.")
            return
        self._outages.warn_of_the_rest(self._health.report())
        if self._batch.stopped:
            again = "Each run of the command may spend as much again."
            warn(f"Stopped: the budget cannot pay for another row. {again}{self._progress.shortage}")
        if self.left_for_later:
            warn(f"--limit left {count(self.left_for_later, 'row')} unasked. Run the command without it to go on.")
        if self._hindered:
            warn(f"Faults or time limits left {self._hindered:,} undecided. Add --retry-undecided to ask them again.")
        for warning in self._agreement.warnings(journal):
            warn(warning)
