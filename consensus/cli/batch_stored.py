"""What a batch takes from its earlier runs. An answer that other settings gave is never passed off as today's."""

from typing import Literal

from consensus.adapters.files.tables import Row
from consensus.council.case import Case
from consensus.council.plan import Plan
from consensus.driver.comparison import changed_fingerprint, changed_settings, stale_ballots
from consensus.explain import count
from consensus.journal.reuse import Reuse
from consensus.journal.store import Stored

OnChange = Literal["stop", "fresh", "keep"]

MAX_CHANGES_NAMED = 8
_SHAPE_OF_AN_ANSWER = {"answer", "agree_on", "estimate", "protocol"}


class EarlierRuns:
    """Show it every row with `look_at`, and call `check`, before anything is asked or written."""

    def __init__(self, plan: Plan, on_change: OnChange) -> None:
        self._plan, self._on_change = plan, on_change
        self._changes: dict[str, str] = {}  # By what changed, with an example of how.
        self.changed_rows = 0

    def look_at(self, row: Row) -> None:
        journal = self._plan.journal
        stored = journal.latest(row.id) if journal else None
        if journal is None or stored is None:
            return
        try:
            case = Case(self._plan, row.question, id=row.id, options=row.options)
        except ValueError:
            return  # The run makes a bad row of it.
        changes = self._changes_since(stored, case)
        if not changes and stored.verdict is None and self._on_change == "fresh":
            # A run with --fresh was stopped here, and the same command must go on from there.
            finished = [one for one in journal.generations(row.id) if one.verdict]
            changes = self._changes_since(finished[-1], case) if finished else {}
        self.changed_rows += bool(changes)
        self._changes = changes | self._changes

    def check(self, journal: str) -> None:
        if not self._changes or self._on_change == "fresh":
            return
        if self._on_change == "keep" and _SHAPE_OF_AN_ANSWER.isdisjoint(self._changes):
            return
        named = [f"  {change}" for change in list(self._changes.values())[:MAX_CHANGES_NAMED]]
        cure = "Add --fresh to decide them anew, which keeps the old decisions and labels."
        if _SHAPE_OF_AN_ANSWER.isdisjoint(self._changes):
            cure += " Or add --keep-stored to go on with the stored answers."
        else:
            cure += " Their answers are of another kind, so --keep-stored cannot use them."
        headline = f"{journal} holds {count(self.changed_rows, 'row')} from before a change of:"
        raise ValueError("\n".join([headline, *named, f"Nothing was asked or written. {cure}"]))

    def reuse(self, case: Case, stored: Stored | None) -> Reuse:
        if stored is None or self._on_change == "stop":
            return Reuse.IF_SAME_BALLOTS
        if self._on_change == "keep":
            return Reuse.ALWAYS
        # With no change that can be seen, the user knows of one, such as new weights under a model's old name.
        if not self.changed_rows or self._changes_since(stored, case):
            return Reuse.NEVER
        return Reuse.IF_SAME_BALLOTS

    def _changes_since(self, stored: Stored, case: Case) -> dict[str, str]:
        settings = {name: f"the {change}" for name, change in changed_settings(stored, case).items()}
        if "question" in settings:
            settings["question"] += f", as in the row {stored.id!r:.80}"
        compare = changed_fingerprint if self._on_change == "fresh" else stale_ballots
        return settings | {change: change for change in compare(stored, case)}
