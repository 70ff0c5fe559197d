"""The guard's options, as `Chat` takes them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from consensus.agent import Agent
from consensus.driver.health import Health, SeatLog
from consensus.driver.plan import Plan
from consensus.machine.rules import Plurality, Quorum
from consensus.protocols.tool_calls.names import could_name_a_tool

MAX_POLICY_CHARS = 100_000

Names = Iterable[str] | str | None


@dataclass(frozen=True)
class Guard:
    """With a `lead`, every call is reviewed but those in `allow`. Without one, those in `review` are."""

    lead: str | None
    review: tuple[str, ...]
    allow: tuple[str, ...]
    blind: tuple[str, ...]
    policy: str


def guard_for(
    plan: Plan, *, lead: Agent | None, review: Names, allow: Names, blind: Names, policy: str | None
) -> Guard | None:
    """An option that would guard less than it seems to is refused."""
    review, allow, blind = _names("review", review), _names("allow", allow), _names("blind", blind)
    if odd := [name for name in review if not could_name_a_tool(name)]:
        raise ValueError(
            f"review names {odd[0]!r:.80}, which no tool can be called. "
            'Give a list of names, with the wildcards of the shell, such as ["sql", "shell_*"].'
        )
    if policy is not None and not (isinstance(policy, str) and len(policy) <= MAX_POLICY_CHARS):
        raise ValueError(f"policy is the app's rules, as text of at most {MAX_POLICY_CHARS:,} characters.")
    if lead is None and (allow or blind):
        raise ValueError(
            f"{'allow' if allow else 'blind'} needs a lead, which alone proposes. Give one, or leave it out."
        )
    if lead is None and not review:
        if policy:
            raise ValueError("No call is reviewed, so nobody would read the policy. Give a lead, or tools to review.")
        return None
    if lead is not None and not callable(lead):
        raise ValueError("lead is an agent, such as ModelAgent(...), and not the name of a seat: it has no vote.")
    if lead is not None and review:
        raise ValueError("With a lead, every call is reviewed. Leave out review, and list the safe tools in allow.")
    if unknown := [seat for seat in blind if seat not in plan.agents]:
        raise ValueError(f"blind names {unknown[0]!r}, which is no reviewer. Use some of {[*plan.agents][:20]}.")
    _check_council(plan)
    name = "lead"
    while name in plan.agents:
        name += "'"
    return Guard(None if lead is None else name, review, allow, blind, (policy or "").strip())


def _check_council(plan: Plan) -> None:
    settings = plan.settings
    if type(settings.rule) not in (Quorum, Plurality) or settings.stable > 1:
        raise ValueError("Calls are approved by a quorum in one round, so leave out the council's rule and stable.")
    if plan.veto is not None and plan.veto.on is not None:
        raise ValueError("Where calls are reviewed, the veto guards every reviewed call. Leave out its on.")
    if plan.temporal is not None:
        raise ValueError("Temporal's workers cannot review calls. Leave out temporal: a journal resumes a turn too.")


def _names(option: str, given: Names) -> tuple[str, ...]:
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
