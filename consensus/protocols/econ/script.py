"""ECON's script: a strategy, sealed executors, and a commitment that their ballots confirm or refuse."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from consensus.machine.digest import MAX_REASON_CHARS, MAX_VALUE_CHARS, quoted_size, told_apart
from consensus.machine.events import Voted
from consensus.machine.settings import Pick, Settings
from consensus.machine.steps import Job, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import Reason, Ruling, Winner
from consensus.machine.vote import Vote

MAX_CLUSTER = 4
MAX_STRATEGY_TOKENS = 70
DRAFTS = ("", "-2", "-3")
SETTLED_ACTIONS = 0.08
TEMPERATURES, TOP_PS = (0.1, 2.0), (0.1, 0.9)
ON_TRUST = "coordinator"  # The rule of an outcome whose commitment the ballots did not confirm.
REFUSED = "refused_commitments"  # In `details`.

# Stands in for a tokeniser, which would differ from seat to seat.
_TOKEN = re.compile(r"[A-Za-z]{1,10}|[0-9]{1,3}|\S")

T = TypeVar("T")
Action = list[float] | None  # Temperature and top-p; with none, a seat samples as it was set up to.


def dealt(executors: Sequence[T], clusters: int) -> list[Sequence[T]]:
    """Consecutive runs whose sizes differ by one at most."""
    size = len(executors)
    return [executors[size * place // clusters : size * (place + 1) // clusters] for place in range(clusters)]


@dataclass(frozen=True)
class Roles:
    """Who coordinates whom. `clusters` maps local coordinators to their executors, and is empty when flat."""

    coordinator: str
    clusters: Mapping[str, Sequence[str]]


class EconVote(Vote):
    """A vote whose rounds, the passes, are all sealed. With `controlled`, a job picks how each executor samples.

    With `trusting`, a commitment needs no ballots, as in the paper.
    """

    draws_early = False

    def __init__(self, settings: Settings, seed: int, roles: Roles, *, controlled: bool, trusting: bool) -> None:
        super().__init__(settings, seed)
        self._roles, self._controlled, self._trusting = roles, controlled, trusting
        self._committed: dict[str, Voted] = {}  # The latest commitment to each key.
        self._strategies = dict.fromkeys(settings.seats, "")
        self._actions: list[Action] = []
        self._passes: list[dict[str, Any]] = []
        self._leaders: list[str | None] = []  # Each pass's commitment if it counts, or else its quorum.
        self._backed: list[bool] = []

    def script(self) -> Script:
        yield from self._plan()
        self._actions = yield from self._next_actions()
        ruling = yield from super().script()
        result = ruling.result
        if isinstance(result, Winner):
            result = replace(result, herded=False)  # No executor ever sees another.
        details = {**ruling.details, **self._record()}
        if refused := self._refused(result):
            details[REFUSED] = refused
        return Ruling(result=result, tally=ruling.tally, details=details)

    def poll(self, tally: Tally) -> Poll:
        """Every executor is heard, so that the commitment does not depend on who was quick (S5)."""
        briefs = dict[str, dict[str, Any]]()
        for seat, action in zip(tally.seats, self._actions, strict=True):
            briefs[seat] = {"strategy": self._strategies[seat]}
            if action is not None:
                briefs[seat]["sampling"] = {"temperature": action[0], "top_p": action[1]}
        added = max(map(quoted_size, briefs.values()))
        poll = Poll(tally, brief=briefs.__getitem__, added_bytes=added, fewest=self.settings.tolerate + 1)
        poll.enough = lambda: self.has_enough(tally)
        return poll

    def hear(self, tally: Tally) -> Steps[bool]:
        yield from super().hear(tally)
        commitment, scores = yield from self._commit(tally)
        self._passes.append(_pass_record(tally, self._actions, commitment, scores))
        # S2, unless trusting: f liars and every coordinator cannot back a value that no honest executor holds.
        self._backed.append(commitment is not None and tally.counts.get(commitment, 0) > self.settings.tolerate)
        leads = self._backed[-1] or (self._trusting and commitment is not None)
        self._leaders.append(commitment if leads else tally.winner)
        return not tally.pending

    def winner(self, tally: Tally) -> tuple[str, str] | None:
        leader, stable = self._leaders[-1], self.settings.stable
        if leader is None or self._leaders[-stable:] != [leader] * stable:
            return None
        is_committed = any(one["commitment"] == leader for one in self._passes[-stable:])
        if self._trusting and is_committed:
            return leader, "commitment" if self._is_confirmed(tally, leader) else ON_TRUST
        if not self.settings.rule.quorum_decides:
            return None
        return leader, "commitment" if any(self._backed[-stable:]) else "quorum"

    def goes_on(self) -> Steps[bool]:
        """Without a leader, it stops once the commitment or the sampling repeats."""
        *earlier, last = (one["commitment"] for one in self._passes)
        if self._leaders[-1] is None and last is not None and earlier[-1:] == [last]:
            return False
        before, self._actions = self._actions, (yield from self._next_actions())
        return self._leaders[-1] is not None or not _settled(before, self._actions)

    def _is_confirmed(self, tally: Tally, key: str) -> bool:
        """Whether the commitment would have been decided without trusting the coordinator."""
        settings = self.settings
        is_backed = all(_backers(one, key) > settings.tolerate for one in self._passes[-settings.stable :])
        is_in_range = not self._guards_range or tally.round == 1 or self._is_in_safe_interval(key)
        return is_backed and is_in_range and settings.rule.quorum_decides

    def _conclude(self, tally: Tally, pick: Pick | Reason, rule: str) -> Ruling:
        if rule != ON_TRUST or not isinstance(pick, Pick):
            return super()._conclude(tally, pick, rule)
        commitment = self._committed[pick.key]
        winner = Winner(
            key=pick.key,
            # Cut out as text, since parsing would round a long number.
            value=commitment.value.removeprefix('{"answer": ').rpartition(', "scores": ')[0],
            author=commitment.call.seat,
            round=tally.round,
            rule=rule,
            support=tally.counts.get(pick.key, 0),
            withstands=0,
        )
        return Ruling(result=winner, tally=tally.standings())

    def _refused(self, result: Winner | Reason) -> list[dict[str, Any]]:
        """Each commitment to another value than the result, with the cause."""
        settings, refused = self.settings, []
        for number, one in enumerate(self._passes, 1):
            if (key := one["commitment"]) is None or (isinstance(result, Winner) and result.key == key):
                continue
            backers, running = _backers(one, key), self._leaders[-settings.stable :]
            if not self._trusting and not settings.rule.quorum_decides:
                cause, needs = "rule", None
            elif not self._trusting and backers <= settings.tolerate:
                cause, needs = "unbacked", settings.tolerate + 1
            elif result in ("budget", "deadline") and key == next(filter(None, reversed(self._leaders)), None):
                continue  # It was still leading.
            elif running != [key] * settings.stable:
                cause, needs = "unstable", settings.stable
            else:
                cause, needs = "out_of_range", None
            refused.append({"pass": number, "key": key, "backers": backers, "cause": cause, "needs": needs})
        return refused

    def _record(self) -> dict[str, Any]:
        return {"strategies": self._strategies, "passes": self._passes}

    def _plan(self) -> Steps[None]:
        roles = self._roles
        overall = (yield from self._draft("strategy", [roles.coordinator], {})).get(roles.coordinator, "")
        self._strategies = dict.fromkeys(self.settings.seats, overall)
        local = yield from self._draft("local-strategy", list(roles.clusters), {"strategy": overall})
        for seat, strategy in local.items():
            self._strategies |= dict.fromkeys(roles.clusters[seat], f"{overall} {strategy}".strip())

    def _draft(self, phase: str, seats: list[str], brief: Mapping[str, Any]) -> Steps[dict[str, str]]:
        """A strategy that is too long is asked for again, twice at most, and then cut."""
        drafts: dict[str, str] = {}
        for draft in DRAFTS:
            briefs = {seat: {"task": "strategy", **brief, "shorter": bool(draft)} for seat in seats}
            heard = yield from self._consult(phase + draft, 1, briefs)
            written = {seat: " ".join(json.loads(ballot.value).split()) for seat, ballot in heard.items()}
            drafts |= {seat: _cut(text) for seat, text in written.items()}
            seats = [seat for seat, text in written.items() if text != drafts[seat]]
        return drafts

    def _next_actions(self) -> Steps[list[Action]]:
        """Whatever the controller returns, a seat gets settings within the limits, or none."""
        executors, chosen = len(self.settings.seats), None
        if self._controlled:
            yield (job := Job("controller", json.dumps(self._record())))
            chosen = json.loads(job.result or "null")
        if not isinstance(chosen, list) or len(chosen) != executors:
            return [None] * executors
        return [_checked(action) for action in chosen]

    def _commit(self, tally: Tally) -> Steps[tuple[str | None, dict[str, float]]]:
        """The commitment's key, and each executor's score from the coordinator that read its answer."""
        roles, scores = self._roles, dict[str, float]()

        def merge(phase: str, shown: Mapping[str, list[Voted]]) -> Steps[dict[str, Voted]]:
            briefs = {seat: {"task": "commitment", "answers": _shown(b)} for seat, b in shown.items() if b}
            heard = yield from self._consult(phase, tally.round, briefs)
            for seat, merged in heard.items():
                scored = zip(shown[seat], json.loads(merged.value)["scores"], strict=False)
                scores.update({b.call.seat: score for b, score in scored if b.call.phase == "vote"})
            return heard

        ballots = tally.ballots
        below = {seat: [ballots[e] for e in cluster if e in ballots] for seat, cluster in roles.clusters.items()}
        local = yield from merge("local-commitment", below)
        # A cluster whose coordinator failed is represented by its own ballots.
        passed_up = [ballot for seat in below for ballot in ([local[seat]] if seat in local else below[seat])]
        final = yield from merge("commitment", {roles.coordinator: passed_up or tally.in_roster_order()})
        self._committed |= {ballot.key: ballot for ballot in final.values()}
        return final[roles.coordinator].key if final else None, scores

    def _consult(self, phase: str, number: int, briefs: Mapping[str, Mapping[str, Any]]) -> Steps[dict[str, Voted]]:
        """Hear some coordinators. Their replies are counted toward nothing."""
        tally = Tally(list(briefs), len(briefs) + 1, number)
        if briefs:
            added = max(map(quoted_size, briefs.values()))
            limit = yield Poll(tally, phase, brief=briefs.__getitem__, added_bytes=added, is_optional=True)
            self.limit = self.limit or limit
        return {ballot.call.seat: ballot for ballot in tally.in_roster_order()}


def _backers(recorded_pass: Mapping[str, Any], key: str) -> int:
    return sum(executor["key"] == key for executor in recorded_pass["executors"].values())


def _cut(strategy: str) -> str:
    for number, token in enumerate(_TOKEN.finditer(strategy)):
        if number == MAX_STRATEGY_TOKENS:
            return strategy[: token.start()].rstrip()
    return strategy


def _shown(ballots: Sequence[Voted]) -> list[dict[str, Any]]:
    """A long answer is cut, around the places where it differs from the others."""
    answers = [json.loads(b.value) if b.call.phase == "vote" else json.loads(b.value)["answer"] for b in ballots]
    texts = [json.dumps(answer, ensure_ascii=False) for answer in answers]
    for place, text in enumerate(texts):
        if len(text) > MAX_VALUE_CHARS:
            answers[place] = told_apart(text, texts, MAX_VALUE_CHARS)[:MAX_VALUE_CHARS] + "…"
    return [{"reason": b.reason[:MAX_REASON_CHARS], "answer": it} for b, it in zip(ballots, answers, strict=True)]


def _checked(action: object) -> Action:
    match action:
        case [int() | float() as temperature, int() | float() as top_p]:
            if TEMPERATURES[0] <= temperature <= TEMPERATURES[1] and TOP_PS[0] <= top_p <= TOP_PS[1]:
                return [round(float(temperature), 3), round(float(top_p), 3)]
    return None


def _settled(before: list[Action], after: list[Action]) -> bool:
    """Whether a controller would have every executor sample much as it just did."""
    return all(
        old is not None and new is not None and max(abs(old[0] - new[0]), abs(old[1] - new[1])) < SETTLED_ACTIONS
        for old, new in zip(before, after, strict=True)
    )


def _pass_record(
    tally: Tally, actions: list[Action], commitment: str | None, scores: Mapping[str, float]
) -> dict[str, Any]:
    keys = tally.keys_by_seat()
    executors = {
        seat: {"action": action, "key": keys.get(seat), "score": scores.get(seat)}
        for seat, action in zip(tally.seats, actions, strict=True)
    }
    return {"commitment": commitment, "executors": executors}
