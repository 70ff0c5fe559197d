"""How a decision ended, in the words of whoever runs it."""

from typing import NamedTuple

from consensus.journal.settlements import Settlement, settlement_of
from consensus.journal.store import Journal
from consensus.learning.past import PastDecision
from consensus.learning.report.kinds import is_guards
from consensus.machine.verdict import Winner
from consensus.protocols.text.script import APPROVE

DECIDED, UNDECIDED, TIED, UNFINISHED = "decided", "undecided", "tied", "unfinished"
ALLOWED, ASKED, DENIED = "allowed", "asked", "denied"  # A guard's.
SURVEY = "calibration"  # How the page names a survey's decisions, in the place of an end.


class Ending(NamedTuple):
    end: str
    how: str
    settlement: Settlement | None = None


def ending_of(journal: Journal, decision: PastDecision) -> Ending:
    verdict = decision.stored.verdict
    if decision.is_survey:
        return Ending(SURVEY, "examples put to every seat")
    if verdict is None:
        return Ending(UNFINISHED, "running or interrupted")
    result = verdict.result
    if is_guards(decision.stored.setup):
        return _of_a_guard(journal, decision.id, result)
    if isinstance(result, Winner):
        return Ending(DECIDED, f"by {result.rule} in round {result.round}")
    return Ending(TIED if str(result) == "tie" else UNDECIDED, result)


def _of_a_guard(journal: Journal, id: str, result: Winner | str) -> Ending:
    if isinstance(result, Winner):
        return Ending(ALLOWED if result.key == APPROVE else DENIED, f"by {result.rule}")
    settlement = settlement_of(journal, id)
    if settlement is None:
        return Ending(ASKED, f"{result}, and not yet settled")
    return Ending(ASKED, f"{result}, and a person {ALLOWED if settlement.allow else DENIED} it", settlement)
