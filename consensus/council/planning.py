"""From the arguments of `Council` to its checked plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, cast

from consensus.agent import Agent
from consensus.answers.kinds import Answer, Estimate, reader_for
from consensus.answers.reader import Reader
from consensus.answers.scalars import NumberReader
from consensus.council.roster import seat_agents, shared_models
from consensus.driver.drift import DriftWatch
from consensus.driver.health import Health
from consensus.driver.plan import Plan, derived_deadline, with_veto_keys
from consensus.journal.store import Journal
from consensus.keywords import Keywords, checked
from consensus.machine.rules import Median, Quorum
from consensus.machine.settings import Settings
from consensus.protocol import Protocol
from consensus.veto import consent_for

Agents = Mapping[str, Agent] | Iterable[Agent]

_FIELDS = {field.name for field in fields(Settings)}


def plan_of(agents: Agents, answer: object, given: Keywords) -> Plan:
    keywords = checked(given)
    seats = seat_agents(agents)
    reader = reader_for(answer, keywords["agree_on"])
    protocol = _protocol_for(answer, keywords["protocol"])
    settings = _settings(protocol.voters(list(seats)), answer, reader, protocol, keywords)
    settings = replace(settings, models=shared_models(seats))
    plan = Plan(
        agents=seats,
        answer=answer,
        reader=reader,
        settings=settings,
        protocol=protocol,
        keywords=keywords,
        stated=frozenset(name for name, value in given.items() if value is not None),
        deadline=keywords["deadline"] or derived_deadline(settings, protocol, keywords["timeout"]),
        budget=keywords["budget"],
        journal=None,
        health=Health(seats),
        drift=DriftWatch(settings.seats),
    )
    plan.check()
    if reader is not None:
        plan = with_veto_keys(plan, reader)
    if keywords["journal"] is not None:  # Last, so that a council which is refused leaves no file.
        plan = replace(plan, journal=Journal(keywords["journal"]))
    return plan


def _protocol_for(answer: object, given: Protocol | None) -> Protocol:
    if not isinstance(answer, Answer):
        return given or Protocol()
    if given is not None and answer.is_decided_in_parts:
        raise ValueError(f"{type(answer).__name__} brings its own protocol, so leave out protocol=.")
    return given or answer.protocol() or Protocol()


def _settings(
    voters: Sequence[str], answer: object, reader: Reader[Any] | None, protocol: Protocol, keywords: Keywords
) -> Settings:
    """Each keyword that `Settings` has a field for goes there. Those whose default depends on others are worked out."""
    is_estimate = isinstance(answer, Estimate)
    rule = keywords["rule"] or (Median() if is_estimate else Quorum())
    is_median_of_numbers = isinstance(rule, Median) and isinstance(reader, NumberReader)
    arguments = {name: value for name, value in keywords.items() if name in _FIELDS}
    arguments["rule"] = rule
    arguments["rounds"] = keywords["rounds"] or protocol.rounds_under(rule, keywords["stable"])
    if keywords["veto"] is not None:
        arguments["veto"] = consent_for(keywords["veto"], voters)
    return Settings.of(voters, estimate=is_estimate or is_median_of_numbers, **cast(Any, arguments))
