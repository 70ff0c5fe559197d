"""Re-running a stored decision with no model."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from consensus.explain import commentary_on, explain, printable
from consensus.journal.codec import decode, encode
from consensus.journal.store import Journal, Stored
from consensus.machine.budget import Limits
from consensus.machine.machine import Machine
from consensus.machine.plugin import Plugin
from consensus.machine.settings import Consent, Settings
from consensus.machine.verdict import Verdict
from consensus.plugins.records import NotRestorable, restore
from consensus.plugins.registry import KINDS
from consensus.protocol import script_of


def restore_settings(setup: Mapping[str, Any]) -> Settings:
    stored = {field.name: setup[field.name] for field in dataclasses.fields(Settings) if field.name in setup}
    stored.update(seats=tuple(setup["seats"]), rule=restore("rule", setup["rule"]))
    if veto := setup.get("veto"):
        stored["veto"] = Consent(tuple(veto["seats"]), veto["keys"] and tuple(veto["keys"]), veto["silent"])
    return Settings(**stored)


def restore_machine(setup: Mapping[str, Any], limits: Limits, seed: int) -> Machine:
    """The machine for what `Case.setup` described."""
    settings = restore_settings(setup).under(limits)
    script = script_of(restore("protocol", setup["protocol"]), settings, seed)
    return Machine(script, limits, retries=settings.retries, seed=seed)


def restorable_plugins(decision: Stored) -> Iterator[Plugin]:
    for what in reversed(KINDS):
        with suppress(NotRestorable):
            yield restore(what, decision.setup[what])


def explain_stored(decision: Stored, verdict: Verdict) -> str:
    return explain(verdict, commentary_on(verdict, restorable_plugins(decision)))


def differences(journal: Journal, decision: Stored) -> list[str]:
    """How the machine's verdict on the stored events differs from the stored one."""
    machine = restore_machine(decision.setup, decision.limits, decision.seed)
    events = [event for event, _, _ in journal.events(decision)]
    try:
        machine.start()
        for event in events:
            machine.handle(event)
    except Exception as error:  # A plug-in's code, which may have changed since.
        return [f"its rule or protocol raised {type(error).__name__}: {printable(str(error))}"]
    stored, replayed = decision.verdict, machine.verdict
    if stored is None or replayed is None:
        if stored is replayed:
            return []
        return ["the events reach no outcome, but one is stored" if stored else "the events reach an unstored outcome"]
    replayed = decode(Verdict, encode(replayed))
    compared = [field.name for field in dataclasses.fields(Verdict)]
    if decision.format == 1:
        compared = [name for name in compared if name not in ("refusals", "cancelled")]  # It did not store these.
    if stored.unpriced is None:  # It was stored before these two were.
        compared = [name for name in compared if name not in ("unpriced", "shortage")]
    pairs = [(name, getattr(stored, name), getattr(replayed, name)) for name in compared]
    return [
        f"{name}: stored {printable(str(old))}, replayed {printable(str(new))}"
        for name, old, new in pairs
        if old != new
    ]
