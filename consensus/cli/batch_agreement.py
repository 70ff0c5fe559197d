"""Signs, with no label, that a batch's decisions are worth little however many there are."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

from consensus.charter import Charter
from consensus.explain import first_few, printable
from consensus.machine.events import Voted
from consensus.machine.verdict import Verdict, opening_ballots
from consensus.protocols.ranking.ballots import has_tie
from consensus.protocols.ranking.script import RANK, REVERSE
from consensus.rules.calibrated.script import Weighted

FEWEST_ROWS = 20
MOST_ROWS = 5000  # These are plenty, and bound the memory.
MOST_SEATS = 30  # Each is compared with each.
NEARLY_ALWAYS = 0.9
LEAST_KAPPA = 0.15  # Two seats that are each right on 70% of yes-or-no questions have 0.16.
MAX_NAMED = 5
_CHECK = "Check a sample before you rely on the results, with `consensus review {journal} --sample 50`."


def should_agree(charter: Charter) -> bool:
    """Estimates and drafts are not meant to be equal, and a profile already knows which seats guess."""
    settings = charter.settings
    is_exact = charter.protocol.name in ("vote", "ranking") and not settings.estimate
    return is_exact and not isinstance(settings.rule, Weighted)


class AgreementWatch:
    def __init__(self, *, should_agree: bool) -> None:
        self._should_agree = should_agree
        self._rows = 0
        self._answers: defaultdict[str, Counter[int]] = defaultdict(Counter)  # By seat, and by the hash of a key.
        self._met: Counter[tuple[str, str]] = Counter()  # How often two seats were both heard.
        self._agreed = 0
        self._read_twice: Counter[str] = Counter()
        self._swayed: Counter[str] = Counter()
        self._tied: Counter[str] = Counter()
        self._is_ranking = False

    def hear(self, verdict: Verdict) -> None:
        ballots = list(opening_ballots(verdict).values())[:MOST_SEATS]
        if not ballots or self._rows == MOST_ROWS:
            return
        self._rows += 1
        self._is_ranking = ballots[0].call.phase == RANK
        answers = {ballot.call.seat: hash(self._answer_in(ballot)) for ballot in ballots}
        for seat, answer in answers.items():
            self._answers[seat][answer] += 1
        # Every pair counts once. A mean of rows would be too high where a quorum cuts a row short.
        for one, other in combinations(answers, 2):
            self._met[one, other] += 1
            if answers[one] == answers[other]:
                self._agreed += 1
        self._compare_orders(verdict)

    def _answer_in(self, ballot: Voted) -> str:
        """Of a ranking, its first place. Even good judges seldom agree on all of a long one."""
        return str(json.loads(ballot.value)[0]) if self._is_ranking else ballot.key

    def _compare_orders(self, verdict: Verdict) -> None:
        forward = {ballot.call.seat: ballot.value for ballot in verdict.ballots if ballot.call.phase == RANK}
        backward = {ballot.call.seat: ballot.value for ballot in verdict.ballots if ballot.call.phase == REVERSE}
        self._tied.update(seat for seat, value in forward.items() if has_tie(json.loads(value)))
        for seat, value in backward.items():
            self._read_twice[seat] += 1
            if json.loads(value)[0] != json.loads(forward[seat])[0]:
                self._swayed[seat] += 1

    def warnings(self, journal: str) -> list[str]:
        signs = [*self._of_chance(), *self._of_fixed_answers(), *self._of_position()]
        return [*(f"Warning: {sign}" for sign in signs), _CHECK.format(journal=journal)] if signs else []

    def _of_chance(self) -> Iterator[str]:
        """By Cohen's kappa, over all pairs of seats together."""
        pairs = self._met.total()
        if not self._should_agree or self._rows < FEWEST_ROWS or pairs < FEWEST_ROWS:
            return
        by_chance = sum(times * self._chance_of_agreeing(*seats) for seats, times in self._met.items()) / pairs
        if by_chance >= NEARLY_ALWAYS:  # They have fixed answers, which is said next.
            return
        observed = self._agreed / pairs
        if (observed - by_chance) / (1 - by_chance) < LEAST_KAPPA:
            yield (
                f"the seats agree hardly more than chance: two give the same answer {observed:.0%} of the time, "
                f"and guessing would give {by_chance:.0%}. A quorum of such seats means little."
            )

    def _chance_of_agreeing(self, one: str, other: str) -> float:
        ones, others = self._answers[one], self._answers[other]
        return sum(times * others[answer] for answer, times in ones.items()) / (ones.total() * others.total())

    def _of_fixed_answers(self) -> Iterator[str]:
        fixed = []
        for seat, answers in self._answers.items():
            # One candidate may well be better throughout, so in a ranking only ties count.
            times = self._tied[seat] if self._is_ranking else max(answers.values())
            if answers.total() >= FEWEST_ROWS and times >= NEARLY_ALWAYS * answers.total():
                fixed.append(_with_count(seat, times, answers.total()))
        if fixed:
            yield (
                f"nearly always the same answer came from {first_few(fixed, MAX_NAMED)}. "
                "Unless the rows really are so alike, such a seat is not reading them."
            )

    def _of_position(self) -> Iterator[str]:
        swayed = [
            _with_count(seat, self._swayed[seat], rows)
            for seat, rows in self._read_twice.items()
            if rows >= FEWEST_ROWS and self._swayed[seat] >= NEARLY_ALWAYS * rows
        ]
        if swayed:
            yield f"nearly always, reversing the options changed the favourite of {first_few(swayed, MAX_NAMED)}."


def _with_count(seat: str, times: int, rows: int) -> str:
    return f"{printable(seat, 60)} ({times:,} of {rows:,} rows)"
