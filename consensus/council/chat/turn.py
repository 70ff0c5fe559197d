"""One chat turn as a case for a council, and the message that comes of it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from consensus.agent import Message, Question
from consensus.answers.reader import Reading
from consensus.council.chat.parameters import ParameterError, Parameters
from consensus.council.chat.planning import plan_for, plan_for_summary
from consensus.council.guard.blind import for_blind_seats, unmarked
from consensus.council.guard.options import ChatGuard
from consensus.council.guard.refusable import RefusableCase
from consensus.driver.case import ForModel
from consensus.driver.plan import Plan
from consensus.driver.question import checked_question, own_copy
from consensus.driver.setup import as_stored
from consensus.explain import headline
from consensus.fingerprint import json_digest
from consensus.machine.budget import Limits
from consensus.machine.cost import bound_or_none
from consensus.machine.effects import Ask
from consensus.machine.seeds import mix
from consensus.machine.verdict import OBJECTED, PARTS, Verdict, Winner
from consensus.outcome import Decided, Outcome, Undecided, outcome_of, verdict_of
from consensus.protocols.fields.script import SETTLE
from consensus.protocols.text.script import REVIEW
from consensus.protocols.tool_calls.consent import said_in
from consensus.protocols.tool_calls.readers import Toolbox, ToolCall
from consensus.protocols.tool_calls.script import ACT, NO_TOOL
from consensus.stored_setup import StoredSetup


@dataclass(frozen=True)
class Turn:
    """The agreed assistant message: tool calls or content, never both. `not_agreed` names exempt JSON fields.

    Under `any_order`, `order_agreed` may be false. The order of the calls may then be a liar's.
    """

    content: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    not_agreed: tuple[str, ...] = ()
    order_agreed: bool = True

    def message(self) -> Message:
        """The turn as the chat-completions API writes it, to append to the conversation."""
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for call in self.tool_calls
        ]
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if calls:
            message["tool_calls"] = calls
        return message


class NoConsensus(Exception):
    """Raised where a council stands in for a model and has no message to give. `outcome` says why."""

    def __init__(self, outcome: Undecided) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        outcome = self.outcome
        said = f"No consensus. {headline(verdict_of(outcome))}"
        if outcome.faults and not outcome.ballots:
            said += f" The last fault: {outcome.faults[-1].detail}"
        return said


class TurnCase(RefusableCase):
    def __init__(
        self,
        plan: Plan,
        messages: Question,
        parameters: Parameters,
        guard: ChatGuard | None = None,
        *,
        any_order: bool = False,
        is_summary: bool = False,
        **naming: Any,
    ) -> None:
        self._parameters = parameters
        self.guard = guard
        try:
            if is_summary and plan.keywords["temporal"] is None:  # A worker knows only its council's own protocol.
                plan = plan_for_summary(plan, guard)
            else:
                plan = plan_for(plan, parameters, guard, any_order=any_order)
            super().__init__(plan, unmarked(messages), **naming)
            self._for_blind = self.question
            if guard and guard.blind:
                self._for_blind = for_blind_seats(checked_question(messages))
        except ParameterError:
            raise
        except ValueError as error:
            raise ParameterError("messages", str(error)) from None
        if parameters.seed is not None:
            self.seed = mix(self.seed, parameters.seed)

    @property
    def callable_tools(self) -> Collection[str]:
        return self._parameters.toolbox.shapes.keys() if self._parameters.toolbox else ()

    @property
    def can_be_refused(self) -> bool:
        if self.guard:
            return bool(self.callable_tools)
        return self.plan.settings.veto is not None

    @property
    def terms(self) -> str:
        return repr(self.guard)

    def limits(self) -> Limits:
        return replace(super().limits(), confirms_overflow=True)

    def setup(self) -> StoredSetup:
        given = dict(self._parameters.given)
        tools = given.pop("tools", ())
        toolbox = self._parameters.toolbox
        shapes = toolbox.shapes if toolbox else {}
        setup = super().setup()
        setup["parameters"] = given
        # An app sends the same long tool list on every turn, so the journal keeps a hash of each tool.
        setup["tools"] = {tool["function"]["name"]: _hashed(tool) for tool in tools}
        setup["agree_on of tools"] = {name: as_stored(shape.agree_on) for name, shape in shapes.items()}
        if self.guard:
            setup["policy"] = self.guard.policy
            setup["blind"] = self.guard.blind
        return setup

    def question_for(self, seat: str) -> Question:
        return self._for_blind if self.guard and seat in self.guard.blind else self.question

    def for_model(self, phase: str, sampling: Mapping[str, float]) -> ForModel:
        """A review or a dispute is the council's own question, so the client's format does not apply to it."""
        given = self._parameters
        if phase == REVIEW:
            return sampling, (), {}
        sampling = {**given.sampling, **sampling}
        if phase == ACT:
            return sampling, own_copy(given.tools), own_copy(given.for_acting)
        if phase == SETTLE:
            return sampling, (), {}
        return sampling, (), own_copy(given.for_saying)

    def is_consent(self, ask: Ask, reading: Reading) -> bool:
        """A call holds no words to doubt, and prose is only a draft. Any other answer may be counted as it stands."""
        if ask.call.phase != ACT:
            return super().is_consent(ask, reading)
        is_answer = ask.has_veto and reading.key == NO_TOOL and not self.reader.is_prose
        return is_answer and super().is_consent(ask, said_in(reading))

    def outcome(self, verdict: Verdict) -> Outcome[Turn]:
        outcome = outcome_of(self.id, verdict, self.plan.plugins)
        if isinstance(outcome, Decided) and isinstance(verdict.result, Winner):
            return replace(outcome, value=self._turn(outcome.value, verdict.result, verdict.details))
        return outcome

    def _turn(self, value: Any, winner: Winner, details: Mapping[str, Any]) -> Turn:
        toolbox = self._parameters.toolbox
        if details.get("acts") and toolbox:
            return self._turn_of_calls(value["tool_calls"], toolbox, details)
        if PARTS in details:
            return Turn(winner.value, not_agreed=tuple(details[PARTS]["not_agreed"]))
        if format_reader := self._parameters.reader:
            return Turn(winner.value, not_agreed=format_reader.shape.not_agreed(value))
        content = value if isinstance(value, str) else winner.value
        return Turn(content, not_agreed=self._exempt_fields())

    def _turn_of_calls(self, agreed: Sequence[Any], toolbox: Toolbox, details: Mapping[str, Any]) -> Turn:
        calls = []
        for place, call in enumerate(agreed):
            name, arguments = call["name"], call["arguments"]
            # A resumed decision gives the same ids, so that the app can tell that it has already run a call.
            id = "call_" + sha256(f"{self.id}/{place}".encode()).hexdigest()[:24]
            not_agreed = () if details.get("reviewed") else toolbox.shapes[name].not_agreed(arguments)
            calls.append(ToolCall(name, arguments, id, not_agreed))
        return Turn(tool_calls=tuple(calls), order_agreed=details.get("order_agreed", True))

    def _exempt_fields(self) -> tuple[str, ...]:
        """Those that the council's own `agree_on` leaves out."""
        agreed = self.reader.agree_on
        if not isinstance(agreed, list):
            return ()
        return tuple(name for name in self.reader.fields if name not in agreed)


def _hashed(tool: Mapping[str, Any]) -> str:
    return json_digest(tool, 16)


def summary(outcome: Outcome[Turn]) -> dict[str, Any]:
    """How a turn was decided, or why not, as JSON data: the proxy's `consensus` field."""
    parts = {}
    if PARTS in outcome.details:
        herded = outcome.details[PARTS].get("herded", [])
        parts = {"partial": outcome.partial, "disputed": outcome.disputed, "herded_fields": herded}
    return {
        "id": outcome.id,
        "decided": outcome.decided,
        **{
            name: getattr(outcome, name, None)
            for name in ("reason", "rule", "support", "withstands", "herded", "author", "rounds")
        },
        "tally": dict(outcome.tally),
        "not_agreed": _not_agreed(outcome.value) if isinstance(outcome, Decided) else [],
        "doubts": outcome.doubts,
        "faults": [{"seat": fault.seat, "kind": fault.kind, "detail": fault.detail} for fault in outcome.faults],
        "calls": outcome.usage.calls,
        "input_tokens": outcome.usage.input_tokens,
        "output_tokens": outcome.usage.output_tokens,
        "dollars": outcome.usage.dollars,
        "most_dollars": bound_or_none(outcome.most_dollars),
        "refusals": outcome.refusals,
        **parts,
        **outcome.details.get(OBJECTED, {}),
    }


def _not_agreed(turn: Turn) -> list[dict[str, Any]]:
    exempt: list[dict[str, Any]] = [
        {"tool_call_id": call.id, "name": call.name, "arguments": list(call.not_agreed)}
        for call in turn.tool_calls
        if call.not_agreed
    ]
    if turn.not_agreed:
        exempt.append({"fields": list(turn.not_agreed)})
    if not turn.order_agreed:
        exempt.append({"order": [call.id for call in turn.tool_calls]})
    return exempt
