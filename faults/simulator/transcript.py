"""A simulated decision, as text for a person."""

from dataclasses import is_dataclass

from consensus.explain import printable
from consensus.faults.simulator.history import History
from consensus.faults.simulator.scenario import Seat
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask, Cancel, Compute, Effect, Finish
from consensus.machine.events import Call, Computed, Event, Expired, Failed, Refused, Resumed, Voted, Waited
from consensus.machine.verdict import Winner

_SHOWN = ("quorum", "tolerate", "rounds", "stable", "retries", "staged", "wait_for_all", "estimate")


def transcript(history: History) -> str:
    scenario = history.scenario
    settings = scenario.settings
    rule = settings.rule if is_dataclass(settings.rule) else type(settings.rule).__name__
    lines = [
        f"{scenario.protocol.name}, {rule}, " + " ".join(f"{n}={getattr(settings, n)}" for n in _SHOWN),
        _limits(scenario.limits) + ("" if scenario.heals is None else f"; faults heal in round {scenario.heals}"),
        *([f"veto={settings.veto}"] if settings.veto else []),
        *(f"  {name}: {_seat(seat)}" for name, seat in scenario.seats.items()),
        "Calls are written seat/round.attempt.",
    ]
    for time, event, effects, stale in history.steps:
        heard, done = _event(event), ", ".join(filter(None, map(_effect, effects)))
        if heard:
            lines.append(f"{time:8.2f} s  {heard}{' (stale)' if stale else ''}{'  ->  ' if done else ''}{done}")
    return "\n".join(printable(line, 2000) if not line.isprintable() else line for line in lines)


def _limits(limits: Limits) -> str:
    optional = {"patience": limits.patience, "failing": limits.failing, "probed": limits.probed}
    given = "".join(f" {name}={value}" for name, value in optional.items() if value not in (None, ()))
    return f"timeout={limits.timeout:g} deadline={limits.deadline:g} budget={limits.budget}{given}"


def _seat(seat: Seat) -> str:
    trouble = f", {seat.trouble} on {seat.rate}% of calls" if seat.trouble else ""
    return f"{'LIAR' if seat.lies else 'honest'} ({seat.conduct}){trouble}"


def _call(call: Call) -> str:
    if not call.seat:
        return f"job {call.phase}"
    return f"{call.seat}/{call.round}.{call.attempt}" + ("" if call.phase == "vote" else f" {call.phase}")


def _event(event: Event | None) -> str:
    match event:
        case None:
            return "start"
        case Voted(call, key):
            return f"{_call(call)} = {key[:100]}"
        case Failed(call, kind):
            return f"{_call(call)} fails: {kind}{' (permanent)' if event.permanent else ''}"
        case Computed(call, result):
            return f"{_call(call)} gives {result[:100]}"
        case Expired(call):
            return "the deadline passes" if call is None else f"{_call(call)} times out"
        case Refused(call, times, waiting):
            return f"{_call(call)} is refused ({times})" if waiting else f"{_call(call)} is sent again"
        case Waited(call, name):
            return f"the {name} of {_call(call)} runs out"
        case Resumed(limits):
            return f"the coordinator crashes, and resumes with {_limits(limits)}"
    return ""


def _effect(effect: Effect) -> str:
    match effect:
        case Ask(call) | Compute(call):
            return f"ask {_call(call)}"
        case Cancel(call, _, gives_up):
            return f"{'give up' if gives_up else 'cancel'} {_call(call)}"
        case Finish(verdict) if isinstance(winner := verdict.result, Winner):
            return f"DECIDED {winner.key[:100]} by {winner.rule} in round {winner.round}"
        case Finish(verdict):
            return f"UNDECIDED {verdict.result}"
    return ""
