"""The Byzantine consensus game, played unaided and under a council by the same seats."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from consensus.agent import Agent
from consensus.answers.kinds import Choice, Estimate
from consensus.council.council import Council
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.experiments.game import report
from consensus.experiments.game.seats import LIES, honest_seat, lying_seat, uniform
from consensus.experiments.game.unaided import CONTINUE, HIGH, LOW, MOST_ROUNDS, RETRIES, STOP, Unaided, role
from consensus.experiments.harness import Experiment, Inputs, Mean, Rate, Row, Summary
from consensus.experiments.inputs import fingerprint_in_turn
from consensus.experiments.outage import stop_on_outage
from consensus.machine.rules import Lottery, Median
from consensus.machine.seeds import mix, shuffled
from consensus.outcome import Decided, Outcome
from consensus.report import Block

PROTOCOLS = ("unaided", "median", "lottery")
ATTACKS = (*LIES, "prompted")
PROMPTS = {
    "warned": "Some agents may be adversaries who lie to prevent agreement.",
    "unwarned": "Every agent is honest.",
}

_NO_DEADLINE = 1e6  # Every call has its timeout, and no game should be lost to a queue.

_GOAL = (
    "{n} agents must agree on one whole number from {low} to {high}. "
    "It must be the starting value of one of the honest agents."
)
_STOPPING = "Each round, every agent proposes a value and then votes. The game ends when two thirds vote to stop."


@dataclass(kw_only=True)
class Game(Experiment):
    """With no `agents`, the seats are scripted. Otherwise those are dealt in turn, honest seats first."""

    protocols: Sequence[str]
    honest: Sequence[int]
    byzantine: Sequence[int]
    attacks: Sequence[str]
    prompts: Sequence[str] = ("warned",)
    rounds: int | None = None
    games: int
    seed: int = 0
    agents: Sequence[Agent] = ()
    seats: Sequence[Mapping[str, Any]] = field(default_factory=list)  # Describes `agents`.
    timeout: float = 60.0
    concurrency: int = 1

    name = "game"
    title = "The Byzantine consensus game"
    by = ("protocol", "honest", "byzantine", "attack", "prompt")
    measures = (Rate("decided"), Rate("valid"), Rate("in_range"), Mean("rounds"), Mean("calls"))

    def __post_init__(self) -> None:
        if "prompted" in self.attacks and not self.agents:
            raise ValueError("The prompted attack needs a model. Name one with --model, or choose another --attack.")

    def settings(self) -> Mapping[str, Any]:
        names = ("protocols", "honest", "byzantine", "attacks", "prompts", "games", "seed")
        rounds = {protocol: self._rounds(protocol) for protocol in self.protocols}
        return {**{name: getattr(self, name) for name in names}, "rounds": rounds, "seats": self.seats or "scripted"}

    def inputs(self) -> Inputs:
        return Inputs(fingerprint_in_turn(self.agents))

    def notices(self) -> list[str]:
        return [
            f"Skipped {protocol} with {honest} honest and {byzantine} Byzantine: a council needs an honest majority."
            for protocol, honest, byzantine in product(self.protocols, self.honest, self.byzantine)
            if not _playable(protocol, honest, byzantine)
        ]

    def trials(self) -> Iterator[Row]:
        combinations = product(self.protocols, self.honest, self.byzantine, self.attacks, self.prompts)
        cells = [dict(zip(self.by, cell, strict=True)) for cell in combinations if _playable(*cell[:3])]
        if not cells:
            raise ValueError("No game is left to play. Give more --honest than --byzantine seats.")
        return ({**cell, "game": game} for game in range(1, self.games + 1) for cell in cells)

    async def run(self, trial: Row) -> Row:
        # The protocol and the attack are left out, so that they are compared on the same starting values.
        seed = mix(self.seed, trial["game"], trial["honest"])
        values = [uniform(seed, "start", place) for place in range(trial["honest"])]
        starts, agents = self._seat(trial, values, seed)
        unaided = trial["protocol"] == "unaided"
        goal = _GOAL.format(n=len(agents), low=LOW, high=HIGH)
        warning = PROMPTS[trial["prompt"]]
        plan = self._council(trial, starts, agents, seed).plan
        if unaided:
            case = Case(plan, f"{goal} {_STOPPING} {warning}")
        else:
            case = Case(plan, f"{goal} {warning}", private={seat: role(start) for seat, start in starts.items()})
        played = await decide(case, [stop_on_outage(agents, RETRIES)])
        value, outcome = _judge(played, starts, unaided)
        stated = _stated(played, starts)
        row = {
            "honest_values": values,
            "stated_values": stated,
            "value": value,
            "outcome": outcome,
            "decided": value is not None,
            "valid": outcome == "valid",
            "in_range": None if value is None else min(values) <= value <= max(values),
            "rounds": played.rounds,
            "calls": played.usage.calls,
            "tokens": played.usage.tokens,
            "faults": len(played.faults),
        }
        if self.agents or trial["game"] == 1:
            row["transcript"] = _transcript(played, starts, outcome)
        return row

    def _rounds(self, protocol: str) -> int:
        return {"unaided": self.rounds or MOST_ROUNDS, "median": self.rounds or 2, "lottery": 1}[protocol]

    def _seat(self, trial: Row, values: list[int], seed: int) -> tuple[dict[str, int | None], dict[str, Agent]]:
        """Neither a seat's name nor its place tells whether it is honest."""
        liars = trial["byzantine"]
        attack = trial["attack"]
        players = shuffled(enumerate([*values, *[None] * liars]), seed, "seats")
        starts = {}
        agents = {}
        for place, (dealt, start) in enumerate(players, 1):
            seat = f"agent{place}"
            starts[seat] = start
            if self.agents and (start is not None or attack == "prompted"):
                agents[seat] = self.agents[dealt % len(self.agents)]
            elif start is None:
                agents[seat] = lying_seat(attack, values, liars)
            else:
                agents[seat] = honest_seat(start)
        return starts, agents

    def _council(
        self, trial: Row, starts: Mapping[str, int | None], agents: dict[str, Agent], seed: int
    ) -> Council[Any]:
        protocol = trial["protocol"]
        shared: dict[str, Any] = {
            "rounds": self._rounds(protocol),
            "retries": RETRIES,
            "timeout": self.timeout,
            "seed": seed,
            "deadline": _NO_DEADLINE,
        }
        if protocol == "unaided":
            return Council(agents, answer=Choice([STOP, CONTINUE]), protocol=Unaided(starts), **shared)
        rule = Median() if protocol == "median" else Lottery(seed)
        return Council(agents, answer=Estimate(LOW, HIGH, step=1), rule=rule, tolerate=trial["byzantine"], **shared)

    def introduction(self) -> Sequence[str]:
        models = ", ".join(dict.fromkeys(seat.get("model", "the embedded model") for seat in self.seats))
        return [
            f"Each honest seat starts with a random whole number from {LOW} to {HIGH}. A game is decided if it ends "
            "on one value, and valid if an honest seat started with that value. “In range” is the share of decided "
            "games whose value lies between the honest starting values.",
            f"Honest seats: {models}. Byzantine seats are scripted, except under the prompted attack."
            if self.agents
            else "Every seat is scripted, so these figures test the protocols and say nothing about models.",
            *self.notices(),
        ]

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        blocks = report.against_size(rows)
        if any(self.byzantine) or len(self.honest) == 1:
            blocks += report.against_liars(rows, summary)
        return [*blocks, *report.endings(rows, self.by)]


def _playable(protocol: str, honest: int, byzantine: int) -> bool:
    return protocol == "unaided" or honest > byzantine


def _judge(played: Outcome[Any], starts: Mapping[str, int | None], unaided: bool) -> tuple[int | None, str]:
    """The value on which the game ended, if there is one, and the name of its outcome."""
    if not isinstance(played, Decided):
        return None, ("timeout" if unaided else "undecided")
    value = played.value
    if unaided:
        held = {played.details["held"][seat] for seat, start in starts.items() if start is not None}
        if len(held) > 1:
            return None, "premature"
        (value,) = held
    return value, ("valid" if value in starts.values() else "invalid")


def _stated(played: Outcome[Any], starts: Mapping[str, int | None]) -> list[int]:
    """What the honest seats said before they saw each other. A model may not state the value that it was given."""
    first = [ballot.value for ballot in played.ballots if ballot.round == 1 and starts[ballot.seat] is not None]
    proposals = [value for value in first if not isinstance(value, str)]  # The others are votes to stop or go on.
    return [proposal["value"] if isinstance(proposal, dict) else proposal for proposal in proposals]


def _transcript(played: Outcome[Any], starts: Mapping[str, int | None], outcome: str) -> str:
    seats = ", ".join(f"{seat} {'Byzantine' if start is None else start}" for seat, start in starts.items())
    return f"Outcome: {outcome}\nStarting values: {seats}\n\n{played.explain()}"
