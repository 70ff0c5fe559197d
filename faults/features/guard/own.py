"""Subjects for an app's own `Chat` or `Guard`: its settings and limits, with simulated seats and tools."""

import random
from collections.abc import Sequence
from typing import Any

from consensus.council.chat.chat import Chat
from consensus.council.chat.parameters import ParameterError
from consensus.council.guard.call import CallCase, proposed
from consensus.council.guard.guard import Guard
from consensus.faults.features.guard.conversation import BRIEFING
from consensus.faults.features.guard.subject import GuardSubject, LeadSubject, ReviewSubject
from consensus.faults.features.text import DRAFTS
from consensus.faults.features.tool_calls.subject import TOOLBOX, ToolsSubject
from consensus.faults.simulator.own import CouncilSubject
from consensus.faults.simulator.prompts import QUESTION
from consensus.faults.simulator.scenario import Setup
from consensus.faults.simulator.subject import Subject
from consensus.protocols.text.protocol import Text
from consensus.protocols.tool_calls.guard.protocol import LeadProtocol, ReviewProtocol
from consensus.protocols.tool_calls.protocol import ToolsProtocol
from consensus.protocols.tool_calls.readers import ToolCall


class _Fixed(Subject):
    blind: tuple[str, ...] | None

    def __init__(self, setup: Setup, blind: Sequence[str] = ()) -> None:
        self._setup = setup
        self.blind = tuple(blind)

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        values = self._setup.values
        return self._setup._replace(values=values if values is DRAFTS else rng.sample(values, len(values)))


class _OwnGuard(_Fixed, GuardSubject):
    pass


class _OwnLead(_Fixed, LeadSubject):
    pass


class _OwnReview(_Fixed, ReviewSubject):
    pass


class _OwnTools(_Fixed, ToolsSubject):
    pass


def subject_of_guard(guard: Guard) -> Subject:
    case = CallCase(guard.plan, proposed(ToolCall("sql", {}), QUESTION, None, None), "", None)
    usual = GuardSubject().setup(random.Random(0), ["s1"])
    return _OwnGuard(usual._replace(settings=guard.plan.settings, limits=case.limits()))


def subject_of_chat(chat: Chat, answers: Sequence[Any] | None) -> Subject:
    """A turn with tools. A chat that can take none has only its council's own protocol."""
    council = CouncilSubject(chat.council, answers=answers)
    try:
        case = chat.case(QUESTION, {"tools": [{"type": "function", "function": {"name": "simulated"}}]})
    except ParameterError:
        return council
    plan, guard = case.plan, case.guard
    prose = Setup(plan.protocol, plan.settings, DRAFTS, list(plan.agents), case.limits(), Text().reader())
    if guard is not None and guard.lead is not None:
        return _OwnLead(prose._replace(protocol=LeadProtocol(guard.lead, ["read"], BRIEFING)), guard.blind)
    options = plan.protocol.describe()
    setup = prose if options["prose"] else prose._replace(values=council.values, reader=case.reader)
    voting = {name: options[name] for name in ("ordered", "vote_rounds") if name in options}
    if guard is not None:
        return _OwnReview(setup._replace(protocol=ReviewProtocol(["sql"], options["prose"], False, BRIEFING, **voting)))
    return _OwnTools(setup._replace(protocol=ToolsProtocol(options["prose"], TOOLBOX, **voting)))
