"""What `decide` returns."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Generic, Literal, NoReturn, TypeVar

from consensus.answers.finite import finite
from consensus.explain import Commentary, commentary_on, doubts, explain
from consensus.machine.budget import Usage
from consensus.machine.cost import Cost, bound_or_none
from consensus.machine.events import Voted
from consensus.machine.plugin import Plugin
from consensus.machine.verdict import OBJECTED, PARTS, PROBABILITY, Fault, Reason, Verdict, Winner

T_co = TypeVar("T_co", covariant=True)

_IN_DOUBTS = ("herded", "one_model", "unsupported")  # Details of the agreed parts that are given only as sentences.
_GIVEN_APART = (PARTS, OBJECTED, PROBABILITY)
_OF_A_WINNER = ("rule", "support", "withstands", "herded", "author")


@dataclass(frozen=True, slots=True)
class Ballot:
    """What one seat answered in one round. Ballots with the same `key` agree."""

    seat: str
    round: int
    value: Any
    key: str
    reason: str
    phase: str = "vote"


@dataclass(frozen=True, kw_only=True)
class _Outcome:
    id: str
    rounds: int
    ballots: tuple[Ballot, ...] = field(repr=False)
    tally: Mapping[str, int]
    faults: tuple[Fault, ...] = field(repr=False)
    usage: Usage
    details: Mapping[str, Any] = field(repr=False)
    _verdict: Verdict = field(repr=False, compare=False)
    _commentary: Commentary = field(default=Commentary(), repr=False, compare=False)

    def __bool__(self) -> NoReturn:
        raise TypeError('An outcome has no truth value, since it may be a decided "no". Test outcome.decided.')

    @property
    def most_dollars(self) -> float:
        """`usage.dollars`, plus the ceiling of each call that reported no cost. Infinite if such a call had none."""
        return Cost.of(self._verdict).most

    @property
    def refusals(self) -> int:
        """Requests that a rate limit turned away unbilled. They are not in `usage.calls`."""
        return self._verdict.refusals

    @property
    def partial(self) -> Any:
        """Under `Fields` or `Ranking`, all that was agreed, as JSON data. `None` if too few seats answered."""
        return self.details.get(PARTS, {}).get("partial")

    @property
    def preference(self) -> dict[str, float]:
        """Under `Ranking`, each option's share of all the comparisons, decided or not. A liar can tip a share."""
        return self._by_path("preference")

    @property
    def probability(self) -> float | None:
        """Under `Calibrated`, the chance that the value is right, as the labels taught it. Otherwise `None`."""
        return self.details.get(PROBABILITY)

    @property
    def suggested(self) -> Any:
        """`partial`, with a guess wherever one is likely enough. A guess is not agreed, and a liar can choose it."""
        parts = self.details.get(PARTS, {})
        return parts["suggested"] if "suggested" in parts else copy.deepcopy(self.partial)

    @property
    def confidence(self) -> dict[str, float]:
        """Under `Fields`, a score from 0 to 1 for each agreed or suggested path. Check the lowest first."""
        return self._by_path("confidence")

    @property
    def evidence(self) -> dict[str, dict[str, int] | None]:
        """For each path that was looked up, its "start", "end" and "page" in the source, or `None` if it has none."""
        return self._by_path("evidence")

    @property
    def quotations(self) -> dict[str, str]:
        """For each path that was found in the source, the line in which it stands."""
        return self._by_path("quotations")

    @property
    def disputed(self) -> dict[str, list[dict[str, Any]]]:
        """For each disputed path, the rivals: each has a "value" and the "seats" that wrote it."""
        return self._by_path("disputed")

    @property
    def field_support(self) -> dict[str, int]:
        """For each agreed path, how many seats backed its value."""
        return self._by_path("field_support")

    @property
    def not_agreed(self) -> dict[str, str]:
        """The paths whose value a liar may have chosen, each with the cause. The path "" is the whole value."""
        causes = dict(self._by_path("not_agreed"))
        result = self._verdict.result
        if isinstance(result, Winner):
            causes |= dict.fromkeys(result.not_agreed, "few_wrote")
        return causes

    @property
    def doubts(self) -> list[str]:
        """A sentence for each thing that qualifies the value, or `partial`. Show them wherever you show that."""
        return doubts(self._verdict)

    @property
    def refused(self) -> Any:
        """What a veto or a review of tool calls turned down, as JSON data. `None` if nothing was."""
        return self.details.get(OBJECTED, {}).get("refused")

    @property
    def refused_by(self) -> list[dict[str, Any]]:
        """Who objected to `refused`: each has a "seat", its "reason", and whether it has a "veto"."""
        return list(self.details.get(OBJECTED, {}).get("refused_by", ()))

    def _by_path(self, name: str) -> dict[str, Any]:
        found: dict[str, Any] = self.details.get(PARTS, {}).get(name, {})
        return found

    def explain(self) -> str:
        """Who voted what, what failed and why it ended, as text that is safe to print."""
        return explain(self._verdict, self._commentary)

    def to_dict(self) -> dict[str, Any]:
        """The outcome as JSON data. `value` is null when undecided, and `reason` when decided."""
        parts = self.details.get(PARTS, {})
        if "confidence" in parts:
            parts = {"evidence": {}, "quotations": {}, **parts, "suggested": self.suggested}
        return {
            "id": self.id,
            **_result_as_data(self._verdict.result),
            "rounds": self.rounds,
            "tally": dict(self.tally),
            "ballots": [_ballot_as_data(ballot) for ballot in self._verdict.ballots],
            "faults": [asdict(fault) for fault in self.faults],
            "usage": {**asdict(self.usage), "tokens": self.usage.tokens},
            "most_dollars": bound_or_none(self.most_dollars),
            "refusals": self.refusals,
            "details": {name: detail for name, detail in self.details.items() if name not in _GIVEN_APART},
            "probability": self.probability,
            **self.details.get(OBJECTED, {}),
            **{name: part for name, part in parts.items() if name not in _IN_DOUBTS},
            "not_agreed": self.not_agreed,
            "doubts": self.doubts,
        }

    def to_json(self, *, indent: int | None = None) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(finite(self.to_dict()), indent=indent)


@dataclass(frozen=True, kw_only=True)
class Decided(_Outcome, Generic[T_co]):
    """A value, and the number of liars that its guarantee `withstands`."""

    __match_args__ = ("value",)
    decided: ClassVar[Literal[True]] = True

    value: T_co
    rule: str
    support: int
    withstands: int
    herded: bool
    author: str


@dataclass(frozen=True, kw_only=True)
class Undecided(_Outcome):
    """No value could be decided safely."""

    __match_args__ = ("reason",)
    decided: ClassVar[Literal[False]] = False

    reason: Reason


Outcome = Decided[T_co] | Undecided


def _result_as_data(result: Winner | Reason) -> dict[str, Any]:
    if not isinstance(result, Winner):
        return {"decided": False, "value": None, "reason": result, **dict.fromkeys(_OF_A_WINNER)}
    described = {name: getattr(result, name) for name in _OF_A_WINNER}
    return {"decided": True, "value": json.loads(result.value), "reason": None, **described}


def _ballot_as_data(ballot: Voted) -> dict[str, Any]:
    return {**ballot.call._asdict(), "value": json.loads(ballot.value), "key": ballot.key, "reason": ballot.reason}


def verdict_of(outcome: Outcome[Any]) -> Verdict:
    """For the library's own front ends. The machine's record is no part of an outcome's public interface."""
    return outcome._verdict  # noqa: SLF001


def outcome_of(
    id: str, verdict: Verdict, plugins: Iterable[Plugin], load: Callable[[str], Any] = json.loads
) -> Outcome[Any]:
    """`load` turns a stored answer into a typed one. Ballots of a protocol's other phases stay JSON data."""
    ballots = []
    for voted in verdict.ballots:
        seat, round, _, phase = voted.call
        is_typed = phase == "vote" and voted.value != "null"
        value = load(voted.value) if is_typed else json.loads(voted.value)
        ballots.append(Ballot(seat, round, value, voted.key, voted.reason, phase))
    shared: dict[str, Any] = {
        "id": id,
        "rounds": verdict.rounds,
        "ballots": tuple(ballots),
        "tally": verdict.tally,
        "faults": verdict.faults,
        "usage": verdict.usage,
        "details": verdict.details,
        "_verdict": verdict,
        "_commentary": commentary_on(verdict, plugins),
    }
    won = verdict.result
    if not isinstance(won, Winner):
        return Undecided(reason=won, **shared)
    return Decided(
        value=load(won.value),
        rule=won.rule,
        support=won.support,
        withstands=won.withstands,
        herded=won.herded,
        author=won.author,
        **shared,
    )
