"""A guard's reviews by id, with people's answers: in its journal, or else in bounded memory."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from consensus.council.guard.call import CallCase
from consensus.council.guard.review import Review, review_of
from consensus.driver.comparison import changed_fingerprint, changed_settings
from consensus.errors import Forgotten, IdInUse
from consensus.explain import printable
from consensus.forks import fork_safe_lock
from consensus.journal.replay import restorable_plugins
from consensus.journal.settlements import Settlement, add_settlement, settlement_of
from consensus.journal.store import Journal, Stored
from consensus.outcome import Outcome, outcome_of

MAX_REMEMBERED = 10_000  # Of asks, and as many again of other reviews.

_lock = fork_safe_lock()


@dataclass(slots=True)
class _Remembered:
    subject: str
    terms: str
    outcome: Outcome[Any]
    settlement: Settlement | None = None


class Register:
    """With a journal, only the calls of allowed tools are in memory."""

    def __init__(self, journal: Journal | None) -> None:
        self._journal = journal
        # Apart, so that no number of allowed calls can push out what waits for a person.
        self._asks: OrderedDict[str, _Remembered] = OrderedDict()
        self._others: OrderedDict[str, _Remembered] = OrderedDict()

    def recall(self, case: CallCase) -> Review | None:
        """The finished review of the case's id. Raises if that id is another call's (G6)."""
        if remembered := self._remembered(case.id):
            _check_subject(remembered.subject, case)
            known = review_of(remembered.outcome, remembered.settlement)
            if _is_approval(known) and remembered.terms != case.terms:
                raise _allowed_otherwise(case, ["definition"])
            return known
        stored = self._stored(case.id)
        if stored is None:
            return None
        _check_subject(stored.setup.get("subject"), case)
        review = self._review_of(stored)
        if review is not None and _is_approval(review):
            _check_settings(stored, case)
        return review

    def find(self, id: str) -> Review | None:
        if remembered := self._remembered(id):
            return review_of(remembered.outcome, remembered.settlement)
        stored = self._stored(id)
        if stored is None or "subject" not in stored.setup:
            return None
        return self._review_of(stored)

    def remember(self, case: CallCase, outcome: Outcome[Any]) -> Review:
        kept = self._others if outcome.decided else self._asks
        with _lock:
            kept[case.id] = _Remembered(case.subject, case.terms, outcome)
            if len(kept) > MAX_REMEMBERED:
                kept.popitem(last=False)
        return review_of(outcome)

    def settle(self, id: str, *, allow: bool, by: str) -> Review:
        """The first answer stands. To give the same one again changes nothing."""
        settlement = Settlement.checked(allow, by)
        name = repr(printable(id, 80))
        review = self.find(id)
        if review is None:
            raise ValueError(f"There is no review {name} to settle. {self._where_to_look()}")
        if review.outcome.decided:
            raise ValueError(f"The review {name} ended as {review.action}, and only an ask can be settled.")
        standing = self._first_of(id, settlement)
        settled = review_of(review.outcome, standing)
        if standing.allow != allow:
            raise ValueError(
                f"The review {name} was settled as {settled.action} by {printable(standing.by, 80)}, and that stands. "
                "To decide afresh, review the call under a new id."
            )
        return settled

    def _where_to_look(self) -> str:
        if self._journal is None:
            return "Give the id of an ask. For those to outlast the process, give the guard a journal."
        return "Give the id of an ask. `consensus show` lists the journal's ids."

    def _first_of(self, id: str, settlement: Settlement) -> Settlement:
        with _lock:
            if remembered := self._asks.get(id):
                remembered.settlement = remembered.settlement or settlement
                return remembered.settlement
        if self._journal is None:
            raise ValueError("Newer reviews have just pushed that one out of memory. Give the guard a journal.")
        return add_settlement(self._journal, id, settlement)

    def _remembered(self, id: str) -> _Remembered | None:
        return self._asks.get(id) or self._others.get(id)

    def _stored(self, id: str) -> Stored | None:
        if self._journal is None:
            return None
        stored = self._journal.latest(id)
        if stored is None and self._journal.is_forgotten(id):
            raise Forgotten(id)
        return stored

    def _review_of(self, stored: Stored) -> Review | None:
        if self._journal is None or stored.verdict is None:
            return None
        outcome = outcome_of(stored.id, stored.verdict, restorable_plugins(stored))
        return review_of(outcome, None if outcome.decided else settlement_of(self._journal, stored.id))


def _check_subject(subject: str | None, case: CallCase) -> None:
    if subject != case.subject:
        raise IdInUse(
            f"The id {printable(case.id, 80)!r} already names the review of another call, or one with other messages "
            "or facts. Give each call an id of its own."
        )


def _is_approval(review: Review) -> bool:
    """A lenient guard's approval must not pass for a strict one's. A denial, or a person's answer, holds for any."""
    return review.action == "allow" and review.decided_by == "council"


def _check_settings(stored: Stored, case: CallCase) -> None:
    settings = changed_settings(stored, case)
    settings.pop("call", None)  # The subjects are equal, so only the order of the arguments can differ.
    if changes := [*settings.values(), *changed_fingerprint(stored, case)]:
        raise _allowed_otherwise(case, changes)


def _allowed_otherwise(case: CallCase, changes: list[str]) -> IdInUse:
    return IdInUse(
        f"The id {printable(case.id, 80)!r} was allowed before a change of {'; '.join(changes)}. "
        "Review the call under a new id."
    )
