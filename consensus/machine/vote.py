"""The vote: a sealed round, then rounds with a digest, until a quorum holds or the rule must decide."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from consensus.machine.digest import Digest, quoted_size
from consensus.machine.rules import Plurality, Quorum
from consensus.machine.settings import Pick, Settings
from consensus.machine.steps import Failing, Job, Poll, Script, Steps
from consensus.machine.tally import Tally, most_written
from consensus.machine.verdict import Limit, Reason, Ruling, Winner
from consensus.machine.wording import written_by_few


class Vote:
    """`Vote(settings, seed).script()` is the plain protocol. Another ends in it with `yield from`, or subclasses it.

    A subclass keeps the loop, and changes one of its steps: `poll`, `hear`, `winner` or `goes_on`.
    """

    draws_early = True  # A rule's draw follows the sealed round. If false, it follows the last.

    def __init__(self, settings: Settings, seed: int, *, phase: str = "vote", brief: Mapping[str, Any] = {}) -> None:
        self.settings, self.seed, self._phase, self._brief = settings, seed, phase, brief
        self.complete: list[Tally] = []  # The rounds that have ended.
        self.limit: Limit | None = None  # What cut the latest round short.
        self._rule = rule = settings.rule
        self._guards_range = settings.estimate and rule.quorum_decides and not rule.draws
        self._draw = 0

    def script(self) -> Script:
        settings, rule, complete = self.settings, self._rule, self.complete
        for number in range(1, settings.rounds + 1):
            tally = rule.tally(settings, number)
            is_complete = yield from self.hear(tally)
            if (won := self.winner(tally)) is not None:
                return self._conclude(tally, Pick(won[0]), won[1])
            if not is_complete:
                break
            complete.append(tally)
            if number == 1 and self._guards_range and tally.winner is None and len(tally.ballots) < settings.enough:
                return self._undecided(tally, self.limit or "too_few_ballots")
            if number == 1 and rule.draws and self.draws_early and not (yield from self._drawn()):
                return self._undecided(tally, self.limit or "deadline")
            if self.limit or number == settings.rounds or not (yield from self.goes_on()):
                break
        if not complete:
            return self._undecided(tally, self.limit or "too_few_ballots")
        if rule.draws and not self.draws_early and not (yield from self._drawn()):
            return self._undecided(tally, "deadline")
        last = complete[0 if rule.draws else -1]
        return self._conclude(last, rule.decide(last, settings, self._draw), rule.name)

    def hear(self, tally: Tally) -> Steps[bool]:
        """Fill one round's tally, and say whether it is complete. It is not if a limit cut it short."""
        self.limit = yield self.poll(tally)
        return not tally.pending or self._quorum_holds(tally) or self._rule_is_settled(tally)

    def winner(self, tally: Tally) -> tuple[str, str] | None:
        """The key that this round decides at once, and the name of what decides it."""
        return (tally.winner, "quorum") if tally.winner is not None and self._quorum_holds(tally) else None

    def goes_on(self) -> Steps[bool]:
        """Whether another round is worth its cost. It is not once a round without a quorum only repeats the last."""
        yield from ()
        *earlier, last = self.complete
        return not earlier or last.winner is not None or last.keys_by_seat() != earlier[-1].keys_by_seat()

    def poll(self, tally: Tally) -> Poll:
        """Whom one round asks, what it shows them, and when it may stop."""
        settings, rule, brief = self.settings, self._rule, self._brief
        poll = Poll(
            tally,
            self._phase,
            order=rule.order(settings),
            retry_first=not rule.quorum_decides,
            fewest=settings.quorum if rule.quorum_decides else settings.tolerate + 1,
            enough=lambda: self.has_enough(tally),
            leaves_time=lambda: (tally.round < settings.rounds or rule.draws) and not self._quorum_holds(tally),
        )
        if self.complete:
            digest = Digest(self.complete[-1], self.seed)
            poll.peers, poll.added_bytes = digest.for_seat, digest.most_bytes()
            if self.complete[-1].winner is not None:
                brief = {**brief, "object_to_leader": True}
        if brief:
            poll.brief = lambda seat: brief
            poll.added_bytes += quoted_size(brief)
        if not settings.wait_for_all:
            poll.settled = lambda: self._quorum_holds(tally) or self._rule_is_settled(tally)
            # A round too early to complete a stable run is heard in full, so staging it would only add waiting.
            if settings.staged and tally.round >= settings.stable:
                poll.needs_more = lambda open_seats: rule.needs_more(tally, settings, open_seats)
                if type(rule) in (Quorum, Plurality) and not settings.estimate and tally.quorum < len(tally.seats):
                    poll.failing = Failing.LAST
        return poll

    def has_enough(self, tally: Tally) -> bool:
        """Whether the vote can go on with these ballots, should the other seats be too slow."""
        settings, rule = self.settings, self._rule
        if len(tally.ballots) >= (settings.enough if settings.estimate or rule.draws else settings.quorum):
            return True
        return not rule.quorum_decides and not rule.needs_more(tally, settings, ())

    def _is_in_safe_interval(self, key: str) -> bool:
        """S3: a later estimate must lie inside the sealed ballots, less the k that liars may hold at each end."""
        values, k = sorted(Decimal(ballot.key) for ballot in self.complete[0].ballots.values()), self._dropped()
        return values[k] <= Decimal(key) <= values[-1 - k]

    def _dropped(self) -> int:
        return min(self.settings.tolerate, (len(self.complete[0].ballots) - 1) // 2)

    def _drawn(self) -> Steps[bool]:
        draw = Job("draw")
        self.limit = (yield draw) or self.limit
        self._draw = int(draw.result or 0)
        return draw.result is not None

    def _quorum_holds(self, tally: Tally) -> bool:
        """Whether one value has had a quorum in this round and the `stable - 1` before it."""
        winner, stable = tally.winner, self.settings.stable
        if winner is None or tally.round < stable or not self._rule.quorum_decides:
            return False
        return all(earlier.winner == winner for earlier in self.complete[tally.round - stable :])

    def _rule_is_settled(self, tally: Tally) -> bool:
        """Only the last round may stop without a quorum: a digest must not depend on timing (S5)."""
        settings = self.settings
        if tally.round < settings.rounds:
            return False
        if self._guards_range and tally.round == 1 and len(tally.ballots) < settings.enough:
            return tally.hopeless(settings.enough)
        return self._rule.settled(tally, settings)

    def _conclude(self, tally: Tally, pick: Pick | Reason, rule: str) -> Ruling:
        sealed = self.complete[0] if self.complete else tally
        voted = isinstance(pick, Pick) and pick.withstands is None
        if self._guards_range and tally is not sealed:
            if not (isinstance(pick, Pick) and self._is_in_safe_interval(pick.key)):
                standing = self._rule.decide(sealed, self.settings, self._draw)
                return self._conclude(sealed, standing, self._rule.name)
            pick = Pick(pick.key, withstands=self._dropped(), details=pick.details)
        if not isinstance(pick, Pick):
            is_unstable = pick == "split" and self._wavered(tally)
            return self._undecided(tally, self.limit or ("unstable" if is_unstable else pick))
        backers, settings = tally.backers(pick.key), self.settings
        seats, ballot = {backer.call.seat for backer in backers}, most_written(backers)
        # A seat that came to the value later may have been talked into it, so it vouches for nothing (S2).
        unswayed = seats if tally is sealed else seats & {backer.call.seat for backer in sealed.backers(pick.key)}
        winner = Winner(
            key=pick.key,
            value=ballot.value,
            author=ballot.call.seat,
            round=tally.round,
            rule=rule,
            support=tally.counts[pick.key],
            withstands=max(0, len(unswayed) - 1) if pick.withstands is None else pick.withstands,
            herded=voted and tally is not sealed and sealed.counts.get(pick.key, 0) <= settings.tolerate,
            one_model=settings.one_model(seats),
            not_agreed=written_by_few(ballot.value, [backer.value for backer in backers], settings.few),
        )
        return Ruling(result=winner, tally=tally.standings(), details=pick.details)

    def _wavered(self, ruled_on: Tally) -> bool:
        """A last round that was set aside does not count: whether it got as far as a quorum is timing (S5)."""
        settings = self.settings
        counted = [t for t in self.complete if t is ruled_on or t.round < settings.rounds]
        return settings.stable > 1 and any(tally.winner is not None for tally in counted)

    def _undecided(self, tally: Tally, reason: Reason) -> Ruling:
        shown = next((heard for heard in reversed([*self.complete, tally]) if heard.ballots), tally)
        return Ruling(result=reason, tally=shown.standings())
