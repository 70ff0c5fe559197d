"""The seats of a decision, live in a terminal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from consensus.driver.decide import Watcher
from consensus.explain import printable
from consensus.machine.effects import Ask, Cancel, Effect
from consensus.machine.events import Event, Expired, Failed, RateLimited, Voted

MAX_ROWS = 20


@contextmanager
def live_seats(seats: Iterable[str]) -> Iterator[list[Watcher]]:
    """Draws from the first ask, so that it does not fight a model's download bar. Silent when piped."""
    console = Console(stderr=True)
    rows: dict[str, Text | Spinner] = dict.fromkeys(seats, Text("not asked", "dim"))

    def table() -> Table:
        grid = Table.grid(padding=(0, 2))
        for seat, state in list(rows.items())[:MAX_ROWS]:
            grid.add_row(Text(printable(seat, 40), "bold"), state)
        if len(rows) > MAX_ROWS:
            grid.add_row(Text(f"and {len(rows) - MAX_ROWS} more", "dim"))
        return grid

    live = Live(console=console, get_renderable=table, transient=True, refresh_per_second=10)

    def watch(happening: Event | Effect) -> None:
        match happening:
            case Ask(call):
                again = f", attempt {call.attempt}" if call.attempt > 1 else ""
                rows[call.seat] = Spinner("dots", Text(f"round {call.round}{again}"))
                live.start()
            case Voted(call, _, value):
                rows[call.seat] = Text(printable(value, 60), "green")
            case Failed(call, kind) if call.seat:
                rows[call.seat] = Text(printable(kind), "red")
            case Expired(call) if call and call.seat:
                rows[call.seat] = Text("timeout", "red")
            case RateLimited(call, waiting=waiting):
                rows[call.seat] = Spinner("dots", Text("rate limited" if waiting else f"round {call.round}"))
            case Cancel(call, fault) if isinstance(rows.get(call.seat), Spinner):
                rows[call.seat] = Text(fault, "red") if fault else Text("cancelled", "dim")

    try:
        yield [watch] if console.is_terminal else []
    finally:
        live.stop()
