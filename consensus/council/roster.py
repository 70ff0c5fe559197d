"""Naming a council's seats."""

from collections import Counter
from collections.abc import Iterable, Mapping

from consensus.agent import Agent
from consensus.answers.canonical import storable

MAX_SEATS = 10_000


def seat_agents(agents: Mapping[str, Agent] | Iterable[Agent]) -> dict[str, Agent]:
    """Name the seats. A list's are named after their agents, and numbered where names repeat."""
    if callable(agents) or isinstance(agents, str | set | frozenset):
        raise ValueError("agents must be a list of callables, or a mapping from seat names to callables.")
    if isinstance(agents, Mapping):
        seats = dict(agents)
    else:
        listed = list(agents)
        seats = dict(zip(numbered([_name_of(agent) for agent in listed]), listed, strict=True))
    if len(seats) > MAX_SEATS:
        raise ValueError(f"A council has at most {MAX_SEATS:,} seats; got {len(seats):,}.")
    for name, agent in seats.items():
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise ValueError(f"A seat's name must be one line of text, with no invisible characters; got {name!r}.")
        if not callable(agent):
            raise ValueError(f"The agent of seat {name!r} cannot be called. Pass a function that takes a Request.")
    return seats


def shared_models(agents: Mapping[str, Agent]) -> dict[str, str]:
    """The `model_id` of each seat that has the same one as another."""
    stated = {seat: getattr(agent, "model_id", None) for seat, agent in agents.items()}
    models = {seat: storable(model) for seat, model in stated.items() if isinstance(model, str)}
    seats_of = Counter(models.values())
    return {seat: model for seat, model in models.items() if seats_of[model] > 1}


def numbered(names: list[str]) -> list[str]:
    totals = Counter(names)
    return [name if totals[name] == 1 else f"{name}#{place}" for place, name in enumerate(names, 1)]


def _name_of(agent: Agent) -> str:
    name = getattr(agent, "name", None) or getattr(agent, "__name__", None)
    return name if isinstance(name, str) and name != "<lambda>" else "seat"
