"""The guard: it stands where an agent's call is about to run, and says allow, ask or deny."""

import copy
import json
import logging
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import anyio

from consensus.agent import Question
from consensus.council.guard.call import CallCase, Proposed, proposed
from consensus.council.guard.options import Names, checked_names, checked_policy
from consensus.council.guard.refusal_log import RefusalLog
from consensus.council.guard.register import Register
from consensus.council.guard.repeats import PAUSE_SECONDS, Repeats
from consensus.council.guard.review import BY_RULE, Review, review_of
from consensus.council.planning import Agents, plan_of
from consensus.driver.decide import decide
from consensus.driver.health import Health, SeatHealth
from consensus.driver.logs import may_log_text
from consensus.driver.plan import for_many
from consensus.errors import Forgotten, IdInUse, JournalError
from consensus.journal import connections
from consensus.keywords import Keywords, checked
from consensus.machine.budget import Budget
from consensus.machine.settings import whole_number
from consensus.machine.verdict import Ruling, Winner
from consensus.outcome import verdict_of
from consensus.protocols.text.script import APPROVE
from consensus.protocols.tool_calls.one_call.protocol import CAUSE, GuardProtocol, OnOneCall
from consensus.protocols.tool_calls.readers import ToolCall
from consensus.tasks import load_anyio, run_sync
from consensus.veto import Veto

MAX_CALL_CHARS = 500_000  # As JSON, so there is room for a file of 200,000 with every character escaped.

_LOGGER = logging.getLogger("consensus")
_NEEDS_NO_REVIEW = Winner(
    key=APPROVE, value=json.dumps(APPROVE), author="", round=0, rule=BY_RULE, support=0, withstands=0
)


class Guard:
    """Blind reviewers for an agent's tool calls. docs/reference/guard.md explains each setting."""

    def __init__(
        self,
        seats: Agents,
        *,
        policy: str | None = None,
        allow: Names = None,
        veto: Names = None,
        quorum: int | None = None,
        staged: bool = False,
        retries: int = 1,
        timeout: float = 60.0,
        deadline: float | None = None,
        patience: float | None = None,
        budget: Budget | None = None,
        journal: str | os.PathLike[str] | None = None,
        max_chars: int = MAX_CALL_CHARS,
    ) -> None:
        self._policy = checked_policy(policy)
        self._allow = checked_names("allow", allow)
        self._max_chars = whole_number("max_chars", max_chars, 1)
        veto_seats = checked_names("veto", veto)
        keywords: Keywords = {
            "veto": Veto(veto_seats) if veto_seats else None,
            "quorum": quorum,
            "staged": staged,
            "retries": retries,
            "timeout": timeout,
            "deadline": deadline,
            "patience": patience,
            "budget": budget,
            "journal": journal,
        }
        plan = for_many(plan_of(seats, OnOneCall(GuardProtocol()), keywords))
        beside_journal = Path(f"{plan.journal.path}-refusals") if plan.journal else None
        # A seat that objects in words that cannot be read is unsure. It must not come to be taken as down.
        health = Health(plan.agents, only_outages=True)
        # These three are for the library's own front ends.
        self.plan = replace(plan, health=health, drift=None)  # An agent's calls change with its task: no drift.
        self.repeats = Repeats(RefusalLog(beside_journal))
        self.register = Register(plan.journal)
        self._ids = RefusalLog()  # It only keeps the claims on the ids that are being reviewed.

    @property
    def seats(self) -> tuple[str, ...]:
        return tuple(self.plan.agents)

    def health(self) -> dict[str, SeatHealth]:
        """Each seat's state, latency, faults and cost, over this guard's reviews in this process."""
        return self.plan.seat_health()

    def __repr__(self) -> str:
        return f"<Guard of {len(self.seats)}: quorum={self.plan.settings.quorum}>"

    async def review(
        self,
        call: ToolCall,
        *,
        messages: Question | None = None,
        tools: Sequence[Mapping[str, Any]] | None = None,
        facts: str | None = None,
        id: str | int | None = None,
        budget: Budget | None = None,
    ) -> Review:
        """Review one call. Only bad input raises: whatever else goes wrong, the action is "ask"."""
        load_anyio()
        plan = self.plan
        if budget is not None:
            plan = replace(plan, budget=checked({"budget": budget})["budget"])
        asked = proposed(call, messages, tools, facts)
        case = CallCase(plan, asked, self._policy, id)
        async with self._holding(case.id):
            try:
                return await self._review(case, asked)
            except (IdInUse, Forgotten):
                raise
            except Exception as error:
                _log_failure(error)
            return await self._after_failure(case)

    def review_sync(
        self,
        call: ToolCall,
        *,
        messages: Question | None = None,
        tools: Sequence[Mapping[str, Any]] | None = None,
        facts: str | None = None,
        id: str | int | None = None,
        budget: Budget | None = None,
    ) -> Review:
        """`review` for blocking code."""
        return run_sync(self.review(call, messages=messages, tools=tools, facts=facts, id=id, budget=budget))

    def settle(self, id: str | int, *, allow: bool, by: str) -> Review:
        """Store a person's answer to an "ask". `review` under that id then returns it, with no call."""
        return self.register.settle(str(id), allow=allow, by=by)

    def within(self, seconds: float) -> Self:
        """For the library's own front ends: the same guard, with a deadline of at most `seconds`."""
        hurried = copy.copy(self)
        if seconds < self.plan.longest_deadline:
            hurried.plan = replace(self.plan, deadline=min(seconds, self.plan.deadline), stretches=False)
        return hurried

    @asynccontextmanager
    async def _holding(self, id: str) -> AsyncIterator[None]:
        """A second caller of an id waits for the first, whose deadline bounds that. A journal does so for processes."""
        while not self._ids.try_claim(id):
            await anyio.sleep(PAUSE_SECONDS)
        try:
            yield
        finally:
            self._ids.release(id)

    async def _review(self, case: CallCase, asked: Proposed) -> Review:
        if case.named and (past := await self._recall(case)) is not None:
            return past
        if any(fnmatchcase(asked.tool, pattern) for pattern in self._allow):
            return self.register.remember(case, case.unheard(Ruling(result=_NEEDS_NO_REVIEW, tally={})))
        if len(asked.call) > self._max_chars:
            cause = f"The call is over {self._max_chars:,} characters, too long to review whole."
            return await self._keep(case, _unreviewed(cause))
        outcome = await self.repeats.decide(case)
        if self.plan.journal is None:
            return self.register.remember(case, outcome)
        # Another process may have used the id meanwhile. Or time ran out behind an identical review, with none stored.
        stored = await self._recall(case)
        return await self._keep(case, verdict_of(outcome)) if stored is None else stored

    async def _after_failure(self, case: CallCase) -> Review:
        """What a journal cannot store is not kept in memory instead, where it would hide what the journal holds."""
        ruling = _unreviewed("The guard failed, and its log says why.")
        try:
            return await self._keep(case, ruling)
        except (IdInUse, Forgotten):
            raise
        except Exception:
            return review_of(case.unheard(ruling))

    async def _keep(self, case: CallCase, ruling: Ruling) -> Review:
        """End with `ruling`, unless the journal has a review under this id."""
        if self.plan.journal is None:
            return self.register.remember(case, case.unheard(ruling))
        if (past := await self._recall(case)) is not None:
            return past
        case.forego(ruling)
        await decide(case)
        stored = await self._recall(case)
        if stored is None:
            raise Forgotten(case.id)
        return stored

    async def _recall(self, case: CallCase) -> Review | None:
        if self.plan.journal is None:
            return self.register.recall(case)
        await connections.until_free()
        review = self.register.recall(case)
        if review is not None:
            await self.plan.journal.sync()
        return review


def _unreviewed(cause: str) -> Ruling:
    return Ruling(result="too_few_ballots", tally={}, details={CAUSE: cause})


def _log_failure(error: Exception) -> None:
    """An exception's message may quote the call, so by default only its type is logged."""
    if may_log_text():
        _LOGGER.error("A review failed, so a person must decide.", exc_info=error)
    elif isinstance(error, JournalError):
        _LOGGER.error("A review failed, so a person must decide. %s", error)
    else:
        _LOGGER.error("A review raised %s. CONSENSUS_LOG_TEXT=1 logs its message.", type(error).__qualname__)
