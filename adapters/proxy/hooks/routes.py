"""`POST /v1/hooks/claude-code` and `/v1/hooks/codex`."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from consensus.adapters.proxy.councils import ServedCouncils
from consensus.adapters.proxy.door import Door
from consensus.adapters.proxy.failures import json_reply, logged
from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.hooks import events
from consensus.adapters.proxy.hooks.clients import HookClient
from consensus.adapters.proxy.hooks.hooked import HookedGuard
from consensus.adapters.proxy.hooks.options import options_in
from consensus.adapters.proxy.translation import Json


class HookRoutes:
    def __init__(self, councils: ServedCouncils, door: Door) -> None:
        self._councils = councils
        self._door = door
        self._hooked = {name: HookedGuard(guard) for name, guard in councils.guards.items()}

    async def hook(self, client: HookClient, request: Request) -> ASGIApp:
        body = await self._door.admit(request)
        return self._door.deciding(request, partial(self._answer_or_block, client, request, body))

    async def _answer_or_block(self, client: HookClient, request: Request, body: Json) -> Response:
        """Once the event is known, a failure is a 200 that blocks, since neither client shows an error's body."""
        event = events.event_in(body)
        if event not in (events.PROMPT_EVENT, events.TOOL_EVENT):
            return json_reply(client.no_decision())
        try:
            return json_reply(await self._answer(client, request, event, body))
        except Refusal as refusal:
            cause = refusal.error["message"]
        except Exception as error:
            cause = logged(error).error["message"]
        if event == events.PROMPT_EVENT:  # Reviewers that missed it might miss what it forbids.
            return json_reply(client.blocked_prompt(f"The guard could not note this prompt. {cause}"))
        return json_reply(client.decision("deny", f"The guard could not review this call. {cause}"))

    async def _answer(self, client: HookClient, request: Request, event: str, body: Json) -> Json:
        options = options_in(request, client)
        council, _ = self._councils.guard(request)
        hooked = self._hooked[council]
        session = events.key_of(council, client.name, events.session_in(body))
        if event == events.TOOL_EVENT:
            return await hooked.answer(client, session, events.tool_use_in(body), options)
        hooked.prompts.add(session, events.prompt_in(body))
        return client.no_decision()
