"""The machine: runs a protocol's script on events, and answers with effects."""

from consensus.machine.budget import Account, Limits
from consensus.machine.effects import Cancel, Effect, Finish, SetTimer
from consensus.machine.events import Event, Expired, Failed, Resumed, Started, Waited
from consensus.machine.job import RunningJob
from consensus.machine.record import Record
from consensus.machine.round import Round
from consensus.machine.steps import Poll, Script, ScriptError
from consensus.machine.verdict import Limit, Ruling, Verdict


class Machine:
    """One decision. The same events always give the same effects (S5)."""

    def __init__(self, script: Script, limits: Limits, *, retries: int, seed: int) -> None:
        self.verdict: Verdict | None = None
        self._script = script
        self._record = Record(Account(limits), retries, seed, set(limits.failing))
        self._step: Round | RunningJob | None = None  # None before the start, and after the verdict.
        self._polled: dict[tuple[int, str], set[str]] = {}  # The seats polled so far, by round and phase.
        self._jobs = 0
        self._overdue = False

    @property
    def account(self) -> Account:
        """What has been spent so far. Open calls stand at their ceilings."""
        return self._record.account

    def start(self) -> list[Effect]:
        self._next_step(None)
        return self._advance([SetTimer(None, self._record.account.limits.deadline)])

    def handle(self, event: Event) -> list[Effect]:
        step, account = self._step, self._record.account
        if step is None:
            return []  # S1: nothing follows the verdict.
        if isinstance(event, Resumed):
            account.limits = event.limits
            step.restart()
            return self._advance([SetTimer(None, event.limits.deadline)])
        if event.call is None:  # The deadline.
            self._overdue = True
            return self._advance([])
        if not (step.is_in_flight(event.call) or isinstance(event, Waited)):
            return []  # Late, repeated or stale.
        if isinstance(event, Started):
            return [SetTimer(event.call, account.limits.timeout)]
        if isinstance(event, Expired):
            step.hear(Failed(event.call, "timeout", f"no reply within {account.limits.timeout:g} s"))
            return self._advance([Cancel(event.call)])
        step.hear(event)
        return self._advance([])

    def _advance(self, effects: list[Effect]) -> list[Effect]:
        """Run the script until it waits for a call or ends. Once overdue, nothing is waited for (L1)."""
        while self._step is not None:
            if not self._overdue and self._step.advance(effects):
                return effects
            limit = self._step.close(effects, overdue=self._overdue)
            self._next_step("deadline" if self._overdue else limit)
        if self.verdict is not None:
            effects.append(Finish(self.verdict))
        return effects

    def _next_step(self, limit: Limit | None) -> None:
        """Tell the script which limit, if any, cut its last step short, and begin what it asks for next."""
        try:
            step = self._script.send(limit)
        except StopIteration as end:
            self._step = None
            self.verdict = self._sign(end.value)
            return
        if isinstance(step, Poll):
            self._claim_calls(step)
            self._step = Round(step, self._record)
        else:
            self._jobs += 1
            self._step = RunningJob(step, self._record, self._jobs)

    def _claim_calls(self, poll: Poll) -> None:
        """A call is named by its seat, round and phase, so no two polls may have all three in common."""
        label = (poll.round, poll.phase)
        polled = self._polled.setdefault(label, set())
        if not polled.isdisjoint(poll.tally.seats):
            raise ScriptError.shared_poll(*label)
        polled.update(poll.tally.seats)

    def _sign(self, ruling: Ruling) -> Verdict:
        record = self._record
        return Verdict(
            result=ruling.result,
            tally=ruling.tally,
            details=ruling.details,
            rounds=record.rounds,
            ballots=tuple(record.ballots),
            faults=tuple(record.faults),
            usage=record.account.usage(),
            charged=record.account.charged(),
            refusals=record.refusals,
            cancelled=tuple(record.cancelled),
            unpriced=record.account.unpriced,
            shortage=record.shortage if ruling.result == "budget" else None,
        )
