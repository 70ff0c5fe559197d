"""How a protocol plugs into a council. The built-in ones are in `protocols/`."""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from consensus.agent import Question
from consensus.answers.reader import Reader, Reading
from consensus.explain import differing_fields
from consensus.machine.consent import with_consent
from consensus.machine.effects import Ask
from consensus.machine.events import Call
from consensus.machine.overflow import with_second_word
from consensus.machine.plugin import Plugin, support_of
from consensus.machine.seeds import mix
from consensus.machine.settings import Rule, Settings, default_rounds
from consensus.machine.steps import Script
from consensus.machine.verdict import Verdict, Winner
from consensus.machine.vote import Vote
from consensus.sources.source import Source


class Protocol(Plugin):
    """The plain vote, and the base of every other protocol. It keeps no state between decisions."""

    name: ClassVar[str] = "vote"
    default_rounds: ClassVar[int | None] = None  # None leaves it to the rule.
    claims: ClassVar[Collection[str]] = ()  # Those of S2, S3, L2 and L3 that `check` is to hold it to.
    after_vote: ClassVar[Collection[str]] = ()  # The phases that follow their round's vote. Others prepare the vote.
    _usual_rounds: ClassVar[int] = 1  # Unless the rule has its own.
    _briefs_voters: ClassVar[bool] = False  # If true, seats read what another wrote before their first ballot.
    _pools_private: ClassVar[bool] = False  # If true, seats also read the reasons of those that have private text.
    _orders_options: ClassVar[bool] = False  # If false, each seat is shown its own rotation of the labels.
    _applies_veto: ClassVar[bool] = False  # If false, consent is a ballot in the phase "vote".
    _refusing_keys: ClassVar[Collection[str]] = ()  # Those of ballots that let nothing through.

    def rounds_under(self, rule: Rule, stable: int) -> int:
        """For the library's own use: `rounds`, when the council gives none."""
        return default_rounds(self.default_rounds or rule.default_rounds or self._usual_rounds, stable)

    def for_private(self, private: Mapping[str, str]) -> Self:
        """For the library's own classes: one that must know the seats' private texts returns a copy."""
        return self

    def _private_as_shown(self, seat: str) -> Mapping[str, str]:
        """What a seat reads in the place of its private text, in the phases where that differs."""
        return {}

    def for_question(self, question: Question) -> Self:
        """A protocol whose jobs need the question returns a copy that holds it."""
        return self

    def reader_checking(self, source: Source, answer: Reader[Any]) -> Reader[Any]:
        """For the library's own classes: one that looks values up in a `source` returns a reader that holds it."""
        return answer

    def script(self, settings: Settings, seed: int) -> Script:
        """The pure part. It may depend only on its arguments and on its options."""
        return Vote(settings, seed).script()

    def check(self, settings: Settings) -> None:
        """Raise `ValueError` for settings that the protocol cannot serve."""

    def most_calls(self, settings: Settings) -> int:
        """The call bound of L1."""
        return len(settings.seats) * settings.rounds * (1 + settings.retries)

    def most_steps(self, settings: Settings) -> int:
        """How many polls and jobs may follow one another, from which the default deadline is derived."""
        return settings.rounds

    def voters(self, roster: Sequence[str]) -> Sequence[str]:
        """The seats over which quorums are counted."""
        return roster

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        """What reads the reply to `ask`, and gives its request a schema."""
        return answer

    def check_reading(self, ask: Ask, reading: Reading) -> None:
        """For the library's own classes: raise `Unreadable` for a ballot that later prompts could not hold."""

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        """What follows the question in `ask`. Pass anything from `ask.brief` that a seat wrote through `quote`."""
        return self.reader(ask, answer).instructions

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        """A bound on `instructions`, less the brief, for the budget."""
        return len(answer.instructions.encode())

    def explain(self, verdict: Verdict) -> Iterable[str]:
        return differing_fields(verdict) if verdict.result == "split" else ()

    def ballots_in_words(self, verdict: Verdict) -> Mapping[Call, str]:
        """What `explain()` shows in the place of a ballot's value, by `ballot.call`. Others are shown as they are."""
        return {}

    def jobs(self, settings: Settings, seed: int, answer: Reader[Any]) -> Mapping[str, Callable[[Any], Any]]:
        """What runs each `Job`: a function, sync or async, from JSON data to JSON data."""
        fixed = getattr(settings.rule, "seed", None)
        if fixed is None:
            return {"draw": lambda _: secrets.randbits(63)}
        return {"draw": lambda _: mix(fixed, seed)}


def check_settings(protocol: Protocol, settings: Settings) -> None:
    """For the library's own use: raise `ValueError` if the protocol cannot count ballots in this way."""
    support_of(protocol).require(settings.features, len(settings.seats))
    protocol.check(settings)


def script_of(protocol: Protocol, settings: Settings, seed: int) -> Script:
    """For the library's own drivers: the script under the veto, of which a protocol need know nothing."""
    script = protocol.script(settings, seed)
    if protocol._briefs_voters or "S4" in protocol.gives_up:  # noqa: SLF001
        script = _withstanding_no_liar(script)
    if settings.confirms_overflow:
        script = with_second_word(script)
    if settings.veto is None or protocol._applies_veto:  # noqa: SLF001
        return script
    return with_consent(script, settings)


def _withstanding_no_liar(script: Script) -> Script:
    """With no sealed ballot, nothing shows that the honest seats would have chosen the value by themselves."""
    ruling = yield from script
    if not isinstance(ruling.result, Winner):
        return ruling
    return replace(ruling, result=replace(ruling.result, withstands=0, briefed=True))
