"""One question before a council: turns the machine's asks into requests, and replies into events.

Every driver shares this, so none of them builds a prompt or reads a reply.
"""

import dataclasses
import json
import math
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

from consensus.agent import AgentError, Question, Reply, Request
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.kinds import Choice, reader_for
from consensus.answers.reader import MAX_REASON_CHARS, Reader
from consensus.council.plan import Plan
from consensus.council.prompts import FRAMING_BYTES, compose
from consensus.council.question import checked_question, for_the_record
from consensus.errors import JournalError
from consensus.explain import printable
from consensus.machine.budget import NO_USAGE, Budget, Ceiling, Limits, Usage
from consensus.machine.effects import Ask
from consensus.machine.events import Call, Failed, Voted
from consensus.machine.machine import Machine
from consensus.machine.seeds import mix
from consensus.machine.verdict import Verdict
from consensus.outcome import Outcome, outcome_of
from consensus.plugins.records import record
from consensus.protocols import Protocol

MAX_DETAIL_CHARS = 500

_CREDENTIAL = re.compile(
    r"(?i:bearer\s+|(?:api[-_ ]?key|token|secret)[\"']?\s*[=:]\s*[\"']?|[?&]key=)[\w.~+/-]{8,}"
    r"|\b(?:sk-|gsk_|hf_|xai-|AIza)[\w*-]{8,}|(?<=://)[^/\s@]{1,200}(?=@)"
)


def redacted(text: str) -> str:
    """An error message without whatever looks like a credential."""
    return storable(_CREDENTIAL.sub("[redacted]", text[: 4 * MAX_DETAIL_CHARS])[:MAX_DETAIL_CHARS])


class Case:
    def __init__(
        self,
        plan: Plan,
        question: Question,
        *,
        id: str | int | None = None,
        options: Iterable[str] | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> None:
        self.plan, self.context, self.retry_undecided = plan, context, retry_undecided
        self.question = checked_question(question)
        if (protocol := plan.protocol.for_question(self.question)) is not plan.protocol:
            self.plan = dataclasses.replace(plan, protocol=protocol)
        self.named = id is not None
        self.id = secrets.token_hex(8) if id is None else str(id)
        if not self.id.strip() or storable(self.id) != self.id:
            raise ValueError(f"id={id!r} cannot name a decision. Give some text, or leave it out.")
        self.private = dict(private or {})
        for seat, text in self.private.items():
            if seat not in plan.agents:
                raise ValueError(f"private names {seat!r}, which is no seat. The seats are {list(plan.agents)[:20]}.")
            if not isinstance(text, str):
                raise ValueError(f"private[{seat!r}] must be text. Pass other objects as context.")
        self.options = None if options is None else list(Choice(options).options or ())
        self.reader = self._reader(self.options)
        self.budget: Budget | None = plan.budget
        self._recorded_question = for_the_record(self.question)
        # Without an id, the same question gives the same seeds, so that a script repeats.
        self.seed = mix(plan.settings.seed, self.id if self.named else "", self._recorded_question)

    def _reader(self, options: Iterable[str] | None) -> Reader[Any]:
        plan = self.plan
        if options is not None and plan.reader is not None:
            raise ValueError("options= needs a council with answer=Choice(), which leaves its labels open.")
        reader = plan.reader or reader_for(Choice(options), plan.agree_on)
        if reader is None:
            raise ValueError("answer=Choice() leaves the labels open, so pass them: decide(question, options=[...]).")
        return reader

    def limits(self) -> Limits:
        plan, budget = self.plan, self.budget
        priced = budget is not None and (budget.tokens is not None or budget.dollars is not None)
        ceilings = {seat: found for seat in plan.agents if (found := self._ceiling(seat))} if priced else {}
        return Limits(timeout=plan.timeout, deadline=plan.deadline, budget=budget, ceilings=ceilings)

    def _ceiling(self, seat: str) -> Ceiling | None:
        """An agent's `ceiling` is a `Budget` for one call, or a linear function from prompt tokens to one."""
        stated = getattr(self.plan.agents[seat], "ceiling", None)
        if isinstance(stated, Budget):
            return Ceiling(tokens=stated.tokens, dollars=stated.dollars)
        if not callable(stated):
            return None
        # No tokeniser makes more tokens than there are bytes.
        sent = json.dumps([self.question, self.private.get(seat), self.reader.reply_schema], ensure_ascii=False)
        size = len(sent.encode(errors="replace")) + self.plan.protocol.most_instruction_bytes(self.reader)
        base, more = stated(size + FRAMING_BYTES), stated(size + FRAMING_BYTES + 1)
        return Ceiling(
            tokens=base.tokens,
            dollars=base.dollars,
            tokens_per_byte=(more.tokens or 0) - (base.tokens or 0),
            dollars_per_byte=(more.dollars or 0) - (base.dollars or 0),
        )

    def machine(self, limits: Limits) -> Machine:
        settings = self.plan.settings
        return Machine(self.plan.protocol.script(settings, self.seed), limits, retries=settings.retries, seed=self.seed)

    def job(self, name: str) -> Callable[[Any], Any]:
        """What runs a `Job`. The rule's draw is there under every protocol."""
        protocol, given = self.plan.protocol, (self.plan.settings, self.seed, self.reader)
        return {**Protocol.jobs(protocol, *given), **protocol.jobs(*given)}[name]

    def setup(self) -> dict[str, Any]:
        """What the journal keeps of the case. All of it must match for a decision to be resumed."""
        plan, agree_on = self.plan, self.reader.agree_on
        settings = {field.name: getattr(plan.settings, field.name) for field in dataclasses.fields(plan.settings)}
        return {
            "question": self._recorded_question,
            "private": {seat: sha256(storable(text).encode()).hexdigest() for seat, text in self.private.items()},
            "answer": self.reader.describe(),
            "agree_on": "a function" if callable(agree_on) else agree_on,
            **settings,
            "rule": record(plan.settings.rule),
            "protocol": record(plan.protocol),
        }

    def request(self, ask: Ask, on_queue: Callable[[bool], None] = lambda queued: None) -> Request:
        call, protocol = ask.call, self.plan.protocol
        private = self.private.get(call.seat)
        return Request(
            id=self.id,
            question=self.question if isinstance(self.question, str) else checked_question(self.question),
            private=private,
            context=self.context,
            messages=compose(self.question, private, ask, protocol.instructions(ask, self.reader)),
            schema=protocol.reader(ask, self.reader).reply_schema,
            seat=call.seat,
            round=call.round,
            attempt=call.attempt,
            peers=ask.peers,
            seed=ask.seed,
            phase=call.phase,
            brief=ask.brief,
            sampling=ask.brief.get("sampling", {}),
            _on_queue=on_queue,
        )

    def hear(self, ask: Ask, reply: object) -> tuple[Voted | Failed, str | None]:
        """The event for whatever an agent returned, and its raw text if it was text. This never raises."""
        answer, reason, usage = reply, "", NO_USAGE
        if isinstance(reply, Reply):
            answer, usage = reply.answer, _usage_of(reply)
            reason = storable(reply.reason[:MAX_REASON_CHARS]) if isinstance(reply.reason, str) else ""
        raw = answer if type(answer) is str else None
        try:
            reading = self.plan.protocol.reader(ask, self.reader).read(answer)
        except Unreadable as error:
            return Failed(ask.call, "unreadable", redacted(str(error)), usage), raw
        except Exception as error:  # The app's validators and `agree_on` run on what a model wrote.
            return Failed(ask.call, "unreadable", redacted(f"{type(error).__name__}: {error}"), usage), raw
        return Voted(ask.call, reading.key, reading.value, reason or reading.reason, usage), raw

    def gold_key(self, gold: object) -> str:
        """A right answer may be a value of the answer type, or text such as a seat might reply."""
        with suppress(Unreadable):
            return storable(self.reader.key(self.reader.from_data(gold)))
        try:
            return self.reader.read(gold).key
        except Unreadable:
            label, wanted = printable(repr(gold), 80), printable(self.reader.wanted)
            raise ValueError(f"the label {label} is not {wanted}. Correct it.") from None

    def outcome(self, verdict: Verdict) -> Outcome[Any]:
        try:
            return outcome_of(self.id, verdict, self.plan.plugins, self.reader.load)
        except ValueError as error:
            raise JournalError(
                f"The stored answer of {self.id!r} no longer fits the answer type: {error}\n"
                "Use a new id, or read the old outcome with `consensus show`."
            ) from None


def failure(call: Call, error: BaseException) -> Failed:
    """The event for whatever an agent or a job raised."""
    if isinstance(error, AgentError):
        kind, detail = redacted(str(error.kind)), redacted(str(error.detail))
        return Failed(call, kind, detail, _usage_of(error.usage), bool(error.permanent), bool(error.billed))
    return Failed(call, "error", redacted(f"{type(error).__name__}: {error}".removesuffix(": ")))


def _usage_of(source: Reply | Usage) -> Usage:
    """A negative or absurd figure counts as not reported, so that a seat cannot refill the budget."""
    input_tokens, output_tokens, dollars = (
        amount if isinstance(amount, int | float) and 0 <= amount < 1e12 else 0
        for amount in (source.input_tokens, source.output_tokens, source.dollars)
    )
    return Usage(input_tokens=math.ceil(input_tokens), output_tokens=math.ceil(output_tokens), dollars=float(dollars))
