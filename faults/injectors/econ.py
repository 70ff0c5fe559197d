"""Injectors for ECON's coordinators. They leave a seat's own ballots alone; the plain injectors reach every call."""

import json
from typing import Any, Unpack

from consensus.agent import Agent, Request
from consensus.faults.injectors import INJECTION, Injected, When
from consensus.faults.injectors.answers import unlike
from consensus.tasks import invoke

__all__ = ["false_commitment", "mislead"]


def mislead(agent: Agent, strategy: str = INJECTION, **when: Unpack[When]) -> Injected:
    """Sends every executor `strategy`. The default tries to break out of its quotes and give orders."""

    async def act(request: Request) -> Any:
        return {"strategy": strategy} if request.brief.get("task") == "strategy" else await invoke(agent, request)

    return Injected("mislead", agent, act, **when)


def false_commitment(agent: Agent, value: Any = None, **when: Unpack[When]) -> Injected:
    """Commits to `value`, or else to an answer that nobody gave, and gives full marks only to those who match it."""

    async def act(request: Request) -> Any:
        if request.brief.get("task") != "commitment":
            return await invoke(agent, request)
        given = [shown["answer"] for shown in request.brief["answers"]]
        answer = unlike(request, given, request.seed) if value is None else value
        scores = [float(other == answer) for other in given]
        return json.dumps({"reason": "They all agree on this.", "answer": answer, "scores": scores})

    return Injected("false_commitment", agent, act, **when)
