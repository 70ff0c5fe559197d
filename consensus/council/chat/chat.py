"""A conversation and tools in, one agreed assistant message out."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypedDict

from consensus.agent import Agent, Question
from consensus.council.chat.parameters import ParameterError, Parameters
from consensus.council.chat.turn import Turn, TurnCase
from consensus.council.council import Council
from consensus.council.guard.options import Names, guard_for, with_lead
from consensus.council.guard.repeats import Repeats
from consensus.driver.health import SeatLog
from consensus.driver.plan import Plan
from consensus.driver.priced import require_prices
from consensus.machine.plugin import support_of
from consensus.machine.support import Feature
from consensus.outcome import Outcome
from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import Treatment
from consensus.protocols.fields.protocol import FieldsProtocol
from consensus.protocols.tool_calls.declared import Declared
from consensus.protocols.tool_calls.names import letters
from consensus.tasks import blocking, run_sync

ByTool = Mapping[str, Iterable[str] | Callable[[Any], Any]]


class ChatKeywords(TypedDict, total=False):
    """`Chat`'s keywords, but for `agree_on`."""

    fields: bool | Mapping[str, Treatment]
    review: Names
    lead: Agent | None
    allow: Names
    policy: str | None
    blind: Names
    any_order: bool


class PartOfChat(Council[Any]):
    """The council of a config file that also has `chat_settings`. A chat that was built on it would lack them."""

    chat_settings = ""


class Chat:
    """Seats only propose tool calls; the app runs the agreed ones. See docs/reference/tool-calls.md.

    `agree_on` gives, by the name of a tool or a response schema, the arguments that must match, or a function of them
    whose results must. By default all must. With `fields`, which may be a mapping of treatments, a `response_format`
    is decided field by field. Several calls must be in the same order, unless they may run in `any_order`. With
    `review` or `lead`, calls are approved instead: see docs/reference/reviewed-turns.md.
    """

    def __init__(
        self,
        council: Council[Any],
        *,
        agree_on: ByTool | None = None,
        fields: bool | Mapping[str, Treatment] = False,
        review: Names = None,
        lead: Agent | None = None,
        allow: Names = None,
        policy: str | None = None,
        blind: Names = None,
        any_order: bool = False,
    ) -> None:
        if isinstance(council, PartOfChat):
            raise ValueError(
                f"load_council leaves out {council.chat_settings}, so this chat would go without. "
                "Build the chat with load_chat, which takes the keywords of both Council and Chat."
            )
        if not isinstance(council, Council) or council.plan.reader is None:
            raise ValueError("A chat needs a council with a fixed answer type, such as Council(seats, answer=Text()).")
        if not isinstance(agree_on, Mapping | None):
            raise ValueError('agree_on maps each tool to the arguments that must match: {"refund": ["amount"]}.')
        if not isinstance(fields, bool | Mapping):
            raise ValueError('fields is True, or the treatments, such as {"lines.*.sku": "key"}.')
        if not isinstance(any_order, bool):
            raise ValueError(f"any_order is True or False, for all of the tools; got {any_order!r:.80}.")
        plan = council.plan
        self.council = council
        self.repeats = Repeats()  # For the library's own front ends.
        self._any_order = any_order
        self._treatments = _treatments(fields, plan)
        self._agree_on = {tool: _compared(given) for tool, given in (agree_on or {}).items()}
        self._guard = guard_for(plan, lead=lead, review=review, allow=allow, blind=blind, policy=policy)
        self._lead = lead
        self._lead_log = SeatLog()
        if lead is not None and (any_order or fields):
            raise ValueError(
                "A lead's turn is approved whole, and matched with no other. Leave out any_order and fields."
            )
        if lead is not None:
            require_prices({"the lead": lead}, plan.budget)
        if self._treatments is not None and self._guard is None:  # With a guard, the veto is on calls alone.
            support_of(FieldsProtocol).require(plan.features & Feature.VETO, seats=1)

    @property
    def plan(self) -> Plan:
        """For the library's own front ends: the council's, with the lead seated."""
        if self._lead is None or self._guard is None or self._guard.lead is None:
            return self.council.plan
        return with_lead(self.council.plan, self._guard.lead, self._lead, self._lead_log)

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
        case = self.case(messages, parameters, id=id, context=context, retry_undecided=retry_undecided)
        return await self.repeats.decide(case)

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
        checked = Parameters(parameters, self._agree_on, self._treatments)
        _check_spelling(self._agree_on, [tool["function"]["name"] for tool in checked.tools], checked.declared)
        return TurnCase(self.plan, messages, checked, self._guard, any_order=self._any_order, **naming)


def _treatments(fields: bool | Mapping[str, Treatment], plan: Plan) -> dict[str, Treatment] | None:
    """`None` if a response format is decided whole."""
    if isinstance(fields, Mapping):
        return dict(fields)
    if fields or isinstance(plan.answer, Fields):
        return {}
    return None


def _compared(given: Iterable[str] | Callable[[Any], Any]) -> list[str] | Callable[[Any], Any]:
    if callable(given):
        return blocking(given)
    if isinstance(given, str):
        return [given]
    return sorted(given)


def _check_spelling(agree_on: Collection[str], tools: Collection[str], declared: Mapping[str, Declared]) -> None:
    """To guess would exempt arguments, and to pass over it would skip a function that turns calls down."""
    known = {*tools, *(it.full_name for it in declared.values())}
    idle = {letters(name): name for name in agree_on if name not in known}
    if not idle:
        return
    for tool in tools:
        it = declared.get(tool, Declared(name=tool))
        meant = idle.get(letters(it.full_name)) or idle.get(letters(it.name))
        if meant and tool not in agree_on and it.full_name not in agree_on:
            problem = f"agree_on names {meant!r}, but the tool is called {it.full_name!r}. Use that name."
            raise ParameterError("tools", problem)
