"""A simulated decision, as text for a person."""

from dataclasses import is_dataclass

from consensus.explain import printable
from consensus.faults.simulator.history import History, Step
from consensus.faults.simulator.scenario import Seat
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask, Cancel, Compute, Effect, Finish
from consensus.machine.events import Call, Computed, Event, Expired, Failed, RateLimited, Resumed, Voted, Waited
from consensus.machine.verdict import Verdict, Winner

_SHOWN = ("quorum", "tolerate", "rounds", "stable", "retries", "staged", "wait_for_all", "estimate")


def transcript(history: History) -> str:
    scenario = history.scenario
    settings = scenario.settings
    rule = settings.rule if is_dataclass(settings.rule) else type(settings.rule).__name__
    shown = " ".join(f"{name}={getattr(settings, name)}" for name in _SHOWN)
    healing = "" if scenario.heals is None else f"; faults heal in round {scenario.heals}"
    lines = [f"{scenario.protocol.name}, {rule}, {shown}", _limits(scenario.limits) + healing]
    if settings.veto:
        lines.append(f"veto={settings.veto}")
    if scenario.source:
        lines.append(f"source={scenario.source.text!r}")
    lines += [f"  {name}: {_seat(seat)}" for name, seat in scenario.seats.items()]
    lines.append("Calls are written seat/round.attempt.")
    lines += [_step(step) for step in history.steps if _event(step.event)]
    return "\n".join(line if line.isprintable() else printable(line, 2000) for line in lines)


def _step(step: Step) -> str:
    line = f"{step.time:8.2f} s  {_event(step.event)}"
    if step.stale:
        line += " (stale)"
    done = ", ".join(filter(None, map(_effect, step.effects)))
    return f"{line}  ->  {done}" if done else line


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
        case RateLimited(call, times, waiting):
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
        case Finish(Verdict(result=Winner() as winner)):
            return f"DECIDED {winner.key[:100]} by {winner.rule} in round {winner.round}"
        case Finish(verdict):
            return f"UNDECIDED {verdict.result}"
    return ""
