"""G2, and what else changes under a veto, for the phases in which seats vote. Each recounts the replies."""

import random
from dataclasses import replace
from functools import partial

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional, Invariant, result_of
from consensus.faults.simulator.scenario import Scenario, chance
from consensus.machine.effects import Cancel
from consensus.machine.settings import Consent
from consensus.machine.verdict import OBJECTED


def draw_veto(rng: random.Random, seats: tuple[str, ...], keys: list[str]) -> Consent:
    count = rng.choice((1, 1, 1, 2, rng.randint(1, len(seats)))) if len(seats) > 1 else 1
    named = rng.sample(seats, count)
    on = None
    if keys and chance(rng, 60):
        on = tuple(rng.sample(keys, min(len(keys), rng.choice((1, 1, 2)))))
    return Consent(tuple(seat for seat in seats if seat in named), on, rng.randrange(len(named)))


def with_veto(rng: random.Random, scenario: Scenario) -> Scenario:
    """The same scenario with a veto, if its subject can have one."""
    keys = scenario.subject.veto_keys(scenario)
    if keys is None or scenario.settings.estimate:
        return scenario
    return replace(scenario, settings=replace(scenario.settings, veto=draw_veto(rng, scenario.settings.seats, keys)))


def veto_of(history: History) -> Consent:
    assert history.settings.veto is not None
    return history.settings.veto


def _needs_consent(history: History, key: str) -> bool:
    keys = veto_of(history).keys
    return not keys or key in keys


def _keys_of(history: History, seat: str, phase: str) -> list[str]:
    return [hearing.ballots[seat].key for hearing in history.rounds(phase).values() if seat in hearing.ballots]


def _has_declined(history: History, seat: str, phase: str) -> bool:
    return any(hearing.declined(seat) for hearing in history.rounds(phase).values())


def lacks_consent(history: History, said: dict[str, list[bool]], phase: str) -> str | None:
    """`said` holds each veto seat's every word on the result: true for consent."""
    history.notes.append("claim G2")
    if refusing := [seat for seat, words in said.items() if not all(words)]:
        return f"it was decided although {refusing[0]} had refused it"
    missing = [seat for seat, words in said.items() if not words]
    if len(missing) > veto_of(history).silent:
        return f"it was decided without the consent of {', '.join(missing)}"
    silent = history.retired.union(*(hearing.silent for hearing in history.rounds(phase).values()))
    for seat in missing:
        if seat not in silent:
            return f"{seat} counted as silent with attempts left"
    return None


def results_have_consent(phase: str, history: History) -> str | None:
    winner = history.winner
    if winner is None or not _needs_consent(history, winner.key):
        return None
    said = {seat: [key == winner.key for key in _keys_of(history, seat, phase)] for seat in veto_of(history).seats}
    for seat in said:
        if _has_declined(history, seat, phase):
            said[seat].append(False)
    return lacks_consent(history, said, phase)


def refusals_are_final(phase: str, history: History) -> str | None:
    veto = veto_of(history)
    for ask in history.new_asks:
        seat = ask.call.seat
        if ask.call.phase != phase or seat not in veto.seats:
            continue
        if _has_declined(history, seat, phase):
            return f"{seat} was asked again after words that may be a refusal"
        for key in _keys_of(history, seat, phase):
            if veto.keys is None or set(veto.keys) - {key}:
                return f"{seat} was asked again after it had refused"
    return None


def veto_seats_are_awaited(phase: str, history: History) -> str | None:
    for effect in history.steps[-1].effects:
        if isinstance(effect, Cancel) and effect.gives_up and effect.call.phase == phase:
            history.notes.append("claim G2")
            if effect.call.seat in veto_of(history).seats:
                return f"{effect.call.seat} has a veto, and was given up"
    return None


def vetoes_are_named(history: History) -> str | None:
    if history.verdict is None or history.verdict.result != "vetoed":
        return None
    refusers = history.verdict.details.get(OBJECTED, {}).get("refused_by", ())
    named = {(refuser["seat"], refuser["reason"]) for refuser in refusers if refuser["veto"]}
    if named and named <= _words_of_veto_seats(history):
        return None
    return "it ended as vetoed, and does not name a veto seat and its reason"


def _words_of_veto_seats(history: History) -> set[tuple[str, str]]:
    said = set()
    for hearing in history.hearings.values():
        for seat in veto_of(history).seats:
            if seat in hearing.ballots:
                said.add((seat, hearing.ballots[seat].reason))
            said.update((seat, words) for words in hearing.declined(seat))
    return said


def is_honestly_backed(history: History) -> str | None:
    """A refusal stands in later rounds, so an honest ballot of any round will do."""
    winner, scenario = history.winner, history.scenario
    if winner is None or len(scenario.liars) > winner.withstands or not winner.support:
        return None
    history.notes.append("claim S2")
    honest = set(scenario.settings.seats) - set(scenario.liars)
    is_backed = any(winner.key in _keys_of(history, seat, "vote") for seat in honest)
    return None if is_backed else f"{winner.key} was decided, but no honest seat voted for it"


def consent_is_enough(history: History) -> str | None:
    """A sealed quorum ends the vote: decided, unless it needs a consent that was refused or is missing."""
    settings = history.settings
    keys = history.hearing(1).keys()
    key = max(keys, key=keys.count, default="")
    if history.limited or keys.count(key) < settings.quorum or settings.stable > 1 or not settings.rule.quorum_decides:
        return None
    history.notes.append("claim L2")
    due = _result_of_a_sealed_quorum(history, key)
    return None if result_of(history) == due else f"it should have ended {due}, and ended {result_of(history)}"


def _result_of_a_sealed_quorum(history: History, key: str) -> str:
    if _needs_consent(history, key):
        veto = veto_of(history)
        sealed = history.hearing(1)
        heard = {sealed.ballots[seat].key for seat in veto.seats if seat in sealed.ballots}
        if heard - {key} or any(map(sealed.declined, veto.seats)):
            return "undecided (vetoed)"
        if len(sealed.silent.intersection(veto.seats)) > veto.silent:
            return "undecided (too_few_ballots)"
    return f"decided {key}"


def consenting(phase: str) -> tuple[Invariant, ...]:
    return (
        Conditional("G2", partial(results_have_consent, phase)),
        Conditional("G2", partial(refusals_are_final, phase), every_step=True),
        Conditional("G2", partial(veto_seats_are_awaited, phase), every_step=True),
        Conditional("G2", vetoes_are_named),
    )


VETOED_VOTE = (Conditional("S2", is_honestly_backed), Conditional("L2", consent_is_enough))
