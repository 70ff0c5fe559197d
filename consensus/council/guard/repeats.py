"""A refused turn that is sent again gets the same refusal. Otherwise a client could ask until a seat gave way."""

import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import anyio

from consensus.agent import Message, Question
from consensus.council.guard.refusable import RefusableCase
from consensus.council.guard.refusal_log import LoggedRefusal, RefusalLog
from consensus.driver.decide import decide
from consensus.journal.codec import decode, encode
from consensus.machine.budget import NO_USAGE, Budget
from consensus.machine.verdict import OBJECTED, Verdict, Winner
from consensus.outcome import Outcome, verdict_of

REFUSAL_SECONDS = 600
PAUSE_SECONDS = 0.02

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")  # As in <Session object at 0x7f3a>.
_UNHEARD = Verdict(result="deadline", tally={}, rounds=0, ballots=(), faults=(), usage=NO_USAGE, charged=Budget())


@dataclass(frozen=True)
class Repeats:
    """`council` tells apart the chats that share a `log`."""

    log: RefusalLog = field(default_factory=RefusalLog)
    council: str = ""
    clock: Callable[[], float] = lambda: time.time()  # Not the monotonic one, which a restart may reset.

    async def decide(self, case: RefusableCase) -> Outcome[Any]:
        """Repeats wait for each other, since several at once would be as many chances."""
        if not case.can_be_refused or self._is_finished(case):
            return await decide(case)
        turn = self._fingerprint(case)
        give_up = time.monotonic() + case.plan.deadline
        while not self.log.try_claim(turn):
            if time.monotonic() > give_up:
                return case.outcome(_UNHEARD)
            case.retry_undecided = False  # The outcome on its way is a fresh one.
            await anyio.sleep(PAUSE_SECONDS)
        try:
            return await self._decide_once(case, turn)
        finally:
            self.log.release(turn)

    async def _decide_once(self, case: RefusableCase, turn: str) -> Outcome[Any]:
        if self._is_finished(case):  # By the caller that it waited for.
            return await decide(case)
        for logged in self.log.find(turn, self.clock()):
            if any(tool not in case.callable_tools for tool in logged.tools):
                continue  # An app that has taken the tool away asks something new.
            if verdict := _verdict(logged, case):
                return await case.repeat(logged.id, verdict)
        outcome: Outcome[Any] = await decide(case)
        if case.is_refused(verdict_of(outcome)):
            self._keep(case, turn, outcome)
        return outcome

    def _is_finished(self, case: RefusableCase) -> bool:
        """Whether the journal answers to its id (S1). `retry_undecided` does not reopen a recent refusal."""
        if not case.named or case.plan.journal is None:
            return False
        stored = case.plan.journal.latest(case.id)
        if stored is None or stored.verdict is None or stored.finished is None:
            return False
        if case.is_refused(stored.verdict) and self.clock() < stored.finished + REFUSAL_SECONDS:
            case.retry_undecided = False
        return isinstance(stored.verdict.result, Winner) or not case.retry_undecided

    def _keep(self, case: RefusableCase, turn: str, outcome: Outcome[Any]) -> None:
        now = self.clock()
        text = None
        if case.plan.journal is None:  # No copy is made of what a journal holds, since `forget` would miss it.
            text = encode(verdict_of(outcome))
            if not self.log.has_room_for(len(text.encode()), now):
                text = encode(_in_brief(outcome))
        tools = [tool for tool in case.callable_tools if tool in _called(outcome.refused)]
        self.log.add(turn, LoggedRefusal(tools, outcome.id, text), now, REFUSAL_SECONDS)

    def _fingerprint(self, case: RefusableCase) -> str:
        """It holds no parameter: a client that asks again may change its seed, its cap, or whether it streams."""
        settings = case.plan.settings
        council = [self.council, settings.seats, settings.quorum, repr(settings.veto), case.terms]
        text = json.dumps([council, _described(case.context), _gist(case.question)], sort_keys=True)
        return sha256(text.encode()).hexdigest()


def _described(context: object) -> str:
    """An app may make its context afresh for each request, and where that lies in memory tells nothing."""
    has_own_words = type(context).__repr__ is not object.__repr__
    fields = None if has_own_words else getattr(context, "__dict__", None)
    return _ADDRESS.sub("", repr((context, fields)))


def _verdict(logged: LoggedRefusal, case: RefusableCase) -> Verdict | None:
    """`None` if the decision has been erased."""
    if logged.verdict is not None:
        return decode(Verdict, logged.verdict)
    if case.plan.journal is None:
        return None
    stored = case.plan.journal.latest(logged.id)
    return stored.verdict if stored else None


def _called(refused: Any) -> list[Any]:
    """The names of its tools, if what was refused is calls. It may also be an answer, of any shape."""
    match refused:
        case {"tool_calls": [*calls]}:
            return [call.get("name") for call in calls if isinstance(call, dict)]
    return []


def _in_brief(outcome: Outcome[Any]) -> Verdict:
    """Why it was refused and by whom, with nothing that a seat wrote."""
    objected = {"refused": None, "refused_by": [one | {"reason": ""} for one in outcome.refused_by]}
    return replace(verdict_of(outcome), tally={}, ballots=(), faults=(), details={OBJECTED: objected})


def _gist(question: Question) -> list[Any]:
    """The conversation without ids or marks for a cache, and with text alike whether it is whole or in parts."""
    messages: list[Message] = [{"role": "user", "content": question}] if isinstance(question, str) else list(question)
    return [[message["role"], *_content(message.get("content")), _calls(message)] for message in messages]


def _content(content: str | list[Mapping[str, Any]] | None) -> tuple[str, list[Any]]:
    if not isinstance(content, list):
        return content or "", []
    text = "\n\n".join(part["text"] for part in content if part.get("type") == "text")
    files = [{**part, "cache_control": None} for part in content if part.get("type") != "text"]
    return text, files


def _calls(message: Message) -> Any:
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list):
        return calls
    return [call.get("function", call) if isinstance(call, dict) else call for call in calls]
