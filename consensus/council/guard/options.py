"""The options with which a `Chat` reviews calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from consensus.agent import Agent
from consensus.driver.health import Health, SeatLog
from consensus.driver.plan import Plan
from consensus.machine.plugin import support_of
from consensus.machine.support import Feature
from consensus.protocol import Protocol
from consensus.protocols.fields.protocol import FieldsProtocol
from consensus.protocols.text.protocol import TextProtocol
from consensus.protocols.tool_calls.guard.protocol import LeadProtocol
from consensus.protocols.tool_calls.names import could_name_a_tool

MAX_POLICY_CHARS = 100_000

Names = Iterable[str] | str | None


@dataclass(frozen=True)
class ChatGuard:
    """With a `lead`, every call is reviewed but those in `allow`. Without one, those in `review` are."""

    lead: str | None
    review: tuple[str, ...]
    allow: tuple[str, ...]
    blind: tuple[str, ...]
    policy: str


def guard_for(
    plan: Plan, *, lead: Agent | None, review: Names, allow: Names, blind: Names, policy: str | None
) -> ChatGuard | None:
    """An option that would guard less than it seems to is refused."""
    review = checked_names("review", review)
    allow = checked_names("allow", allow)
    blind = checked_names("blind", blind)
    policy = checked_policy(policy)
    _check_each(lead, review)
    if lead is None:
        _check_without_lead(review, allow, blind, policy)
        if not review:
            return None
    elif review:
        raise ValueError("With a lead, every call is reviewed. Leave out review, and list the safe tools in allow.")
    for seat in blind:
        if seat not in plan.agents:
            raise ValueError(f"blind names {seat!r}, which is no reviewer. Use some of {[*plan.agents][:20]}.")
    support_of(LeadProtocol).require(features_in_chat(plan), len(plan.settings.seats))
    lead_name = None if lead is None else _free_name(plan)
    return ChatGuard(lead_name, review, allow, blind, policy)


def checked_policy(policy: str | None) -> str:
    if policy is not None and not (isinstance(policy, str) and len(policy) <= MAX_POLICY_CHARS):
        raise ValueError(f"policy is the app's rules, as text of at most {MAX_POLICY_CHARS:,} characters.")
    return (policy or "").strip()


def _check_each(lead: Agent | None, review: Sequence[str]) -> None:
    for name in review:
        if not could_name_a_tool(name):
            raise ValueError(
                f"review names {name!r:.80}, which no tool can be called. "
                'Give a list of names, with the wildcards of the shell, such as ["sql", "shell_*"].'
            )
    if lead is not None and not callable(lead):
        raise ValueError("lead is an agent, such as ModelAgent(...), and not the name of a seat: it has no vote.")


def _check_without_lead(review: Sequence[str], allow: Sequence[str], blind: Sequence[str], policy: str | None) -> None:
    if allow or blind:
        option = "allow" if allow else "blind"
        raise ValueError(f"{option} needs a lead, which alone proposes. Give one, or leave it out.")
    if policy and not review:
        raise ValueError("No call is reviewed, so nobody would read the policy. Give a lead, or tools to review.")


def _free_name(plan: Plan) -> str:
    name = "lead"
    while name in plan.agents:
        name += "'"
    return name


def features_in_chat(plan: Plan) -> Feature:
    """A chat knows how to run these three protocols as steps of its own. Any other is one more thing to support."""
    if type(plan.protocol) in (Protocol, TextProtocol, FieldsProtocol):
        return plan.features
    return plan.features | Feature.PROTOCOL


def checked_names(option: str, given: Names) -> tuple[str, ...]:
    if not given and not isinstance(given, str):
        return ()
    names = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError(f'{option} is a list of names, such as ["sql"]; got {given!r:.80}.')
    return tuple(sorted({str(name) for name in names}))


def with_lead(plan: Plan, name: str, lead: Agent, log: SeatLog) -> Plan:
    """The lead is seated without a vote. The reviewers' health is still shared with their council."""
    health = Health()
    health.logs = {name: log, **plan.health.logs}
    return replace(plan, agents={name: lead, **plan.agents}, lead=name, health=health)
