"""The reader and the protocol that one chat turn needs, in place of its council's own."""

import json
from dataclasses import replace
from typing import Any

from consensus.answers.reader import Reader
from consensus.answers.scan import MAX_REPLY_CHARS
from consensus.council.chat.parameters import ParameterError, Parameters
from consensus.council.guard.options import Guard
from consensus.driver.plan import Plan, derived_deadline
from consensus.machine.rules import Plurality, Quorum
from consensus.protocol import Protocol
from consensus.protocols.fields.protocol import FieldsProtocol
from consensus.protocols.fields.readers import FieldsReader
from consensus.protocols.text.protocol import Text, TextProtocol
from consensus.protocols.tool_calls.guard.protocol import Briefing, LeadProtocol, ReviewProtocol
from consensus.protocols.tool_calls.names import near_misses
from consensus.protocols.tool_calls.protocol import NO_TOOLS, ToolsProtocol

VOTING = (Protocol, TextProtocol, FieldsProtocol)
_LEADS_PROSE = Text(max_chars=MAX_REPLY_CHARS).reader()  # No seat has to read it, so it may be long.


def plan_for(plan: Plan, parameters: Parameters, guard: Guard | None, *, any_order: bool) -> Plan:
    if plan.temporal is not None:
        _check_for_workers(parameters)
    toolbox = parameters.toolbox
    max_chars = (plan.answer if isinstance(plan.answer, Text) else Text).max_chars
    briefing = Briefing(toolbox or NO_TOOLS, parameters.tools, guard.policy if guard else "", max_chars)
    if guard and guard.lead:
        lead = LeadProtocol(guard.lead, guard.allow, briefing)
        return _with(plan, parameters.reader or _LEADS_PROSE, lead, _rounds(plan, TextProtocol()))
    if guard and toolbox is None:  # Only reviewed calls need consent.
        plan = replace(plan, settings=replace(plan.settings, veto=None))
    if toolbox is None and parameters.reader is None:
        return plan
    if type(plan.settings.rule) not in (Quorum, Plurality) or type(plan.protocol) not in VOTING:
        raise ParameterError(
            "tools" if toolbox else "response_format",
            "this needs a council that decides by votes. Give it the quorum or plurality rule, and no other protocol.",
        )
    reader = parameters.fields_reader or parameters.reader or plan.reader
    by_field = isinstance(reader, FieldsReader)
    protocol = FieldsProtocol() if by_field else Protocol()
    try:
        protocol.check(plan.settings)
    except ValueError as error:
        raise ParameterError("response_format", str(error)) from None
    prose = parameters.reader is None and isinstance(plan.protocol, TextProtocol)
    is_approved = prose or bool(toolbox and guard)
    rounds, vote_rounds = _rounds(plan, TextProtocol() if is_approved else protocol), _rounds(plan, protocol)
    voting: dict[str, Any] = {"ordered": not any_order, "vote_rounds": vote_rounds if vote_rounds < rounds else None}
    if toolbox and guard:
        near = near_misses(guard.review, [tool["function"]["name"] for tool in parameters.tools])
        protocol = ReviewProtocol(guard.review, prose, by_field, briefing, near_misses=near, **voting)
    elif toolbox:
        protocol = ToolsProtocol(prose, toolbox, len(json.dumps(parameters.tools)), by_field, **voting)
    return _with(plan, reader, protocol, rounds)


def _rounds(plan: Plan, step: Protocol) -> int:
    """Unless the app has stated them, a step has the rounds of its kind, whatever the council's answer type."""
    settings = plan.settings
    return settings.rounds if "rounds" in plan.stated else step.rounds_under(settings.rule, settings.stable)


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
    return replace(
        plan,
        reader=reader,
        protocol=protocol,
        settings=settings,
        deadline=derived_deadline(settings, protocol, plan.timeout) if plan.has_derived_deadline else plan.deadline,
    )
