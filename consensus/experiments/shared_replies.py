"""Comparing conditions on the same replies, which also saves paying for them twice."""

import asyncio
from collections import defaultdict
from typing import Any

from consensus.agent import Agent, AgentError, Request
from consensus.driver.recording import note_prompt
from consensus.experiments.stand_in import StandIn
from consensus.fingerprint import json_digest
from consensus.machine.verdict import OWN_FAULTS
from consensus.tasks import invoke


class SharedReplies(StandIn):
    """A seat that answers each distinct request once. Without `by_seed`, requests may differ in their seeds."""

    def __init__(self, agent: Agent, *, by_seed: bool = True) -> None:
        super().__init__(agent)
        self._by_seed = by_seed
        self._replies: dict[str, Any] = {}
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def __call__(self, request: Request) -> Any:
        note_prompt(request)
        draw = request.seed if self._by_seed else request.attempt
        key = digest([draw, request.messages, dict(request.sampling)])
        lock = self._locks[key]
        with request.queued():
            await lock.acquire()
        try:
            if key not in self._replies:
                self._replies[key] = await self._reply(request)
        finally:
            lock.release()
        reply = self._replies[key]
        if isinstance(reply, AgentError):
            raise reply
        return reply

    async def _reply(self, request: Request) -> Any:
        """A refusal or a cut-off reply is what the seat made of the request, so it is shared too. An outage is not."""
        try:
            return await invoke(self.agent, request)
        except AgentError as error:
            if error.kind not in OWN_FAULTS:
                raise
            return error


def digest(data: object) -> str:
    return json_digest(data, 16)
