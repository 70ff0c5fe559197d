"""Whether a budget in dollars can count what the seats spend."""

from collections.abc import Mapping

from consensus.agent import Agent
from consensus.machine.budget import Budget


def dollar_ceiling(agent: Agent) -> float | None:
    """What the agent states for a call with an empty prompt."""
    stated = getattr(agent, "ceiling", None)
    ceiling = stated(0) if callable(stated) else stated
    return ceiling.dollars if isinstance(ceiling, Budget) else None


def require_prices(agents: Mapping[str, Agent], budget: Budget | None) -> None:
    """The library's own seats have `how_to_price`: with no ceiling in dollars, they report none either.

    Any other agent may work out its own cost, and is charged what it reports.
    """
    if budget is None or budget.dollars is None:
        return
    for seat, agent in agents.items():
        cure = getattr(agent, "how_to_price", None)
        if isinstance(cure, str) and dollar_ceiling(agent) is None:
            name = getattr(agent, "name", None) or seat
            raise ValueError(f"A budget in dollars needs the prices of {name}. {cure}")
