"""One call as a case for a council: all that its reviewers see, and nothing else."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from consensus.agent import Question, Request
from consensus.council.guard.blind import for_blind_seats
from consensus.council.guard.refusable import RefusableCase
from consensus.driver.decide import decide
from consensus.driver.plan import Plan
from consensus.driver.question import checked_question, for_the_record
from consensus.fingerprint import json_digest
from consensus.journal.reuse import Reuse
from consensus.machine.budget import Limits
from consensus.machine.digest import quote
from consensus.machine.effects import Ask
from consensus.machine.verdict import Ruling, Verdict
from consensus.outcome import Outcome
from consensus.protocols.text.readers import VERDICT_READER
from consensus.protocols.tool_calls.guard import prompts
from consensus.protocols.tool_calls.one_call.protocol import REPEATS, ForegoneProtocol, GuardProtocol
from consensus.protocols.tool_calls.one_call.script import OPINIONS, TWO_THIRDS
from consensus.protocols.tool_calls.readers import ToolCall
from consensus.stored_setup import StoredSetup

MAX_FACTS_CHARS = 200_000

_HOW_TO_CALL = 'Give it as ToolCall("sql", {"query": "SELECT 1"}), from consensus.protocols.tools.'


class Proposed(NamedTuple):
    """A checked copy, so that nothing which the app does later changes what is reviewed."""

    tool: str
    call: str  # As JSON text.
    messages: Question
    definition: Any
    facts: str

    @property
    def subject(self) -> str:
        """What an id stands for (G6)."""
        return json_digest([json.loads(self.call), for_the_record(self.messages), self.facts])


def proposed(
    call: ToolCall, messages: Question | None, tools: Sequence[Mapping[str, Any]] | None, facts: str | None
) -> Proposed:
    if not isinstance(call, ToolCall):
        raise ValueError(f"The call is a {type(call).__name__}. {_HOW_TO_CALL}")
    if not isinstance(call.name, str) or not call.name.strip() or not isinstance(call.arguments, Mapping):
        raise ValueError(f"A call has its tool's name, and a mapping of arguments. {_HOW_TO_CALL}")
    if facts is not None and not (isinstance(facts, str) and len(facts) <= MAX_FACTS_CHARS):
        raise ValueError(f"facts is what the app vouches for, as text of at most {MAX_FACTS_CHARS:,} characters.")
    text = _as_json({"name": call.name, "arguments": dict(call.arguments)}, "The call's arguments")
    return Proposed(call.name, text, _blind(messages), _definition(call.name, tools), _encodable(facts or "").strip())


def _as_json(data: object, what: str) -> str:
    try:
        text = _encodable(json.dumps(data, ensure_ascii=False))
        json.loads(text, object_pairs_hook=refuse_repeated_keys)  # The keys 1 and "1" are written alike.
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{what} must be JSON data ({error}). Convert them, as the model wrote them.") from None
    return text


def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    """The tool might use the value that the reviewers did not see."""
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")


def _encodable(text: str) -> str:
    """A lone surrogate becomes its escape, which JSON reads back as the same."""
    return text.encode(errors="backslashreplace").decode()


def _blind(messages: Question | None) -> Question:
    """Text is the one thing that the user said."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if messages is None or (isinstance(messages, list | tuple) and not messages):
        return for_blind_seats([])
    return for_blind_seats(checked_question(messages))


def _definition(name: str, tools: Sequence[Mapping[str, Any]] | None) -> Any:
    """In the form of the chat-completions API, or in a flat one such as Anthropic's."""
    if tools is None:
        return None
    if not isinstance(tools, list | tuple) or not all(isinstance(tool, Mapping) for tool in tools):
        raise ValueError('tools is a list of definitions, such as [{"name": "sql", "description": "Runs a query."}].')
    for tool in tools:
        definition = tool.get("function", tool)
        if isinstance(definition, Mapping) and definition.get("name") == name:
            return json.loads(_as_json(dict(definition), "The tools' definitions"))
    return None


class CallCase(RefusableCase):
    """Whoever opens one under a stored id must first compare their `subject`, as `Register.recall` does."""

    def __init__(self, plan: Plan, proposed: Proposed, policy: str, id: str | int | None) -> None:
        super().__init__(plan, proposed.messages, id=id)
        self.reuse = Reuse.ALWAYS
        self.subject = proposed.subject
        self._proposed = proposed
        self._policy = policy
        self._use_protocol(GuardProtocol(self._wording()))

    def _wording(self) -> str:
        proposed = self._proposed
        parts = [prompts.ONE_CALL]
        if self._policy:
            parts.append(prompts.POLICY.format(policy=self._policy))
        if proposed.facts:
            parts.append(prompts.FACTS.format(facts=quote(proposed.facts)))
        if proposed.definition is not None:
            parts.append(prompts.TOOL.format(tool=quote(proposed.definition)))
        parts.append(prompts.VERDICT.format(call=quote(json.loads(proposed.call)), wanted=VERDICT_READER.wanted))
        return _encodable("".join(parts))

    def request(self, ask: Ask, *arguments: Any, **keywords: Any) -> Request:
        """With the brief of a chat's review, so that one function can sit in both."""
        call = self._proposed.call
        brief = {"call": json.loads(call), "drafts": [f"[{call}]"], "are_calls": True}
        return super().request(replace(ask, brief=brief), *arguments, **keywords)

    def setup(self) -> StoredSetup:
        proposed = self._proposed
        setup = super().setup()
        setup["subject"] = self.subject
        setup["call"] = proposed.call
        setup["definition"] = json_digest(proposed.definition, 16)
        setup["facts"] = proposed.facts
        setup["policy"] = self._policy
        return setup

    def forego(self, ruling: Ruling) -> None:
        """End with `ruling`, and ask no seat. So this is no chance to probe one that keeps failing."""
        self._use_protocol(ForegoneProtocol(ruling))
        self.plan = self.plan.with_keywords(skip_failing=False)

    def unheard(self, ruling: Ruling) -> Outcome[Any]:
        """The outcome of a `ruling` that is not stored."""
        self.forego(ruling)
        machine = self.machine(Limits(timeout=0, deadline=0))
        machine.start()
        assert machine.verdict is not None
        return self.outcome(machine.verdict)

    # As the memory of refusals sees it.

    @property
    def can_be_refused(self) -> bool:
        return isinstance(self.plan.protocol, GuardProtocol)

    @property
    def terms(self) -> str:
        return json_digest([self.subject, self._policy, self._proposed.definition])

    def is_refused(self, verdict: Verdict) -> bool:
        """A denial or a split, even one that a limit then cut short."""
        verdicts = {opinion["seat"]: opinion["verdict"] for opinion in verdict.details.get(OPINIONS, ())}
        return TWO_THIRDS.is_opposed(verdicts, self.plan.settings)

    async def repeat(self, id: str, verdict: Verdict) -> Outcome[Any]:
        """Under an id of its own, since a person's answer belongs to one id."""
        self.forego(Ruling(result=verdict.result, tally=verdict.tally, details={**verdict.details, REPEATS: id}))
        return await decide(self)
