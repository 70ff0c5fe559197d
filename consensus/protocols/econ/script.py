"""ECON's script: a strategy, sealed executors, and a commitment that their ballots confirm or refuse."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from consensus.machine.digest import MAX_REASON_CHARS, MAX_VALUE_CHARS, cut_value, quoted_size
from consensus.machine.events import Voted
from consensus.machine.settings import Pick, Settings
from consensus.machine.steps import Job, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import Reason, Ruling, Winner
from consensus.machine.vote import Vote
from consensus.protocols.econ.sampling import Action, barely_changed, checked

MAX_CLUSTER = 4
MAX_STRATEGY_TOKENS = 70
DRAFTS = ("", "-2", "-3")  # What each draft of a strategy adds to its phase.
ON_TRUST = "coordinator"  # The rule of an outcome whose commitment the ballots did not confirm.
REFUSED = "refused_commitments"  # In `details`.

# Stands in for a tokeniser, which would differ from seat to seat. "Add 1250." is "Add", "125", "0" and ".".
_LETTERS = r"[A-Za-z]{1,10}"
_DIGITS = r"[0-9]{1,3}"
_ANY_OTHER_CHARACTER = r"\S"
_TOKEN = re.compile(f"{_LETTERS}|{_DIGITS}|{_ANY_OTHER_CHARACTER}")

T = TypeVar("T")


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
        self._roles = roles
        self._controlled = controlled
        self._trusting = trusting
        self._committed: dict[str, Voted] = {}  # The latest commitment to each key.
        self._strategies = dict.fromkeys(settings.seats, "")
        self._actions: list[Action] = []
        self._passes: list[dict[str, Any]] = []
        self._leaders: list[str | None] = []  # Each pass's commitment if it counts, or else its quorum.
        self._backed: list[bool] = []  # For each pass, whether more than f ballots held its commitment.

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
        briefs: dict[str, dict[str, Any]] = {}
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
        is_backed = commitment is not None and tally.counts.get(commitment, 0) > self.settings.tolerate
        self._backed.append(is_backed)
        leads = is_backed or (self._trusting and commitment is not None)
        self._leaders.append(commitment if leads else tally.winner)
        return not tally.pending

    def winner(self, tally: Tally) -> tuple[str, str] | None:
        leader = self._leaders[-1]
        stable = self.settings.stable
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
        before = self._actions
        self._actions = yield from self._next_actions()
        return self._leaders[-1] is not None or not barely_changed(before, self._actions)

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
        refused = []
        for number, recorded in enumerate(self._passes, 1):
            key = recorded["commitment"]
            if key is None or (isinstance(result, Winner) and result.key == key):
                continue
            backers = _backers(recorded, key)
            why = self._why_refused(key, backers, was_cut_short=result in ("budget", "deadline"))
            if why is not None:
                refused.append({"pass": number, "key": key, "backers": backers, **why})
        return refused

    def _why_refused(self, key: str, backers: int, *, was_cut_short: bool) -> dict[str, Any] | None:
        """`None` if a limit stopped the vote while the commitment was still leading."""
        settings = self.settings
        if not self._trusting and not settings.rule.quorum_decides:
            return {"cause": "rule", "needs": None}
        if not self._trusting and backers <= settings.tolerate:
            return {"cause": "unbacked", "needs": settings.tolerate + 1}
        leaders = [leader for leader in self._leaders if leader]
        if was_cut_short and leaders[-1:] == [key]:
            return None
        if self._leaders[-settings.stable :] != [key] * settings.stable:
            return {"cause": "unstable", "needs": settings.stable}
        return {"cause": "out_of_range", "needs": None}

    def _record(self) -> dict[str, Any]:
        return {"strategies": self._strategies, "passes": self._passes}

    def _plan(self) -> Steps[None]:
        roles = self._roles
        drafted = yield from self._draft("strategy", [roles.coordinator], {})
        overall = drafted.get(roles.coordinator, "")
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
        as_set_up: list[Action] = [None] * len(self.settings.seats)
        if not self._controlled:
            return as_set_up
        job = Job("controller", json.dumps(self._record()))
        yield job
        chosen = json.loads(job.result or "null")
        if not isinstance(chosen, list) or len(chosen) != len(as_set_up):
            return as_set_up
        return [checked(action) for action in chosen]

    def _commit(self, tally: Tally) -> Steps[tuple[str | None, dict[str, float]]]:
        """The commitment's key, and each executor's score from the coordinator that read its answer."""
        roles = self._roles
        scores: dict[str, float] = {}
        by_cluster = {
            seat: [tally.ballots[executor] for executor in cluster if executor in tally.ballots]
            for seat, cluster in roles.clusters.items()
        }
        local = yield from self._merge("local-commitment", tally.round, by_cluster, scores)
        passed_up = []
        for seat, ballots in by_cluster.items():
            # A cluster whose coordinator failed is represented by its own ballots.
            passed_up += [local[seat]] if seat in local else ballots
        shown = {roles.coordinator: passed_up or tally.in_roster_order()}
        final = yield from self._merge("commitment", tally.round, shown, scores)
        if not final:
            return None, scores
        commitment = final[roles.coordinator]
        self._committed[commitment.key] = commitment
        return commitment.key, scores

    def _merge(
        self, phase: str, number: int, shown: Mapping[str, list[Voted]], scores: dict[str, float]
    ) -> Steps[dict[str, Voted]]:
        """Each coordinator's commitment on the ballots that it is `shown`. What it gives executors goes in `scores`."""
        briefs = {seat: {"task": "commitment", "answers": _shown(read)} for seat, read in shown.items() if read}
        heard = yield from self._consult(phase, number, briefs)
        for seat, commitment in heard.items():
            for ballot, score in zip(shown[seat], json.loads(commitment.value)["scores"], strict=False):
                if _is_executors(ballot):
                    scores[ballot.call.seat] = score
        return heard

    def _consult(self, phase: str, number: int, briefs: Mapping[str, Mapping[str, Any]]) -> Steps[dict[str, Voted]]:
        """Hear some coordinators. Their replies are counted toward nothing."""
        tally = Tally(list(briefs), len(briefs) + 1, number)
        if briefs:
            added = max(map(quoted_size, briefs.values()))
            limit = yield Poll(tally, phase, brief=briefs.__getitem__, added_bytes=added, is_optional=True)
            self.limit = self.limit or limit
        return {ballot.call.seat: ballot for ballot in tally.in_roster_order()}


def _backers(recorded_pass: Mapping[str, Any], key: str) -> int:
    keys = [executor["key"] for executor in recorded_pass["executors"].values()]
    return keys.count(key)


def _cut(strategy: str) -> str:
    for number, token in enumerate(_TOKEN.finditer(strategy)):
        if number == MAX_STRATEGY_TOKENS:
            return strategy[: token.start()].rstrip()
    return strategy


def _shown(ballots: Sequence[Voted]) -> list[dict[str, Any]]:
    """A long answer is cut, around the places where it differs from the others."""
    answers = [_answer_in(ballot) for ballot in ballots]
    texts = [json.dumps(answer, ensure_ascii=False) for answer in answers]
    shown = []
    for ballot, answer, text in zip(ballots, answers, texts, strict=True):
        if len(text) > MAX_VALUE_CHARS:
            answer = cut_value(text, texts)
        shown.append({"reason": ballot.reason[:MAX_REASON_CHARS], "answer": answer})
    return shown


def _is_executors(ballot: Voted) -> bool:
    return ballot.call.phase == "vote"


def _answer_in(ballot: Voted) -> Any:
    """A coordinator's ballot holds scores too."""
    value = json.loads(ballot.value)
    return value if _is_executors(ballot) else value["answer"]


def _pass_record(
    tally: Tally, actions: list[Action], commitment: str | None, scores: Mapping[str, float]
) -> dict[str, Any]:
    keys = tally.keys_by_seat()
    executors = {
        seat: {"action": action, "key": keys.get(seat), "score": scores.get(seat)}
        for seat, action in zip(tally.seats, actions, strict=True)
    }
    return {"commitment": commitment, "executors": executors}
