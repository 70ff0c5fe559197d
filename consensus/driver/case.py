"""One question before a council: turns the machine's asks into requests, and replies into events.

Every driver shares this, so none of them builds a prompt or reads a reply.
"""

import dataclasses
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from consensus.agent import Question, Reply, Request
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.consent import may_refuse, words_of
from consensus.answers.kinds import Options, reader_for
from consensus.answers.quotations import in_reply_to
from consensus.answers.reader import MAX_REASON_CHARS, Reader, Reading, shortened
from consensus.answers.rotation import rotation
from consensus.driver.plan import STRETCH_FOR_FAILING, Plan, with_veto_keys
from consensus.driver.prompts import FRAMING_BYTES, compose
from consensus.driver.question import checked_question, for_the_record, own_copy
from consensus.driver.setup import setup_of
from consensus.errors import JournalError
from consensus.explain import printable
from consensus.journal.reuse import Reuse
from consensus.machine.budget import NO_USAGE, Budget, Ceiling, Limits
from consensus.machine.effects import Ask
from consensus.machine.events import Failed, Voted
from consensus.machine.machine import Machine
from consensus.machine.seeds import mix
from consensus.machine.support import Feature
from consensus.machine.verdict import REFUSAL, Verdict, Winner
from consensus.outcome import Outcome, outcome_of
from consensus.protocol import Protocol, script_of
from consensus.replies import described, redacted, usage_of

QUICK_CHARS = 5_000  # A quick reader takes milliseconds for the worst reply of this length.


class Case:
    def __init__(
        self,
        plan: Plan,
        question: Question,
        *,
        id: str | int | None = None,
        options: Options | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> None:
        self.plan = self.council_plan = plan  # The first may be changed to suit this question.
        self.context, self.retry_undecided = context, retry_undecided
        self.reuse = Reuse.IF_SAME_SETTINGS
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
        self._informed = informed = sorted(seat for seat, text in self.private.items() if text.strip())
        if informed:
            self.plan = dataclasses.replace(self.plan, protocol=self.plan.protocol.for_private(informed))
        self.options: list[str] | dict[str, str] | None = None
        self.reader = self._take_options(options)
        if plan.settings.veto and Feature.VETO_ON in plan.features:
            self.plan = with_veto_keys(self.plan, self.reader)
        self.budget: Budget | None = plan.budget
        self.failing: tuple[str, ...] = ()
        self.probed: tuple[str, ...] = ()
        self._loaded: dict[str, Any] = {}  # Typed values, so that the app's validators need not run after the deadline.
        self._recorded_question = for_the_record(self.question)
        # Without an id, the same question gives the same seeds, so that a script repeats.
        self.seed = mix(plan.settings.seed, self.id if self.named else "", self._recorded_question)

    def _take_options(self, options: Options | None) -> Reader[Any]:
        plan, reader = self.plan, self.plan.reader
        if options is not None:
            if reader is not None:
                raise ValueError(
                    "options= needs a council with answer=Choice() or Ranking(), which leaves its labels open."
                )
            answer = plan.answer.with_options(options)
            self.options = answer.options if isinstance(answer.options, dict) else list(answer.options)
            reader = reader_for(answer, plan.keywords["agree_on"])
            if protocol := answer.protocol():
                self.plan = dataclasses.replace(plan, protocol=protocol)
        if reader is None:
            kind = type(plan.answer).__name__
            raise ValueError(f"answer={kind}() leaves the labels open, so pass them: decide(question, options=[...]).")
        return reader

    def limits(self) -> Limits:
        plan, ceilings = self.plan, self._ceilings()
        prices = {seat: ceiling.dollars for seat, ceiling in ceilings.items() if ceiling.dollars is not None}
        is_stretched = bool(self.failing or self.probed) and plan.has_derived_deadline
        return Limits(
            timeout=plan.keywords["timeout"],
            deadline=plan.deadline * (STRETCH_FOR_FAILING if is_stretched else 1),
            budget=self.budget,
            ceilings=ceilings,
            patience=plan.keywords["patience"],
            failing=self.failing,
            probed=self.probed,
            private=() if plan.protocol._pools_private else tuple(self._informed),  # noqa: SLF001
            order=plan.settings.priced_order(prices),
            models=plan.settings.models,
        )

    def _ceilings(self) -> dict[str, Ceiling]:
        """An agent's `ceiling` is a `Budget` for one call, or a linear function from prompt tokens to one."""
        ceilings, shared_bytes = {}, 0
        for seat, agent in self.plan.agents.items():
            stated = getattr(agent, "ceiling", None)
            if isinstance(stated, Budget):
                ceilings[seat] = Ceiling(tokens=stated.tokens, dollars=stated.dollars)
            elif callable(stated):
                # No tokeniser makes more tokens than there are bytes.
                shared_bytes = shared_bytes or self._shared_bytes()
                try:
                    ceilings[seat] = _linear(stated, shared_bytes + _bytes(self.private.get(seat)))
                except Exception:
                    if self.budget is not None and self.budget.is_priced:  # Otherwise it only informs.
                        raise
        return ceilings

    def _shared_bytes(self) -> int:
        instructions = self.plan.protocol.most_instruction_bytes(self.reader)
        return _bytes([self.question, self.reader.reply_schema]) + len(", ") + instructions + FRAMING_BYTES

    def machine(self, limits: Limits) -> Machine:
        settings = self.plan.settings.under(limits)
        script = script_of(self.plan.protocol, settings, self.seed)
        return Machine(script, limits, retries=settings.retries, seed=self.seed)

    def job(self, name: str) -> Callable[[Any], Any]:
        """What runs a `Job`. The rule's draw is there under every protocol."""
        protocol, given = self.plan.protocol, (self.plan.settings, self.seed, self.reader)
        return {**Protocol.jobs(protocol, *given), **protocol.jobs(*given)}[name]

    def setup(self) -> dict[str, Any]:
        return dict(setup_of(self.plan, self.reader, self._recorded_question, self.private))

    def request(self, ask: Ask, on_queue: Callable[[bool], None] = lambda queued: None) -> Request:
        """A seat gets its own copy of all that it could change (S8)."""
        call, protocol, brief = ask.call, self.plan.protocol, own_copy(ask.brief)
        private, question = self.private.get(call.seat), self.question_for(call.seat)
        instructions, schema = protocol.instructions(ask, self.reader), protocol.reader(ask, self.reader).reply_schema
        if not protocol._orders_options:  # noqa: SLF001
            shown = rotation(self.reader, self.council_plan.places[call.seat])
            instructions, schema = shown.of_instructions(instructions), shown.of_schema(schema)
        return Request(
            id=self.id,
            question=question if isinstance(question, str) else checked_question(question),
            private=private,
            context=self.context,
            messages=compose(question, private, ask, instructions),
            schema=own_copy(schema),
            seat=call.seat,
            round=call.round,
            attempt=call.attempt,
            peers=ask.peers,
            seed=ask.seed,
            phase=call.phase,
            brief=brief,
            is_budgeted=self.budget is not None and self.budget.is_priced,
            _on_queue=on_queue,
            **self.for_model(call.phase, brief.get("sampling", {})),
        )

    def question_for(self, seat: str) -> Question:
        return self.question

    def for_model(self, phase: str, sampling: Mapping[str, float]) -> dict[str, Any]:
        """The fields of a request that a seat passes on to its model."""
        return {"sampling": sampling}

    def is_quick(self, ask: Ask, reply: object) -> bool:
        """Whether `hear` is sure to be brief, and so may run on the event loop."""
        answer = reply.answer if type(reply) is Reply else reply
        if type(answer) is list and len(answer) <= 100:
            is_small = all(type(item) is bool or (type(item) is str and len(item) <= 200) for item in answer)
        else:
            is_small = type(answer) in (bool, int, float) or (type(answer) is str and len(answer) <= QUICK_CHARS)
        return is_small and self.plan.protocol.reader(ask, self.reader).is_quick

    def hear(self, ask: Ask, reply: object) -> tuple[Voted | Failed, str | None]:
        """The event for whatever an agent returned, and its raw text if it was text."""
        answer, reason, usage = reply, "", NO_USAGE
        if isinstance(reply, Reply):
            answer, usage = reply.answer, usage_of(reply)
            reason = storable(reply.reason[:MAX_REASON_CHARS]) if isinstance(reply.reason, str) else ""
        raw = answer if type(answer) is str else None
        reader = self.plan.protocol.reader(ask, self.reader)
        reading = None
        try:
            with in_reply_to(lambda: self.request(ask).prompt):
                reading = reader.read(answer)
            self.plan.protocol.check_reading(ask, reading)
            if self.is_consent(ask, reading):
                reader.check_consent(answer, reading)
            if reader is self.reader and not reader.is_quick and ask.call.phase == "vote":
                with suppress(Exception):  # `outcome` then meets it, and explains it.
                    self._loaded[reading.value] = reader.load(reading.value)
        except Exception as error:  # The app's validators and `agree_on` run on what a model wrote.
            if ask.has_veto and may_refuse(answer, self._words_of_consent(reader, reading)):
                return Failed(ask.call, REFUSAL, redacted(reason or words_of(answer)), usage), raw
            cause = redacted(error) if isinstance(error, Unreadable) else described(error)
            return Failed(ask.call, "unreadable", cause, usage), raw
        return Voted(
            ask.call, shortened(reading.key), reading.value, reason or reading.reason, usage, reading.unit
        ), raw

    def is_consent(self, ask: Ask, reading: Reading) -> bool:
        """Whether the ballot would let something through, and so must be read strictly."""
        veto = self.plan.settings.veto
        return ask.has_veto and veto is not None and veto.covers(shortened(reading.key))

    def _words_of_consent(self, reader: Reader[Any], reading: Reading | None) -> Sequence[str]:
        if reading is not None:
            return [reading.value, reading.unit]
        veto = self.plan.settings.veto
        return reader.words_of_consent or (veto and veto.keys) or ()

    def gold_key(self, gold: object) -> str:
        if getattr(self.plan.answer, "is_decided_in_parts", False):
            kind = type(self.plan.answer).__name__
            raise ValueError(
                f"{kind} is decided in parts, so one label cannot say if it is right. Leave out the labels."
            )
        try:
            return self.reader.key_of_given(gold)
        except Unreadable:
            label, wanted = printable(repr(gold), 80), printable(self.reader.wanted)
            raise ValueError(f"the label {label} is not {wanted}. Correct it.") from None

    def is_quick_to_conclude(self, verdict: Verdict) -> bool:
        """Whether `outcome` is sure to be brief."""
        unread = [ballot for ballot in verdict.ballots if ballot.value not in self._loaded]
        typed = [ballot.value for ballot in unread if ballot.call.phase == "vote"]
        if isinstance(verdict.result, Winner) and verdict.result.value not in self._loaded:
            typed.append(verdict.result.value)
        if typed and not self.reader.is_quick:
            return False
        return all(len(ballot.value) <= QUICK_CHARS for ballot in unread)

    def outcome(self, verdict: Verdict) -> Outcome[Any]:
        def load(stored: str) -> Any:
            return self._loaded[stored] if stored in self._loaded else self.reader.load(stored)

        try:
            return outcome_of(self.id, verdict, self.plan.plugins, load)
        except ValueError as error:
            raise JournalError(
                f"The stored answer of {self.id!r} no longer fits the answer type: {error}\n"
                "Use a new id, or read the old outcome with `consensus show`."
            ) from None


def _bytes(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False).encode(errors="replace"))


def _linear(ceiling: Callable[[int], Budget], prompt_bytes: int) -> Ceiling:
    base, more = ceiling(prompt_bytes), ceiling(prompt_bytes + 1)
    return Ceiling(
        tokens=base.tokens,
        dollars=base.dollars,
        tokens_per_byte=(more.tokens or 0) - (base.tokens or 0),
        dollars_per_byte=(more.dollars or 0) - (base.dollars or 0),
    )
