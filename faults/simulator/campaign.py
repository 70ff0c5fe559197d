"""Many simulated decisions, one for each seed."""

import random
import shlex
import time
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from consensus.faults.simulator.coverage import Coverage
from consensus.faults.simulator.own import PluginSubject
from consensus.faults.simulator.scenario import HONEST, LYING, TROUBLES, Scenario, draw_scenario
from consensus.faults.simulator.subject import Subject, VoteSubject, registered
from consensus.faults.simulator.veto_invariants import with_veto
from consensus.faults.simulator.world import Violation, run
from consensus.plugins.options import Choices, as_flag, options_by_key
from consensus.plugins.registry import available, brought, family, is_built_in, named, own_name
from consensus.protocol import Protocol

COMPARED_ONE_IN = 10  # A replay and a twin more than double the cost of a run.
VETOED_SHARE = 0.1


def expected(subjects: Iterable[Subject]) -> list[str]:
    return [
        *(f"seat {conduct}" for conduct in (*HONEST, *LYING, *TROUBLES)),
        *("network duplicate", "network stale", "network resume", "network refusal", "claim L4", "claim S5"),
        *(name for subject in subjects for name in (f"protocol {subject.name}", *subject.expected)),
    ]


@dataclass(frozen=True)
class Campaign:
    """What is simulated, as plain data that a worker process can be sent."""

    protocol: str | None = None
    rule: str | None = None
    seats: int | None = None
    prompts: bool = False
    plugins: Sequence[str] = ()
    choices: Choices = field(default_factory=lambda: Choices({}))

    @cached_property
    def subjects(self) -> dict[Subject, str]:
        """Each with the flags that choose it alone."""
        others = brought(self.plugins)
        choices = self.choices
        known = registered(Subject, "protocol")
        protocols = [kind for kind in available(Protocol) if own_name(kind) and (kind.selectable or kind in known)]
        protocol = named("protocol", self.protocol, protocols) if self.protocol is not None else None
        rule = choices.chosen("rule", self.rule)
        if protocol or rule:
            choices.check_used([protocol, rule])
            return dict([self._subject(protocol or Protocol, rule)])
        choices.check_used(others)
        built_in = sorted(filter(is_built_in, protocols), key=lambda kind: kind.name)
        found = [self._subject(kind, None) for kind in built_in]
        for kind in others:
            try:
                found.append(self._subject(Protocol, kind) if family(kind) == "rule" else self._subject(kind, None))
            except ValueError as error:
                warnings.warn(f"{kind.name} is left out. {error}", stacklevel=1)
        return dict(found)

    def _subject(self, protocol: Any, rule: Any) -> tuple[Subject, str]:
        given = self._options_given_to(protocol, rule)
        flags = [f"--protocol {protocol.name}"]
        if rule:
            flags.append(f"--rule {rule.name}")
        flags += [_flag(key, value) for key, value in given.items()]
        known = registered(Subject, "protocol")
        if not given and rule is None and protocol in known:
            subject = known[protocol]()
        elif not given and protocol is Protocol and is_built_in(rule):
            subject = VoteSubject(only=rule)
        else:
            subject = PluginSubject(self.choices.build(protocol), self.choices.build(rule) if rule else None)
        return subject, " ".join(flags)

    def _options_given_to(self, protocol: Any, rule: Any) -> dict[str, Any]:
        given = {}
        for key, options in options_by_key(self.choices.taken).items():
            if key in self.choices.given and any(option.owner in (protocol, rule) for option in options):
                given[key] = self.choices.given[key]
        return given

    def scenario(self, seed: int) -> Scenario:
        rng = random.Random(seed)
        subject = rng.choices(list(self.subjects), [subject.share for subject in self.subjects])[0]
        scenario = draw_scenario(rng, subject, seats=self.seats, tolerable=rng.random() < 0.25)
        scenario = with_veto(rng, scenario) if rng.random() < VETOED_SHARE else scenario
        return replace(scenario, prompts=True) if self.prompts else scenario

    def simulate(self, seeds: Sequence[int], guarantees: Collection[str] | None = None) -> Coverage:
        """Raises the first `Violation`, with a note of the command that repeats it."""
        coverage = Coverage()
        began = time.process_time()
        for seed in seeds:
            scenario = self.scenario(seed)
            try:
                coverage.count(run(scenario, guarantees, compare=seed % COMPARED_ONE_IN == 0))
            except Violation as violation:
                violation.add_note(f"\nRepeat it with: {self._command(seed, scenario.subject)}")
                raise
        coverage.seconds = time.process_time() - began
        return coverage

    def _command(self, seed: int, subject: Subject) -> str:
        words = [f"consensus simulate --runs 1 --seed {seed}", self.subjects[subject]]
        if self.seats:
            words.append(f"--seats {self.seats}")
        if self.prompts:
            words.append("--prompts")
        words += [f"--plugin {shlex.quote(source)}" for source in self.plugins]
        return " ".join(words)


def _flag(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return as_flag(key if value else f"no_{key}")
    return f"{as_flag(key)} {shlex.quote(value)}"
