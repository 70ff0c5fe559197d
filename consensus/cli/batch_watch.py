"""What the owner of a long batch is told: its progress, and which seats are down."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from consensus.cli.terminal import cure_for, warn
from consensus.driver.health import SeatHealth
from consensus.explain import cost_text, count, printable, what_was_short
from consensus.machine.cost import Cost
from consensus.machine.settings import Settings
from consensus.machine.verdict import QUESTION_FAULTS, Fault
from consensus.outcome import Outcome, verdict_of

LOG_SECONDS = 30.0

# A seat is down after this many rows running with a fault and no ballot. Some faults may be the row's own doing.
ROWS_TO_BE_DOWN = 3
ROWS_TO_BE_UNFIT = 20


class Outages:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._misses: Counter[str] = Counter()
        self._down: dict[str, Fault] = {}
        self._warned: set[str] = set()
        self._undecided_running = 0

    def hear(self, outcome: Outcome[Any]) -> str | None:
        """Warns once of each seat that is down. Returns why the batch must stop, if it must."""
        self._note_seats(outcome)
        if outcome.decided:
            self._undecided_running = 0
            self._warn_of_new_ones()
            return None
        self._undecided_running += 1
        seats = self._settings.seats
        quorum = self._settings.quorum
        working = [seat for seat in seats if seat not in self._down]
        # Some rules decide without a quorum, and then there is no cause to stop.
        if len(working) >= quorum or self._undecided_running < ROWS_TO_BE_DOWN:
            return None
        headline = f"{len(self._down)} of {count(len(seats), 'seat')} keep failing, and a quorum takes {quorum}."
        return "\n".join([headline, *_causes(self._down)])

    def _note_seats(self, outcome: Outcome[Any]) -> None:
        voted = {ballot.seat for ballot in outcome.ballots}
        for seat in voted:
            self._misses.pop(seat, None)
            self._down.pop(seat, None)
        last_faults = {fault.seat: fault for fault in outcome.faults if fault.seat and fault.seat not in voted}
        for seat, fault in last_faults.items():
            self._misses[seat] += 1
            enough = ROWS_TO_BE_UNFIT if fault.kind in QUESTION_FAULTS else ROWS_TO_BE_DOWN
            if self._misses[seat] >= enough:
                self._down[seat] = fault

    def _warn_of_new_ones(self) -> None:
        news = {seat: fault for seat, fault in self._down.items() if seat not in self._warned}
        if news:
            self._warned.update(news)
            warn("\n".join([f"Warning: going on, though {count(len(news), 'seat')} gave no ballots.", *_causes(news)]))

    def warn_of_the_rest(self, seats: Mapping[str, SeatHealth]) -> None:
        """At the end. A seat that is skipped, or always cancelled, leaves too few faults in the rows to be noticed."""
        for seat, health in seats.items():
            if health.state == "failing" and seat not in self._warned:
                warn(f"Warning: the seat {seat} keeps failing ({printable(health.last_fault or '', 40)}).")
            elif health.state == "unheard" and not health.ballots:
                warn(f"Warning: the seat {seat} never answered before the others had decided. It is slow, or down.")


def _causes(down: dict[str, Fault]) -> list[str]:
    seats: dict[str, list[str]] = {}
    for seat, fault in sorted(down.items()):
        cause = f"({fault.kind}): {fault.detail.removesuffix('.')}.{cure_for(fault.kind)}"
        seats.setdefault(cause, []).append(seat)
    return [f"  {', '.join(names[:10])} {cause}" for cause, names in list(seats.items())[:5]]


class Progress:
    """A bar in a terminal, and a line now and then in a log."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.decided = self.undecided = self.stored = 0
        self._calls = self._tokens = 0
        self._cost = Cost()
        self._is_priced = False  # With no price at all, no amount is given that could mislead.
        self.shortage = ""  # What the budget lacked, in words.
        self._began = time.monotonic()
        self._live = Live(console=Console(stderr=True), get_renderable=self._bar, transient=True)

    def shown(self) -> AbstractContextManager[object]:
        return self._live if self._live.console.is_terminal else self._logged()

    @contextmanager
    def _logged(self) -> Iterator[None]:
        """By the clock, since one row on a local model can take minutes."""
        ended = threading.Event()

        def log() -> None:
            while not ended.wait(LOG_SECONDS):
                warn(self._line())

        warn(self._line())
        logger = threading.Thread(target=log, daemon=True)
        logger.start()
        try:
            yield
        finally:
            ended.set()
            logger.join()

    def add(self, outcome: Outcome[Any], *, stored: bool) -> None:
        if outcome.decided:
            self.decided += 1
        else:
            self.undecided += 1
        if stored:
            self.stored += 1
        else:
            self._add_spending(outcome)

    def _add_spending(self, outcome: Outcome[Any]) -> None:
        verdict = verdict_of(outcome)
        self._calls += outcome.usage.calls
        self._tokens += outcome.usage.tokens
        self._cost += Cost.of(verdict)
        if verdict.charged.dollars:
            self._is_priced = True
        self.shortage = what_was_short(verdict) or self.shortage

    def spend(self) -> str:
        amounts = [count(self._calls, "call")]
        if self._tokens:
            amounts.append(count(self._tokens, "token"))
        if self._is_priced:
            is_known = self._cost.dollars or math.isfinite(self._cost.most)
            amounts.append(cost_text(self._cost) if is_known else "an unknown cost")
        return ", ".join(amounts)

    def _line(self) -> str:
        done = self.decided + self.undecided
        line = f"{done:,}/{self.total:,}: {self.decided:,} decided, {self.undecided:,} undecided; {self.spend()}"
        seconds = time.monotonic() - self._began
        if done <= self.stored:
            return f"{line}; {timedelta(seconds=round(seconds))} so far"
        pace = seconds / max(1, done - self.stored)
        return f"{line}; {timedelta(seconds=round(pace * (self.total - done)))} left"

    def _bar(self) -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(self.total, self.decided + self.undecided, width=20), self._line())
        return grid
