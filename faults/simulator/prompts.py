"""The slow mode: real requests and real replies, with marker strings that show where each secret goes."""

import json
import re
from dataclasses import fields, replace
from itertools import chain, islice
from typing import Any
from zlib import crc32

from consensus.agent import Reply
from consensus.answers.kinds import reader_for
from consensus.driver.case import Case
from consensus.driver.hearing import hear
from consensus.driver.plan import Plan
from consensus.faults.injectors.answers import samples
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional
from consensus.keywords import checked
from consensus.machine.effects import Ask
from consensus.machine.events import Call, Failed, Voted

QUESTION = "A simulated question."
_MARKER = re.compile(r"marker-(?P<kind>[a-z]+)-(?P<seat>\d+)-(?P<poll>\d+)-end")  # marker-private-2-0-end
_TRIES = 10


class Prompter:
    """Puts one decision's calls through the code that serves real agents."""

    def __init__(self, history: History) -> None:
        self._history = history
        scenario = history.scenario
        plan = Plan(
            agents=dict.fromkeys(scenario.seats, repr),  # Never called.
            answer=None,
            reader=scenario.reader or reader_for(float if scenario.settings.estimate else str, None),
            settings=scenario.settings,
            protocol=scenario.protocol,
            keywords=checked({"timeout": scenario.limits.timeout}),
            deadline=scenario.limits.deadline,
            budget=None,
            journal=None,
        )
        private = {
            seat: f"This may be shared.\nmarker-private-{place}-0-end" for place, seat in enumerate(scenario.seats)
        }
        context = "marker-context-0-0-end"
        self._case = Case(plan, QUESTION, source=scenario.source, id="simulated", private=private, context=context)

    def show(self, ask: Ask) -> None:
        request = self._case.request(ask)
        shown = [getattr(request, field.name) for field in fields(request) if field.repr]
        self._history.requests[ask.call] = repr(shown)
        if self._history.scenario.seats[ask.call.seat].lies:
            self._misbehave(ask, shown)

    def _misbehave(self, ask: Ask, shown: list[Any]) -> None:
        """A liar empties all that it was given, and tries a flood."""
        history, case, seat = self._history, self._case, ask.call.seat
        history.notes.append("claim S8")
        before = repr([ask, case.plan.protocol.reader(ask, case.reader).reply_schema])
        _empty(shown)
        if before != repr([ask, case.plan.protocol.reader(ask, case.reader).reply_schema]):
            history.breaches.append(f"{seat} could change what others are shown in {ask.call.phase}")
        flood = history.scenario.subject.flood(history.scenario, ask)
        if flood is None:
            return
        reply, most_chars = flood
        heard, _ = hear(case, ask, reply)
        if isinstance(heard, Voted):
            size = len(heard.value.replace("<", "6 long"))
            if size > most_chars:
                history.breaches.append(f"{seat} could add {size:,} characters to every prompt")

    def reread(self, ask: Ask, event: Voted | Failed) -> Voted | Failed:
        """What the real reader makes of the text that would have led to `event`."""
        marker = self._marker(ask.call)
        if isinstance(event, Failed):
            if event.kind != "unreadable":
                return replace(event, detail=f"{event.detail} {marker}")
            return replace(hear(self._case, ask, f"<html>502 {marker}</html>")[0], usage=event.usage)
        reader = self._case.plan.protocol.reader(ask, self._case.reader)
        reason = f"{marker} {event.reason}"
        data = json.loads(event.value)
        if not reader.reply_schema:
            return replace(hear(self._case, ask, Reply(data, reason))[0], usage=event.usage)
        scenario = self._history.scenario
        likeliest = ({"answer": answer} for answer in scenario.subject.answers_for(scenario, ask, data))
        others = samples(reader.reply_schema, len(event.value))  # For a phase whose replies have another form.
        for reply in islice(chain(likeliest, others), _TRIES):
            if isinstance(reply, dict):
                reply = reply | {"reason": reason}
            heard, _ = hear(self._case, ask, json.dumps(reply))
            if isinstance(heard, Voted):
                break
        return replace(heard, usage=event.usage)

    def _marker(self, call: Call) -> str:
        place = list(self._history.scenario.seats).index(call.seat)
        return f"marker-reply-{place}-{_poll_number(call.round, call.phase)}-end"


def _empty(data: object) -> None:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            _empty(item)
        data.clear()


def _poll_number(round: int, phase: str) -> int:
    return crc32(f"{round} {phase}".encode())


def _markers(text: str) -> set[tuple[str, int, int]]:
    return {(kind, int(seat), int(poll)) for kind, seat, poll in _MARKER.findall(text)}


def secrets_stay_put(history: History) -> str | None:
    seats = list(history.scenario.seats)
    for call, request in history.requests.items():
        history.notes.append("claim S7")
        found = {(kind, seats[seat]) for kind, seat, _ in _markers(request) if kind != "reply"}
        if leaks := found - {("private", call.seat)}:
            kind, owner = min(leaks)
            return f"{call.seat} was shown " + ("the app's context" if kind == "context" else f"{owner}'s private text")
        if not found:
            return f"{call.seat} was not given its private text"
    if any(kind != "reply" for kind, _, _ in _markers(repr(history.verdict))):
        return "the outcome holds private text that no seat wrote"
    return None


def sealed_prompts_hold_no_reply(history: History) -> str | None:
    seats, subject = list(history.scenario.seats), history.scenario.subject
    shared = {_poll_number(*poll) for poll in history.hearings if poll[1] in subject.shared_reasons}
    for ask in history.asks:
        call = ask.call
        sent = _markers(repr(ask))
        for marker in _markers(history.requests.get(call, "")):
            kind, seat, poll = marker
            if kind != "reply" or seats[seat] == call.seat:
                continue
            if marker not in sent or (subject.sealed(call, history) and poll not in shared):
                return f"the {call.phase} prompt of {call.seat} in round {call.round} holds what {seats[seat]} replied"
    return None


def no_seat_reaches_another(history: History) -> str | None:
    return history.breaches[0] if history.breaches else None


PROMPTS = (
    Conditional("S8", no_seat_reaches_another, every_step=True),
    Conditional("S7", secrets_stay_put),
    Conditional("S4", sealed_prompts_hold_no_reply),
)
