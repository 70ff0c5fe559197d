"""`Ranking(...)`: an order of options as an answer type, and the protocol that decides it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from consensus.answers.canonical import storable
from consensus.answers.kinds import Answer, Options
from consensus.answers.reader import Reader
from consensus.explain import printable
from consensus.machine.effects import Ask
from consensus.machine.events import Call, Voted
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import Feature, Support
from consensus.machine.verdict import PARTS, Verdict, Winner
from consensus.protocol import Protocol
from consensus.protocols.ranking.ballots import has_tie, in_words
from consensus.protocols.ranking.comparisons import Comparisons, Groups
from consensus.protocols.ranking.readers import RankingReader
from consensus.protocols.ranking.script import Contest

MAX_OPTIONS = 100
MAX_LABEL_CHARS = 30  # A longer option is a text, even in a list.
MAX_TEXT_CHARS = 5_000_000  # Of all the options together.


class Ranking(Answer[list[str]]):
    """The first `top` of `options`, which are labels or a mapping from names to texts.

    Without them, each call of `decide` gives its own. With `both_ways`, each seat is also asked in the reverse order.
    By default, texts are ranked both ways and labels are not.
    """

    is_decided_in_parts = True

    def __init__(
        self, options: Options | None = None, *, top: int | None = None, both_ways: bool | None = None
    ) -> None:
        if top is not None and (type(top) is not int or top < 1):
            raise ValueError(f"top is how many places are wanted, from 1 up; got {top!r}.")
        self.options = None if options is None else _checked(options)
        self.top = top
        self.both_ways = None if both_ways is None else bool(both_ways)
        if self.options is not None and top is not None and top > len(self.options):
            raise ValueError(f"top={top} is more than the {len(self.options)} options. Lower it, or leave it out.")

    def __repr__(self) -> str:
        return f"Ranking({self.options and list(self.options)}, top={self.top}, both_ways={self.both_ways})"

    def with_options(self, options: Options) -> "Ranking":
        """A question with fewer options than `top` has all of them ranked."""
        checked = _checked(options)
        return Ranking(checked, top=self.top and min(self.top, len(checked)), both_ways=self.both_ways)

    def reader(self) -> Reader[list[str]] | None:
        if self.options is None:
            return None
        return RankingReader(
            list(self.options), list(self.options.values()) if isinstance(self.options, dict) else None
        )

    def protocol(self) -> Protocol:
        names = list(self.options or ())
        are_texts = isinstance(self.options, dict) or any(len(name) > MAX_LABEL_CHARS for name in names)
        same = _same_texts(self.options) if isinstance(self.options, dict) else []
        if self.both_ways is None and are_texts:
            return RankingProtocol(names, self.top, same=same)
        return RankingProtocol(names, self.top, bool(self.both_ways), same)


def _same_texts(texts: Mapping[str, str]) -> list[list[str]]:
    names_by_text: dict[str, list[str]] = {}
    for name, text in texts.items():
        names_by_text.setdefault(text, []).append(name)
    return [names for names in names_by_text.values() if len(names) > 1]


def _checked(options: Options) -> list[str] | dict[str, str]:
    if isinstance(options, str | bytes | set | frozenset) or not isinstance(options, Iterable):
        raise ValueError(
            "Give the options as a list of labels, or a mapping such as {'old': old_text, 'new': new_text}."
        )
    names = list(options)
    if not 2 <= len(names) <= MAX_OPTIONS:
        raise ValueError(f"A ranking needs from 2 to {MAX_OPTIONS} options; got {len(names):,}.")
    for name in names:
        if not isinstance(name, str) or not name.strip() or storable(name) != name:
            raise ValueError(f"An option's name must be some text; got {name!r:.80}.")
        if names.count(name) > 1:
            raise ValueError(f"The option {name!r:.80} is given twice. List each option once.")
    texts = [options[name] for name in names] if isinstance(options, Mapping) else names
    for name, text in zip(names, texts, strict=True):
        if not isinstance(text, str):
            raise ValueError(f"The option {name!r:.80} must map to its text; got {type(text).__name__}.")
    if sum(map(len, texts)) > MAX_TEXT_CHARS:
        raise ValueError(f"The options are over {MAX_TEXT_CHARS:,} characters in all. Shorten them.")
    return dict(zip(names, map(storable, texts), strict=True)) if isinstance(options, Mapping) else names


@dataclass(frozen=True)
class RankingProtocol(Protocol):
    """It knows the options' names, and which have the `same` text. The texts stay with the reader."""

    options: Sequence[str]
    top: int | None
    both_ways: bool = True
    same: Groups = ()

    name = "ranking"
    selectable = False
    default_rounds = 1
    _orders_options = True
    _supports = Support(
        "Ranking decides each pair of options by a quorum of sealed ballots",
        Feature.ANY_ANSWER | Feature.WEIGHTS | Feature.STAGED | Feature.TEMPORAL,
    )

    @property
    def _readings(self) -> int:
        return 2 if self.both_ways else 1

    def describe(self) -> dict[str, Any]:
        described = {"options": list(self.options), "top": self.top, "both_ways": self.both_ways}
        return {**described, "same": [list(group) for group in self.same]} if self.same else described

    def comparisons(self, ballots: Iterable[Voted] = ()) -> Comparisons:
        comparisons = Comparisons(self.options, self._readings, self.same)
        for ballot in ballots:
            comparisons.add(ballot.call.seat, json.loads(ballot.value))
        return comparisons

    def script(self, settings: Settings, seed: int) -> Script:
        return Contest(settings, seed, self.comparisons(), self.top or len(self.options)).script()

    def most_calls(self, settings: Settings) -> int:
        return len(settings.seats) * self._readings * (1 + settings.retries)

    def most_steps(self, settings: Settings) -> int:
        return self._readings + 1  # One to spare, since a poll that is not the last gets only half of the time left.

    def reader(self, ask: Ask, answer: Reader[Any]) -> RankingReader:
        return cast(RankingReader, answer).shown(ask.brief["order"])

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        return self.reader(ask, answer).prompt()

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        return len(cast(RankingReader, answer).prompt().encode())

    def ballots_in_words(self, verdict: Verdict) -> Mapping[Call, str]:
        orders = {ballot.call: json.loads(ballot.value) for ballot in verdict.ballots}
        return {call: in_words(order) for call, order in orders.items() if has_tie(order)}

    def explain(self, verdict: Verdict) -> Iterable[str]:
        parts = verdict.details[PARTS]
        if parts["partial"] and not isinstance(verdict.result, Winner):
            yield f"Settled: {printable(', '.join(parts['partial']), 400)}."
        if tied := parts.get("tied"):
            has_one_text = any(set(tied) <= set(group) for group in self.same)
            how = "have the same text" if has_one_text else "tie"
            yield f"For place {len(parts['partial']) + 1}, these {how}: {printable(', '.join(tied), 400)}."
        for place, rivals in parts["disputed"].items():
            yield f"For place {int(place) + 1}, no option beats all the others:"
            for rival in rivals:
                favourite = rival["value"] or (
                    "no favourite that holds both ways" if self.both_ways else "no favourite"
                )
                yield f"  {printable(', '.join(rival['seats']), 200)}: {printable(favourite, 80)}"
        if preference := parts.get("preference"):
            ranked = sorted(preference, key=preference.get, reverse=True)
            shares = ", ".join(f"{printable(option, 40)} {preference[option]:.0%}" for option in ranked)
            yield f"Preference: {printable(shares, 400)}."
