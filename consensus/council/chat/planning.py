"""The reader and the protocol that one chat turn needs, in place of its council's own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from consensus.answers.reader import Reader
from consensus.answers.scan import MAX_REPLY_CHARS
from consensus.council.chat.parameters import ParameterError, Parameters
from consensus.council.guard.options import ChatGuard, features_in_chat
from consensus.driver.plan import Plan, derived_deadline
from consensus.machine.plugin import support_of
from consensus.protocol import Protocol, check_settings
from consensus.protocols.fields.protocol import FieldsProtocol
from consensus.protocols.fields.readers import FieldsReader
from consensus.protocols.text.protocol import Text, TextProtocol
from consensus.protocols.tool_calls.declared import allowed, reviewed
from consensus.protocols.tool_calls.guard.protocol import Briefing, LeadProtocol, ReviewProtocol
from consensus.protocols.tool_calls.protocol import NO_TOOLS, ToolsProtocol

_LONG_PROSE = Text(max_chars=MAX_REPLY_CHARS).reader()  # For text that no seat has to read beside other drafts.


def plan_for(plan: Plan, parameters: Parameters, guard: ChatGuard | None, *, any_order: bool) -> Plan:
    if plan.keywords["temporal"] is not None:
        _check_for_workers(parameters)
    if guard and guard.lead:
        allow = allowed(guard.allow, parameters.tool_names, parameters.declared)
        lead = LeadProtocol(guard.lead, allow, _briefing(plan, parameters, guard))
        return _with(plan, parameters.reader or _LONG_PROSE, lead, _rounds(plan, TextProtocol()))
    has_tools = parameters.toolbox is not None
    if guard and not has_tools:  # Only reviewed calls need consent.
        plan = replace(plan, settings=replace(plan.settings, veto=None))
    if not has_tools and parameters.reader is None:
        return plan
    with _blaming("tools" if has_tools else "response_format"):
        support_of(ToolsProtocol).require(features_in_chat(plan), len(plan.settings.seats))
    return _plan_for_votes(plan, parameters, guard, any_order=any_order)


def plan_for_summary(plan: Plan, guard: ChatGuard | None) -> Plan:
    """Reviewers will believe it in place of the conversation, so they write and approve it, even if there is a lead."""
    settings = plan.settings
    if guard:
        writers = tuple(seat for seat in settings.seats if seat not in guard.blind)
        if guard.lead and len(writers) < settings.quorum:
            writers = (guard.lead, *writers)
        quorum = min(settings.quorum, len(writers))
        tolerate = min(settings.tolerate, len(writers) - quorum)
        settings = replace(settings, seats=writers, quorum=quorum, tolerate=tolerate, veto=None)
        agents = {seat: plan.agents[seat] for seat in writers}
        plan = replace(plan, agents=agents, settings=settings, lead=None)
    return _with(plan, _LONG_PROSE, TextProtocol(singly=True), len(settings.seats))


def _plan_for_votes(plan: Plan, parameters: Parameters, guard: ChatGuard | None, *, any_order: bool) -> Plan:
    """For a turn with tools or a format, in which every seat proposes."""
    toolbox = parameters.toolbox
    reader = parameters.fields_reader or parameters.reader or plan.reader
    by_field = isinstance(reader, FieldsReader)
    vote = FieldsProtocol() if by_field else Protocol()
    with _blaming("response_format"):
        check_settings(vote, plan.settings)
    vote_rounds = _rounds(plan, vote)
    if toolbox is None:
        return _with(plan, reader, vote, vote_rounds)

    prose = parameters.reader is None and isinstance(plan.protocol, TextProtocol)
    rounds = _rounds(plan, TextProtocol()) if prose or guard else vote_rounds
    voting: dict[str, Any] = {"ordered": not any_order}
    if vote_rounds < rounds:
        voting["vote_rounds"] = vote_rounds
    if guard is None:
        tool_bytes = len(json.dumps(parameters.tools))
        return _with(plan, reader, ToolsProtocol(prose, toolbox, tool_bytes, by_field, **voting), rounds)
    names, near = reviewed(guard.review, parameters.tool_names, parameters.declared)
    briefing = _briefing(plan, parameters, guard)
    review = ReviewProtocol(names, prose, by_field, briefing, near_misses=near, **voting)
    return _with(plan, reader, review, rounds)


@contextmanager
def _blaming(parameter: str) -> Iterator[None]:
    """A client can change its request, but not the council."""
    try:
        yield
    except ValueError as error:
        raise ParameterError(parameter, str(error)) from None


def _briefing(plan: Plan, parameters: Parameters, guard: ChatGuard) -> Briefing:
    text = plan.answer if isinstance(plan.answer, Text) else Text()
    return Briefing(parameters.toolbox or NO_TOOLS, parameters.tools, guard.policy, text.max_chars)


def _rounds(plan: Plan, step: Protocol) -> int:
    """Unless the app has stated them, a step has the rounds of its kind, whatever the council's answer type."""
    settings = plan.settings
    if "rounds" in plan.stated:
        return settings.rounds
    return step.rounds_under(settings.rule, settings.stable)


def _check_for_workers(parameters: Parameters) -> None:
    """A worker is sent the messages and the seed, and nothing else of a turn."""
    passed = {*parameters.sampling, *parameters.for_saying}
    if "max_tokens" in passed:
        passed.add("max_completion_tokens")
    refused = ["tools"] if parameters.toolbox else []
    refused += [name for name, value in parameters.given.items() if name in passed and value != []]
    if refused:
        others = f" The same goes for {', '.join(refused[1:])}." if refused[1:] else ""
        cure = "Leave it out, or leave out the council's temporal: a journal resumes a turn too."
        raise ParameterError(refused[0], f"Temporal's workers cannot honour this parameter. {cure}{others}")


def _with(plan: Plan, reader: Reader[Any] | None, protocol: Protocol, rounds: int) -> Plan:
    settings = replace(plan.settings, rounds=rounds, estimate=False)
    deadline = plan.deadline
    if plan.has_derived_deadline:
        deadline = derived_deadline(settings, protocol, plan.keywords["timeout"])
    return replace(plan, reader=reader, protocol=protocol, settings=settings, deadline=deadline)
