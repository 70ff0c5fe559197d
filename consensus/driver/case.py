"""One question before a council: its limits, its machine, the request for each ask, and its outcome.

Every driver shares this, so none of them builds a prompt.
"""

import dataclasses
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from consensus.agent import Question, Request
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.kinds import Options, reader_for
from consensus.answers.reader import Reader, Reading, shortened
from consensus.driver.ceilings import json_bytes, linear_ceiling, pays_for
from consensus.driver.plan import Plan, with_veto_keys
from consensus.driver.prompts import FRAMING_BYTES, compose
from consensus.driver.question import checked_question, for_the_record, own_copy
from consensus.driver.setup import setup_of
from consensus.driver.showing import Showing
from consensus.driver.typed_values import TypedValues
from consensus.errors import JournalError
from consensus.explain import printable
from consensus.journal.reuse import Reuse
from consensus.machine.budget import Budget, Ceiling, Limits
from consensus.machine.effects import Ask
from consensus.machine.machine import Machine
from consensus.machine.seeds import mix
from consensus.machine.support import Feature
from consensus.machine.verdict import Verdict
from consensus.outcome import Outcome, outcome_of
from consensus.protocol import Protocol, script_of
from consensus.sources.source import Source
from consensus.stored_setup import StoredSetup

# What a request has its seat pass on to the model: its `sampling`, `tools` and `parameters`.
ForModel = tuple[Mapping[str, float], Sequence[Mapping[str, Any]], Mapping[str, Any]]


class Case:
    """The journal may change its `seed`, a batch its `budget`, and the seats' health its `failing` and `probed`."""

    shared_start: str | None = None  # In a batch: how the other questions begin too.

    def __init__(
        self,
        plan: Plan,
        question: Question,
        *,
        source: Source | None = None,
        id: str | int | None = None,
        options: Options | None = None,
        private: Mapping[str, str] | None = None,
        context: Any = None,
        retry_undecided: bool = False,
    ) -> None:
        self.council_plan = plan
        self.plan = plan  # It may be changed to suit this question.
        self.context = context
        self.retry_undecided = retry_undecided
        self.reuse = Reuse.IF_SAME_SETTINGS
        self.source = source
        self.bare_question = checked_question(question)
        self.question = self.bare_question  # With the source, as any seat can be sent it.
        self.showing: Showing | None = None
        if source is not None:
            self.showing = Showing(self.bare_question, source, plan.agents, plan.views)
            self.question = self.showing.plain
        self._use_protocol(plan.protocol.for_question(self.question))
        self.named = id is not None
        self.id = secrets.token_hex(8) if id is None else _checked_id(id)
        self.private: dict[str, str] = {}
        self._informed: list[str] = []  # The seats whose private text is not blank.
        if private:
            self._take_private(private)
        self.options: list[str] | dict[str, str] | None = None
        self.reader = self._take_options(options)
        if source is not None:
            self.reader = self.plan.protocol.reader_checking(source, self.reader)
        if plan.settings.veto and Feature.VETO_ON in plan.features:
            self.plan = with_veto_keys(self.plan, self.reader)
        self.budget: Budget | None = plan.budget
        self.failing: tuple[str, ...] = ()
        self.probed: tuple[str, ...] = ()
        self.values = TypedValues(self.reader)
        self._recorded_question = for_the_record(self.bare_question)
        # Without an id, the same question gives the same seeds, so that a script repeats.
        self.seed = mix(plan.settings.seed, self.id if self.named else "", self._recorded_question)
        if source is not None:
            self.seed = mix(self.seed, source.hashes)

    def _use_protocol(self, protocol: Protocol) -> None:
        if protocol is not self.plan.protocol:
            self.plan = dataclasses.replace(self.plan, protocol=protocol)

    def _take_private(self, private: Mapping[str, str]) -> None:
        self.private = dict(private)
        for seat, text in self.private.items():
            if seat not in self.plan.agents:
                seats = list(self.plan.agents)[:20]
                raise ValueError(f"private names {seat!r}, which is no seat. The seats are {seats}.")
            if not isinstance(text, str):
                raise ValueError(f"private[{seat!r}] must be text. Pass other objects as context.")
        self._informed = sorted(seat for seat, text in self.private.items() if text.strip())
        if self._informed:
            self._use_protocol(self.plan.protocol.for_private({seat: self.private[seat] for seat in self._informed}))

    def _take_options(self, options: Options | None) -> Reader[Any]:
        """Returns the reader of this question's answer."""
        plan = self.plan
        reader = plan.reader
        if options is not None:
            if reader is not None:
                raise ValueError(
                    "options= needs a council with answer=Choice() or Ranking(), which leaves its labels open."
                )
            answer = plan.answer.with_options(options)
            self.options = answer.options if isinstance(answer.options, dict) else list(answer.options)
            reader = reader_for(answer, plan.keywords["agree_on"])
            self._use_protocol(answer.protocol() or plan.protocol)
        if reader is None:
            kind = type(plan.answer).__name__
            raise ValueError(f"answer={kind}() leaves the labels open, so pass them: decide(question, options=[...]).")
        return reader

    def limits(self) -> Limits:
        plan = self.plan
        ceilings = self._ceilings()
        if self.showing is not None and not pays_for(self.budget, ceilings.values()):
            self.showing.offer_only_text()
            ceilings = self._ceilings()
        prices = {seat: ceiling.dollars for seat, ceiling in ceilings.items() if ceiling.dollars is not None}
        return Limits(
            timeout=plan.keywords["timeout"],
            deadline=plan.longest_deadline if self.failing or self.probed else plan.deadline,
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
        ceilings = {}
        shared_bytes = None
        for seat, agent in self.plan.agents.items():
            stated = getattr(agent, "ceiling", None)
            if stated is None:
                continue
            if isinstance(stated, Budget):
                ceilings[seat] = Ceiling(tokens=stated.tokens, dollars=stated.dollars)
            elif callable(stated):
                if shared_bytes is None:
                    shared_bytes = self._shared_bytes()
                own_bytes = max(map(json_bytes, [self.private.get(seat), *self._private_by_phase(seat).values()]))
                if self.showing is not None:
                    own_bytes += self.showing.most_added_bytes(seat)
                try:
                    ceilings[seat] = linear_ceiling(stated, shared_bytes + own_bytes)
                except Exception:
                    if self._is_budgeted():  # Otherwise the ceiling only informs.
                        raise
        return ceilings

    def _private_by_phase(self, seat: str) -> Mapping[str, str]:
        return self.plan.protocol._private_as_shown(seat)  # noqa: SLF001

    def _is_budgeted(self) -> bool:
        return self.budget is not None and self.budget.is_priced

    def _shared_bytes(self) -> int:
        """A bound on the part of a prompt that every seat is sent."""
        instructions = self.plan.protocol.most_instruction_bytes(self.reader)
        return json_bytes([self.question, self.reader.reply_schema]) + len(", ") + instructions + FRAMING_BYTES

    def machine(self, limits: Limits) -> Machine:
        settings = self.plan.settings.under(limits)
        script = script_of(self.plan.protocol, settings, self.seed)
        return Machine(script, limits, retries=settings.retries, seed=self.seed)

    def job(self, name: str) -> Callable[[Any], Any]:
        """What runs a `Job`. The rule's draw is there under every protocol."""
        protocol = self.plan.protocol
        arguments = (self.plan.settings, self.seed, self.reader)
        jobs = {**Protocol.jobs(protocol, *arguments), **protocol.jobs(*arguments)}
        return jobs[name]

    def setup(self) -> StoredSetup:
        setup = setup_of(self.plan, self.reader, self._recorded_question, self.private)
        if self.source is not None:
            setup["source"] = self.source.for_the_record()
        return setup

    def request(self, ask: Ask, on_queue: Callable[[bool], None] = lambda queued: None) -> Request:
        """A seat gets its own copy of all that it could change (S8)."""
        seat, round, attempt, phase = ask.call
        protocol = self.plan.protocol
        question = self.question_for(seat)
        private = self.private.get(seat)
        brief = own_copy(ask.brief) if ask.brief else {}
        instructions, schema = self.council_plan.formats[seat].show(
            protocol.instructions(ask, self.reader),
            protocol.reader(ask, self.reader),
            None if protocol._orders_options else self.reader,  # noqa: SLF001
        )
        sampling, tools, parameters = self.for_model(phase, brief.get("sampling", {}))
        told = private and self._private_by_phase(seat).get(phase, private)
        messages = compose(question, told, ask, instructions)
        shared_start = self.shared_start
        if shared_start is None and len(messages) == 1:  # Only the seat's own system prompt can come before it.
            shared_start = ""
        return Request(
            id=self.id,
            question=question if isinstance(question, str) else checked_question(question),
            private=private,
            context=self.context,
            messages=messages,
            schema=schema,
            seat=seat,
            round=round,
            attempt=attempt,
            peers=ask.peers,
            seed=ask.seed,
            phase=phase,
            brief=brief,
            sampling=sampling,
            tools=tools,
            parameters=parameters,
            is_budgeted=self._is_budgeted(),
            _shared_start=shared_start,
            _pictures=self.showing.pictures_for(seat) if self.showing else None,
            _on_queue=on_queue,
        )

    # A chat's turn overrides the next three.

    def question_for(self, seat: str) -> Question:
        return self.showing.question_for(seat) if self.showing else self.question

    def for_model(self, phase: str, sampling: Mapping[str, float]) -> ForModel:
        return sampling, (), {}

    def is_consent(self, ask: Ask, reading: Reading) -> bool:
        """Whether the ballot would let something through, and so must be read strictly."""
        if reading.key in self.plan.protocol._refusing_keys:  # noqa: SLF001
            return False
        veto = self.plan.settings.veto
        return ask.has_veto and veto is not None and veto.covers(shortened(reading.key))

    def gold_key(self, gold: object) -> str:
        if getattr(self.plan.answer, "is_decided_in_parts", False):
            kind = type(self.plan.answer).__name__
            raise ValueError(
                f"{kind} is decided in parts, so one label cannot say if it is right. Leave out the labels."
            )
        try:
            return self.reader.key_of_given(gold)
        except Unreadable:
            label = printable(repr(gold), 80)
            wanted = printable(self.reader.wanted)
            raise ValueError(f"the label {label} is not {wanted}. Correct it.") from None

    def outcome(self, verdict: Verdict) -> Outcome[Any]:
        try:
            return outcome_of(self.id, verdict, self.plan.plugins, self.values.load)
        except ValueError as error:
            raise JournalError(
                f"The stored answer of {self.id!r} no longer fits the answer type: {error}\n"
                "Use a new id, or read the old outcome with `consensus show`."
            ) from None


def _checked_id(id: str | int) -> str:
    text = str(id)
    if not text.strip() or storable(text) != text:
        raise ValueError(f"id={id!r} cannot name a decision. Give some text, or leave it out.")
    return text
