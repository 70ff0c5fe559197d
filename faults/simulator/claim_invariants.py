"""That a vote's outcome claims nothing false: how many liars it withstands, and what qualifies its value."""

import json
from collections import Counter

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional
from consensus.faults.simulator.seats import is_swayed
from consensus.machine.events import Voted


def _backers(history: History) -> list[Voted]:
    """The bare ballots for the decided key, and those in its commonest unit."""
    assert history.winner is not None
    ballots = [it for it in history.hearing(history.winner.round).ballots.values() if it.key == history.winner.key]
    units = Counter(sorted(ballot.unit for ballot in ballots if ballot.unit))
    counted = ["", *(unit for unit, _ in units.most_common(1))]
    return [ballot for ballot in ballots if ballot.unit in counted]


def are_too_few(writers: int, history: History) -> bool:
    """To make a wording agreed: they could all be liars, or one seat stands alone where a quorum takes more."""
    return writers <= history.settings.tolerate or (writers == 1 and history.settings.quorum > 1)


def withstands_its_liars(history: History) -> str | None:
    """With no more liars than it claims to withstand, an honest seat gave the value before anyone could sway it."""
    winner, scenario = history.winner, history.scenario
    if winner is None or not 0 < len(scenario.liars) <= winner.withstands:
        return None
    history.notes.append("claim S2")
    sealed = history.hearing(1)
    own = [ballot.key for ballot in history.honest_ballots(1) if not is_swayed(sealed.asks[ballot.call.seat])]
    if winner.key in own or (scenario.settings.estimate and own):  # An estimate need only be in range (S3).
        return None
    return f"{winner.key} claims to withstand {winner.withstands} liars, but no honest seat came to it by itself"


def units_stay_apart(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    if winner is None:
        return None
    support = len(_backers(history))
    if winner.support != support or (winner.rule == "quorum" and support < settings.quorum):
        return f"{winner.key} was decided with a support of {winner.support}, and {support} ballots agree in their unit"
    units = Counter(ballot.unit for ballot in history.hearing(winner.round).ballots.values() if ballot.unit)
    strays = units.total() - max(units.values(), default=0)
    if winner.rule == "median" and strays > settings.tolerate:
        return f"a median was taken although {strays} ballots are in other units"
    return None


def doubts_are_declared(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    if winner is None:
        return None
    backers = _backers(history)
    models = {settings.models.get(ballot.call.seat, "") for ballot in backers}
    due = min(models) if len(models) == 1 and len(backers) > 1 else ""
    if winner.one_model != due:
        return f"its backers are the models {sorted(models)}, and it says {winner.one_model!r}"
    writers = [json.loads(ballot.value) for ballot in backers].count(json.loads(winner.value))
    is_in_doubt = are_too_few(writers, history) and writers < len(backers)
    if bool(winner.not_agreed) != is_in_doubt:
        return f"{writers} of {len(backers)} backers wrote its text, and it says that {winner.not_agreed} is not agreed"
    return None


WITHSTANDS = Conditional("S2", withstands_its_liars)
QUALIFIED = (Conditional("S2", units_stay_apart), Conditional("S2", doubts_are_declared))
