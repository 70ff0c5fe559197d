"""The vote: a sealed round, then rounds with a digest, until a quorum holds or the rule must decide."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from consensus.machine.digest import Digest, quoted_size
from consensus.machine.settings import Pick, Settings
from consensus.machine.steps import Job, Poll, Script
from consensus.machine.tally import Tally, most_written
from consensus.machine.verdict import Limit, Reason, Ruling, Winner


class Vote:
    """`Vote(settings, seed).script()` is the plain protocol. Another ends in it with `yield from`."""

    def __init__(self, settings: Settings, seed: int, *, phase: str = "vote", brief: Mapping[str, Any] = {}) -> None:
        self._settings, self._seed, self._phase, self._brief = settings, seed, phase, brief
        self._rule = rule = settings.rule
        self._guards_range = settings.estimate and rule.quorum_decides and not rule.draws
        self._complete: list[Tally] = []
        self._draw = 0

    def script(self) -> Script:
        settings, complete = self._settings, self._complete
        for number in range(1, settings.rounds + 1):
            tally = self._rule.tally(settings, number)
            limit = yield self._poll(tally)
            if tally.winner is not None and self._quorum_holds(tally):
                return self._conclude(tally, Pick(tally.winner), "quorum", limit)
            if tally.pending and not self._rule_is_settled(tally):
                break  # A limit cut this round short.
            repeated = number > 1 and tally.winner is None and tally.keys_by_seat() == complete[-1].keys_by_seat()
            complete.append(tally)
            if number == 1 and self._guards_range and tally.winner is None and len(tally.ballots) < settings.enough:
                return self._undecided(tally, limit or "too_few_ballots")
            if number == 1 and self._rule.draws:
                draw = Job("draw")
                limit = (yield draw) or limit
                if draw.result is None:
                    return self._undecided(tally, limit or "deadline")
                self._draw = int(draw.result)
            if limit or repeated:
                break
        if not complete:
            return self._undecided(tally, limit or "too_few_ballots")
        last = complete[0 if self._rule.draws else -1]
        return self._conclude(last, self._rule.decide(last, settings, self._draw), self._rule.name, limit)

    def _poll(self, tally: Tally) -> Poll:
        settings, rule, brief = self._settings, self._rule, self._brief
        poll = Poll(
            tally,
            self._phase,
            order=rule.order(settings),
            retry_first=not rule.quorum_decides,
            fewest=settings.quorum if rule.quorum_decides else settings.tolerate + 1,
        )
        if self._complete:
            digest = Digest(self._complete[-1], self._seed)
            poll.peers, poll.added_bytes = digest.for_seat, digest.most_bytes()
            if self._complete[-1].winner is not None:
                brief = {**brief, "object_to_leader": True}
        if brief:
            poll.brief = lambda seat: brief
            poll.added_bytes += quoted_size(brief)
        if not settings.wait_for_all:
            poll.settled = lambda: self._quorum_holds(tally) or self._rule_is_settled(tally)
            # A round too early to complete a stable run is heard in full, so staging it would only add waiting.
            if settings.staged and tally.round >= settings.stable:
                poll.needs_more = lambda open_seats: rule.needs_more(tally, settings, open_seats)
        return poll

    def _quorum_holds(self, tally: Tally) -> bool:
        """Whether one value has had a quorum in this round and the `stable - 1` before it."""
        winner, stable = tally.winner, self._settings.stable
        if winner is None or tally.round < stable or not self._rule.quorum_decides:
            return False
        return all(earlier.winner == winner for earlier in self._complete[tally.round - stable :])

    def _rule_is_settled(self, tally: Tally) -> bool:
        """Only the last round may stop without a quorum: a digest must not depend on timing (S5)."""
        settings = self._settings
        if tally.round < settings.rounds:
            return False
        if self._guards_range and tally.round == 1 and len(tally.ballots) < settings.enough:
            return tally.hopeless(settings.enough)
        return self._rule.settled(tally, settings)

    def _conclude(self, tally: Tally, pick: Pick | Reason, rule: str, limit: Limit | None) -> Ruling:
        sealed = self._complete[0] if self._complete else tally
        voted = isinstance(pick, Pick) and pick.withstands is None
        if self._guards_range and tally is not sealed:
            # S3: a later value must lie inside the sealed ballots, less the k that liars may hold at each end.
            values = sorted(Decimal(ballot.key) for ballot in sealed.ballots.values())
            k = min(self._settings.tolerate, (len(values) - 1) // 2)
            if not (isinstance(pick, Pick) and values[k] <= Decimal(pick.key) <= values[-1 - k]):
                standing = self._rule.decide(sealed, self._settings, self._draw)
                return self._conclude(sealed, standing, self._rule.name, limit)
            pick = Pick(pick.key, withstands=k, details=pick.details)
        if not isinstance(pick, Pick):
            wavered = self._settings.stable > 1 and any(earlier.winner is not None for earlier in self._complete)
            return self._undecided(tally, limit or ("unstable" if wavered and pick == "split" else pick))
        support = tally.counts[pick.key]
        ballot = most_written(tally.backers(pick.key))
        winner = Winner(
            key=pick.key,
            value=ballot.value,
            author=ballot.call.seat,
            round=tally.round,
            rule=rule,
            support=support,
            withstands=support - 1 if pick.withstands is None else pick.withstands,
            herded=voted and tally is not sealed and sealed.counts.get(pick.key, 0) <= self._settings.tolerate,
        )
        return Ruling(result=winner, tally=tally.standings(), details=pick.details)

    def _undecided(self, tally: Tally, reason: Reason) -> Ruling:
        shown = next((heard for heard in reversed([*self._complete, tally]) if heard.ballots), tally)
        return Ruling(result=reason, tally=shown.standings())
