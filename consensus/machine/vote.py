"""The vote: a sealed round, then rounds with a digest, until a quorum holds or the rule must decide."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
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
        self.settings = settings
        self.seed = seed
        self.complete: list[Tally] = []  # The rounds that have ended.
        self.limit: Limit | None = None  # What cut the latest round short.
        self._phase = phase
        self._brief = brief
        self._rule = rule = settings.rule
        # S3: whether the sealed round fixes a range, outside of which no later round can decide.
        self._guards_range = settings.estimate and rule.quorum_decides and not rule.draws
        self._draw = 0

    def script(self) -> Script:
        for number in range(1, self.settings.rounds + 1):
            tally = self._rule.tally(self.settings, number)
            is_complete = yield from self.hear(tally)
            won = self.winner(tally)
            if won is not None:
                key, decided_by = won
                return self._conclude(tally, Pick(key), decided_by)
            if not is_complete:
                break
            self.complete.append(tally)
            if number == 1:
                reason = yield from self._close_sealed_round(tally)
                if reason is not None:
                    return self._undecided(tally, self.limit or reason)
            if self.limit or number == self.settings.rounds:
                break
            if not (yield from self.goes_on()):
                break
        return (yield from self._leave_to_the_rule(tally))

    def _close_sealed_round(self, tally: Tally) -> Steps[Reason | None]:
        """Fix what later rounds rest on, a safe range or a draw. Returns a reason if that cannot be had."""
        if self._guards_range and tally.winner is None and len(tally.ballots) < self.settings.enough:
            return "too_few_ballots"
        if self._rule.draws and self.draws_early:
            is_drawn = yield from self._make_draw()
            if not is_drawn:
                return "deadline"
        return None

    def _leave_to_the_rule(self, latest: Tally) -> Script:
        """No round decided at once, so the rule gets the last complete one. A rule that draws gets the sealed one."""
        rule = self._rule
        if not self.complete:
            return self._undecided(latest, self.limit or "too_few_ballots")
        if rule.draws and not self.draws_early:
            is_drawn = yield from self._make_draw()
            if not is_drawn:
                return self._undecided(latest, "deadline")
        tally = self.complete[0] if rule.draws else self.complete[-1]
        return self._conclude(tally, rule.decide(tally, self.settings, self._draw), rule.name)

    def hear(self, tally: Tally) -> Steps[bool]:
        """Fill one round's tally, and say whether it is complete. It is not if a limit cut it short."""
        self.limit = yield self.poll(tally)
        return not tally.pending or self._is_settled(tally)

    def winner(self, tally: Tally) -> tuple[str, str] | None:
        """The key that this round decides at once, and the name of what decides it."""
        key = tally.winner
        if key is not None and self._quorum_holds(tally):
            return key, "quorum"
        return None

    def goes_on(self) -> Steps[bool]:
        """Whether another round is worth its cost. It is not once a round without a quorum only repeats the last."""
        yield from ()  # A subclass may take steps here.
        *earlier, last = self.complete
        if not earlier or last.winner is not None:
            return True
        return last.keys_by_seat() != earlier[-1].keys_by_seat()

    def poll(self, tally: Tally) -> Poll:
        """Whom one round asks, what it shows them, and when it may stop."""
        settings, rule = self.settings, self._rule
        poll = Poll(
            tally,
            self._phase,
            order=rule.order(settings),
            retry_first=not rule.quorum_decides,
            fewest=settings.quorum if rule.quorum_decides else settings.tolerate + 1,
            enough=lambda: self.has_enough(tally),
            leaves_time=lambda: self._more_steps_follow(tally),
        )
        self._inform(poll)
        if settings.wait_for_all:
            return poll
        poll.settled = partial(self._is_settled, tally)
        # A round too early to complete a stable run is heard in full, so staging it would only add waiting.
        if settings.staged and tally.round >= settings.stable:
            poll.needs_more = partial(rule.needs_more, tally, settings)
            if self._any_order_will_do(tally):
                poll.failing = Failing.LAST
        return poll

    def _inform(self, poll: Poll) -> None:
        """Show the seats the vote's brief and, after the sealed round, a digest of the round before."""
        brief = self._brief
        if self.complete:
            before = self.complete[-1]
            digest = Digest(before, self.seed)
            poll.peers = digest.for_seat
            poll.added_bytes = digest.most_bytes()
            if before.winner is not None:
                brief = {**brief, "object_to_leader": True}
        if brief:
            poll.brief = lambda seat: brief
            poll.added_bytes += quoted_size(brief)

    def _any_order_will_do(self, tally: Tally) -> bool:
        """Whether the outcome can do without some seat, and does not depend on which seats are asked first."""
        counts_equal_ballots = type(self._rule) in (Quorum, Plurality) and not self.settings.estimate
        return counts_equal_ballots and tally.quorum < len(tally.seats)

    def has_enough(self, tally: Tally) -> bool:
        """Whether the vote can go on with these ballots, should the other seats be too slow."""
        settings, rule = self.settings, self._rule
        needed = settings.enough if settings.estimate or rule.draws else settings.quorum
        if len(tally.ballots) >= needed:
            return True
        return not rule.quorum_decides and not rule.needs_more(tally, settings, ())

    def _more_steps_follow(self, tally: Tally) -> bool:
        if self._quorum_holds(tally):
            return False
        return tally.round < self.settings.rounds or self._rule.draws

    def _is_settled(self, tally: Tally) -> bool:
        """Whether the seats still unheard can change nothing."""
        settings = self.settings
        if self._quorum_holds(tally):
            return True
        if tally.round < settings.rounds:
            return False  # Only the last round may stop without a quorum: a digest must not depend on timing (S5).
        if self._guards_range and tally.round == 1 and len(tally.ballots) < settings.enough:
            return tally.hopeless(settings.enough)
        return self._rule.settled(tally, settings)

    def _quorum_holds(self, tally: Tally) -> bool:
        """Whether one value has had a quorum in this round and the `stable - 1` before it."""
        winner, stable = tally.winner, self.settings.stable
        if winner is None or tally.round < stable or not self._rule.quorum_decides:
            return False
        return stable == 1 or all(earlier.winner == winner for earlier in self.complete[tally.round - stable :])

    def _make_draw(self) -> Steps[bool]:
        """Returns whether there is a draw."""
        draw = Job("draw")
        limit = yield draw
        self.limit = limit or self.limit
        self._draw = int(draw.result or 0)
        return draw.result is not None

    def _is_in_safe_interval(self, key: str) -> bool:
        """S3: a later estimate must lie inside the sealed ballots, less the k that liars may hold at each end."""
        values = sorted(Decimal(ballot.key) for ballot in self.complete[0].ballots.values())
        k = self._dropped_at_each_end()
        return values[k] <= Decimal(key) <= values[-1 - k]

    def _dropped_at_each_end(self) -> int:
        return min(self.settings.tolerate, (len(self.complete[0].ballots) - 1) // 2)

    def _conclude(self, tally: Tally, pick: Pick | Reason, rule: str) -> Ruling:
        """The ruling for what `rule` made of `tally`. A later estimate that is not safe yields to the sealed round."""
        sealed = self.complete[0] if self.complete else tally
        is_later_estimate = self._guards_range and tally is not sealed
        if is_later_estimate and not (isinstance(pick, Pick) and self._is_in_safe_interval(pick.key)):
            standing = self._rule.decide(sealed, self.settings, self._draw)
            return self._conclude(sealed, standing, self._rule.name)
        if not isinstance(pick, Pick):
            if pick == "split" and self._wavered(tally):
                pick = "unstable"
            return self._undecided(tally, self.limit or pick)
        winner = self._winner(tally, sealed, pick, rule)
        if is_later_estimate:
            winner = replace(winner, withstands=self._dropped_at_each_end())
        return Ruling(result=winner, tally=tally.standings(), details=pick.details)

    def _winner(self, tally: Tally, sealed: Tally, pick: Pick, rule: str) -> Winner:
        settings = self.settings
        backers = tally.backers(pick.key)
        seats = {backer.call.seat for backer in backers}
        ballot = most_written(backers)
        withstands, herded = pick.withstands, False
        if withstands is None:
            # A seat that came to the value later may have been talked into it, so it vouches for nothing (S2).
            unswayed = seats
            if tally is not sealed:
                unswayed = seats.intersection(backer.call.seat for backer in sealed.backers(pick.key))
                herded = sealed.counts.get(pick.key, 0) <= settings.tolerate
            withstands = max(0, len(unswayed) - 1)
        return Winner(
            key=pick.key,
            value=ballot.value,
            author=ballot.call.seat,
            round=tally.round,
            rule=rule,
            support=tally.counts[pick.key],
            withstands=withstands,
            herded=herded,
            one_model=settings.one_model(seats),
            not_agreed=written_by_few(ballot.value, [backer.value for backer in backers], settings.few),
        )

    def _wavered(self, ruled_on: Tally) -> bool:
        """Whether some round had a quorum that did not last.

        A last round that was set aside does not count: whether it got as far as a quorum is timing (S5).
        """
        settings = self.settings
        counted = [tally for tally in self.complete if tally is ruled_on or tally.round < settings.rounds]
        return settings.stable > 1 and any(tally.winner is not None for tally in counted)

    def _undecided(self, tally: Tally, reason: Reason) -> Ruling:
        """It shows the standings of the latest round that has any ballot."""
        heard = [one for one in (*self.complete, tally) if one.ballots]
        shown = heard[-1] if heard else tally
        return Ruling(result=reason, tally=shown.standings())
