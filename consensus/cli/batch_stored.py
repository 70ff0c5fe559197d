"""What a batch takes from its earlier runs. An answer that other settings gave is never passed off as today's."""

import time
from typing import Literal

from consensus.adapters.files.tables import Row
from consensus.cli.terminal import warn
from consensus.driver.case import Case
from consensus.driver.comparison import changed_fingerprint, changed_settings, record_of, stale_ballots, standing
from consensus.driver.plan import Plan
from consensus.explain import count
from consensus.journal import fresh_runs
from consensus.journal.questions import ask_the_same, has_the_same_answer
from consensus.journal.reuse import Reuse
from consensus.journal.store import Journal, Stored

OnChange = Literal["stop", "fresh", "keep"]

MAX_CHANGES_NAMED = 8
_SHAPE_OF_AN_ANSWER = {"answer", "agree_on", "estimate", "protocol"}


class EarlierRuns:
    """Show it every row with `look_at`, and call `check`, before anything is asked or written."""

    def __init__(self, plan: Plan, journal: Journal, output: str, on_change: OnChange) -> None:
        self._plan = plan
        self._journal = journal
        self._output = output
        self._on_change = on_change
        self._changes: dict[str, str] = {}  # By what changed, with an example of how.
        self._changed_rows = 0
        self.reworded: set[str] = set()  # Ids whose labels will lapse once they are decided anew.
        self._unknown_rows = 0  # Stored with no fingerprint, so that a change cannot be seen.
        self._anew_before = fresh_runs.unfinished(journal, output)
        self._is_choice_stored = True
        self._is_first_run = next(journal.decisions(), None) is None

    def has(self, row: Row) -> bool:
        return not self._is_first_run and self._journal.latest(row.id) is not None

    def look_at(self, row: Row) -> None:
        if not self.has(row):
            return
        try:
            case = Case(self._plan, **row.arguments)
        except ValueError:
            return  # The run makes a bad row of it.
        case.reuse = Reuse.IF_SAME_BALLOTS
        stored = standing(self._journal, case)
        if stored is None:
            return
        if changes := self._changes_since(stored, case):
            self._changed_rows += 1
            if not ask_the_same(stored.setup, record_of(case)):
                self.reworded.add(row.id)
            self._changes = changes | self._changes
        elif _has_no_fingerprint(stored) and stored.verdict is not None:
            self._unknown_rows += 1

    def check(self, name: str) -> None:
        """`name` is the journal's, as the user knows it."""
        if not self._changes or self._on_change == "fresh":
            return
        can_keep = _SHAPE_OF_AN_ANSWER.isdisjoint(self._changes)
        if self._on_change == "keep" and can_keep:
            return
        headline = f"{name} holds {count(self._changed_rows, 'row')} from before a change of:"
        named = [f"- {change}" for change in list(self._changes.values())[:MAX_CHANGES_NAMED]]
        cure = "Add --fresh to decide anew, which keeps the old decisions and labels."
        if can_keep:
            cure += " Or add --keep-stored to go on with the stored answers."
        else:
            cure += " The stored answers are of another kind, so --keep-stored cannot use them."
        raise ValueError("\n".join([headline, *named, f"Nothing was asked or written. {cure}"]))

    def choose_rows(self, *, is_retry: bool) -> None:
        """Under --fresh, settle which rows are meant."""
        if self._on_change != "fresh" or self._anew_before is not None:
            return
        # With no change that can be seen, the user knows of one, such as new weights under a model's old name.
        means_all = not (self._changed_rows or self._unknown_rows or is_retry)
        self._anew_before = time.time() if means_all else 0.0
        self._is_choice_stored = False

    def begin(self) -> None:
        """Store that choice, so that the same command goes on with those rows after a stop."""
        if self._anew_before is not None and not self._is_choice_stored:
            fresh_runs.begin(self._journal, self._output, self._anew_before)

    def end(self, *, is_complete: bool) -> None:
        if self._on_change == "keep" and self._changed_rows:
            warn(f"Kept the answers of {count(self._changed_rows, 'row')} from before the change.")
        if self._on_change == "stop" and self._unknown_rows:
            warn(
                f"An older release decided {count(self._unknown_rows, 'row')}, and noted no models or prompts. "
                "If those have changed since, add --fresh."
            )
        has_rows_left = self._on_change != "fresh" and bool(self._anew_before)
        if self._anew_before is not None and is_complete and not has_rows_left:
            fresh_runs.end(self._journal, self._output)

    def reuse(self, case: Case) -> Reuse:
        if self._on_change == "keep":
            return Reuse.ALWAYS
        case.reuse = Reuse.IF_SAME_BALLOTS
        if self._on_change == "fresh" and self._is_meant_anew(case):
            return Reuse.NEVER
        return Reuse.IF_SAME_BALLOTS

    def _is_meant_anew(self, case: Case) -> bool:
        stored = standing(self._journal, case)
        if stored is None:
            return False
        if stored.started < (self._anew_before or 0) or _has_no_fingerprint(stored):
            return True
        return bool(self._changes_since(stored, case))

    def _changes_since(self, stored: Stored, case: Case) -> dict[str, str]:
        settings = {name: f"the {change}" for name, change in changed_settings(stored, case).items()}
        for name in settings.keys() & {"question", "source"}:
            settings[name] += f", as in the row {stored.id!r:.80}"
        if "answer" in settings and has_the_same_answer(stored.setup, case.setup()):
            settings["how the answer is asked for"] = settings.pop("answer")
        elif "answer" in settings and _has_other_texts(stored, case):
            settings["answer"] = f"the text of a candidate, as in the row {stored.id!r:.80}"
        compare = changed_fingerprint if self._on_change == "fresh" else stale_ballots
        return settings | {change: change for change in compare(stored, case)}


def _has_other_texts(stored: Stored, case: Case) -> bool:
    """For an answer that has changed: whether it still ranks the same names."""
    names = stored.setup["answer"].get("ranking")
    return names is not None and names == case.reader.describe().get("ranking")


def _has_no_fingerprint(stored: Stored) -> bool:
    return "fingerprint" not in stored.setup
