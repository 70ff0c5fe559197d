"""A case that seats can turn down, as the memory of refusals sees it."""

from collections.abc import Collection
from typing import Any

from consensus.driver.case import Case
from consensus.machine.settings import Settings
from consensus.machine.verdict import OBJECTED, Verdict, Winner
from consensus.outcome import Outcome


class RefusableCase(Case):
    @property
    def can_be_refused(self) -> bool:
        return True

    @property
    def callable_tools(self) -> Collection[str]:
        return ()

    @property
    def terms(self) -> str:
        """What else seats judge it by, beside its question."""
        return ""

    def is_refused(self, verdict: Verdict) -> bool:
        return is_refusal(verdict, self.plan.settings)

    async def repeat(self, id: str, verdict: Verdict) -> Outcome[Any]:
        """Its outcome, given that the decision `id` has just refused the same."""
        self.id = id
        return self.outcome(verdict)


def is_refusal(verdict: Verdict, settings: Settings) -> bool:
    """Whether seats turned the turn down. One that failed only for want of seats, time or money may be tried again."""
    if isinstance(verdict.result, Winner):
        return False
    objectors = verdict.details.get(OBJECTED, {}).get("refused_by", ())
    is_vetoed = any(one["veto"] for one in objectors)
    leaves_no_quorum = len(settings.seats) - len(objectors) < settings.quorum
    if is_vetoed or leaves_no_quorum:
        return True
    return bool(objectors) and verdict.result == "split"
