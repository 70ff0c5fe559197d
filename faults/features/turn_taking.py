"""For the checks of rules that hear the seats one at a time, in the roster's order."""

from collections import Counter
from collections.abc import Iterator

from consensus.faults.simulator.history import History


def turns(history: History) -> Iterator[tuple[int, Counter[str]]]:
    """The number of turns taken and their ballots' counts, up to the first seat that might still have given one."""
    hearing = history.hearing(1)
    counts = Counter[str]()
    for taken, seat in enumerate(history.settings.seats, 1):
        was_cut_short = seat in hearing.failures and history.limited
        if seat in hearing.ballots:
            counts[hearing.ballots[seat].key] += 1
        elif seat not in hearing.silent and not was_cut_short:
            return
        yield taken, counts


def asks_nobody_after(taken: int, rule: type, history: History) -> str | None:
    """A subclass of `rule` may ask more, and so may a council that is not staged or had a slow call."""
    settings = history.settings
    if type(settings.rule) is not rule or not settings.staged or settings.wait_for_all or history.had_slow_calls:
        return None
    beyond = [seat for seat in settings.seats[taken:] if seat in history.hearing(1).asks]
    return f"{beyond[0]} was asked, although {taken} seats were enough" if beyond else None
