"""Comparing conditions on the same replies, which also saves paying for them twice."""

import asyncio
import json
from collections import defaultdict
from hashlib import sha256
from typing import Any

from consensus.agent import Agent, AgentError, Request
from consensus.driver.recording import note_prompt
from consensus.machine.verdict import OWN_FAULTS
from consensus.tasks import invoke


class SharedReplies:
    """A seat that answers each distinct request once. Without `by_seed`, requests may differ in their seeds."""

    def __init__(self, agent: Agent, *, by_seed: bool = True) -> None:
        self._agent, self._by_seed, self._replies = agent, by_seed, dict[str, Any]()
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self.ceiling, self.prepare = getattr(agent, "ceiling", None), getattr(agent, "prepare", None)
        self.model_id = getattr(agent, "model_id", None)
        self.fingerprint = getattr(agent, "fingerprint", None)

    async def __call__(self, request: Request) -> Any:
        note_prompt(request)
        key = digest([request.seed if self._by_seed else request.attempt, request.messages, dict(request.sampling)])
        with request.queued():
            await (lock := self._locks[key]).acquire()
        try:
            if key not in self._replies:
                self._replies[key] = await self._reply(request)
            if isinstance(reply := self._replies[key], AgentError):
                raise reply
            return reply
        finally:
            lock.release()

    async def _reply(self, request: Request) -> Any:
        """A refusal or a cut-off reply is what the seat made of the request, so it is shared too. An outage is not."""
        try:
            return await invoke(self._agent, request)
        except AgentError as error:
            if error.kind not in OWN_FAULTS:
                raise
            return error


def digest(data: object) -> str:
    return sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
