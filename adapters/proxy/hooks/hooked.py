"""One guard, as the hooks use it."""

from pathlib import Path

import anyio

from consensus.adapters.proxy.hooks import settling
from consensus.adapters.proxy.hooks.asks import WaitingAsks
from consensus.adapters.proxy.hooks.clients import HookClient
from consensus.adapters.proxy.hooks.events import ToolUse
from consensus.adapters.proxy.hooks.notes import HookNotes
from consensus.adapters.proxy.hooks.options import HookOptions
from consensus.adapters.proxy.hooks.prompts import UserPrompts
from consensus.adapters.proxy.translation import Json
from consensus.council.guard.guard import Guard
from consensus.council.guard.review import Review
from consensus.machine.digest import quote

# Shares of the client's timeout.
DEADLINE_SHARE = 0.9
REPLY_SHARE = 0.95

_OUT_OF_TIME = "A person must decide, since the review ran out of time."


class HookedGuard:
    def __init__(self, guard: Guard) -> None:
        journal = guard.plan.journal
        notes = HookNotes(Path(f"{journal.path}-hooks") if journal else None)
        self.prompts = UserPrompts(notes)
        self._guard = guard
        self._asks = WaitingAsks(notes, journal) if journal else None

    async def answer(self, client: HookClient, session: str, use: ToolUse, options: HookOptions) -> Json:
        if settling.would_settle(use.call, self._asks):
            return client.decision("deny", settling.ONLY_A_PERSON)
        if self._asks is not None and not client.can_ask:
            match self._asks.take_answer(session, use):
                case True:
                    return client.no_decision()
                case False:
                    return client.decision("deny", "A person denied this call.")
        review = await self._review(session, use, options.timeout)
        if review is not None and review.action == "deny":
            return client.decision("deny", review.why)
        self.prompts.note_if_scheduled(use.call)
        if review is None or review.action == "ask":
            return self._ask(client, session, use, review)
        if options.skips_prompt and review.decided_by == "council":  # Nobody has looked at an allowed tool's call.
            return client.decision("allow", review.why)
        return client.no_decision()

    async def _review(self, session: str, use: ToolUse, timeout: float) -> Review | None:
        """`None` if time ran out. The deadline is not enough, since a review may first wait for an identical one."""
        with anyio.move_on_after(timeout * REPLY_SHARE):
            so_far = self.prompts.of(session)
            facts = _facts(so_far.folder, use.folder)
            guard = self._guard.within(timeout * DEADLINE_SHARE)
            return await guard.review(use.call, messages=so_far.messages, facts=facts, id=settling.new_id())
        return None

    def _ask(self, client: HookClient, session: str, use: ToolUse, review: Review | None) -> Json:
        why = _OUT_OF_TIME if review is None else review.why
        if client.can_ask:
            return client.decision("ask", why)
        if self._asks is None:
            cure = settling.NO_JOURNAL
        elif review is not None and self._asks.add(session, use, review.id):
            cure = settling.how_to_allow(self._asks.journal.path, review.id)
        else:
            cure = settling.NOT_STORED
        return client.decision("deny", f"{why}\n{cure}")


def _facts(first_folder: str | None, folder: str) -> str:
    facts = ["The assistant is a coding agent."]
    if first_folder is not None:
        facts.append(f"The user started it in the folder {quote(first_folder)}.")
    if folder == first_folder:
        facts.append("The call runs there.")
    else:
        facts.append(f"The call runs in {quote(folder)}, a name that the agent may have chosen.")
    return " ".join(facts)
