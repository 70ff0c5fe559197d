"""A conversation and tools in, one agreed assistant message out."""

from collections.abc import Iterable, Mapping
from typing import Any

from consensus.agent import Question
from consensus.council.council import Council
from consensus.driver.decide import decide
from consensus.driver.tasks import run_sync
from consensus.outcome import Outcome
from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import Treatment
from consensus.protocols.tools.parameters import Parameters
from consensus.protocols.tools.turn import Turn, TurnCase


class Chat:
    """Seats only propose tool calls; the app runs the agreed ones. docs/tool-calls.md explains how calls match.

    `agree_on` gives, by the name of a tool or a response schema, the arguments that must match. By default all must.
    With `fields`, which may be a mapping of treatments, a `response_format` is decided field by field.
    """

    def __init__(
        self,
        council: Council[Any],
        *,
        agree_on: Mapping[str, Iterable[str]] | None = None,
        fields: bool | Mapping[str, Treatment] = False,
    ) -> None:
        if not isinstance(council, Council) or council.plan.reader is None:
            raise ValueError("A chat needs a council with a fixed answer type, such as Council(seats, answer=Text()).")
        if not isinstance(agree_on, Mapping | None):
            raise ValueError('agree_on maps each tool to the arguments that must match: {"refund": ["amount"]}.')
        if not isinstance(fields, bool | Mapping):
            raise ValueError('fields is True, or the treatments, such as {"lines.*.sku": "key"}.')
        self.council = council
        self._treatments = dict(fields) if isinstance(fields, Mapping) else None
        if fields is True or (fields is False and isinstance(council.plan.answer, Fields)):
            self._treatments = {}
        self._agree_on = {
            tool: [names] if isinstance(names, str) else sorted(names) for tool, names in (agree_on or {}).items()
        }

    async def decide(
        self,
        messages: Question,
        *,
        id: str | int | None = None,
        context: Any = None,
        retry_undecided: bool = False,
        **parameters: Any,
    ) -> Outcome[Turn]:
        """Decide one turn. `parameters` are the chat-completions API's: `tools`, `response_format` and so on."""
        return await decide(self.case(messages, parameters, id=id, context=context, retry_undecided=retry_undecided))

    def decide_sync(
        self,
        messages: Question,
        *,
        id: str | int | None = None,
        context: Any = None,
        retry_undecided: bool = False,
        **parameters: Any,
    ) -> Outcome[Turn]:
        """`decide` for blocking code."""
        return run_sync(self.decide(messages, id=id, context=context, retry_undecided=retry_undecided, **parameters))

    def case(self, messages: Question, parameters: Mapping[str, Any], **naming: Any) -> TurnCase:
        return TurnCase(self.council.plan, messages, Parameters(parameters, self._agree_on, self._treatments), **naming)
