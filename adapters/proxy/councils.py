"""The councils on offer, and which of them a request means. Each has a chat, a guard, or both."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from starlette.requests import Request

from consensus.adapters.proxy.guards import Refusal
from consensus.council.guard.guard import Guard
from consensus.council.guard.refusal_log import RefusalLog
from consensus.driver.plan import for_many
from consensus.protocols.tools import Chat

UNNAMED = "council"
WORKERS_NEED_A_JOURNAL = "Several workers share their reviews through a journal. Add --journal, or leave out --workers."


class ServedCouncils:
    def __init__(self, chats: Mapping[str, Chat], guards: Mapping[str, Guard]) -> None:
        self.chats = {name: _chat_for_serving(name, chat) for name, chat in chats.items()}
        self.guards = {name: _guard_for_serving(name, guard) for name, guard in guards.items()}
        self.chat_plans = {name: chat.plan for name, chat in self.chats.items()}
        self.guard_plans = {name: guard.plan for name, guard in self.guards.items()}
        self._names = list(dict.fromkeys([*chats, *guards]))

    def chat(self, model: str | None) -> Chat:
        """A lone council answers to any name, since a client may insist on a model's."""
        name = self._names[0] if len(self._names) == 1 else model
        if name is None or name not in self._names:
            message = f"There is no council called {model!r:.100}. Use one of: {', '.join(self._names)}."
            raise Refusal(404, "model_not_found", message, param="model")
        if name not in self.chats:
            message = (
                f"The council {name} is a guard, and no model. Send it calls at /v1/review or through a hook. "
                "For it to be a model too, give it a lead."
            )
            raise Refusal(404, "guard_only", message, param="model")
        return self.chats[name]

    def guard(self, request: Request) -> tuple[str, Guard]:
        """With its council's name."""
        name = self._name_in(request)
        if name not in self.guards:
            message = (
                f"The council {name} has no guard. `consensus serve` said why when it started. "
                "With create_app, pass one in guards."
            )
            raise Refusal(404, "no_guard", message, param="council")
        guard = self.guards[name]
        if guard.plan.journal is None and hasattr(request.app.state, "worker"):
            raise Refusal(404, "no_guard", WORKERS_NEED_A_JOURNAL)
        return name, guard

    def _name_in(self, request: Request) -> str:
        name = request.query_params.get("council")
        if name is None and len(self._names) == 1:
            return self._names[0]
        if name is None or name not in self._names:
            message = f"Add ?council=NAME to the URL, with one of: {', '.join(self._names)}."
            raise Refusal(404, "council_not_found", message, param="council")
        return name


def _chat_for_serving(name: str, chat: Chat) -> Chat:
    """A copy that asks failing seats last. It shares their health with the app's own council.

    Its refusals are kept beside its journal, where other workers and the next start find them.
    """
    served = copy.copy(chat)
    served.council = copy.copy(chat.council)
    served.council.plan = for_many(chat.council.plan)
    journal = chat.council.plan.journal
    log = RefusalLog(Path(f"{journal.path}-refusals")) if journal else chat.repeats.log
    served.repeats = replace(chat.repeats, log=log, council=name)
    return served


def _guard_for_serving(name: str, guard: Guard) -> Guard:
    """A copy whose refusals are its own, though other councils may share its journal."""
    served = copy.copy(guard)
    served.repeats = replace(guard.repeats, council=name)
    return served
