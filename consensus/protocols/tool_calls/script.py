"""A chat turn with tools: a vote on whether and how to act, and then, if no tool is to run, on what to say."""

import json
import re
from collections import Counter
from dataclasses import replace

from consensus.machine.events import Voted
from consensus.machine.settings import Settings
from consensus.machine.steps import Job, Poll, Script, SkipIfWon, Steps, passed_through
from consensus.machine.tally import Tally, most_written
from consensus.machine.verdict import Limit, Winner

ACT = "act"
NO_TOOL = "no tool"  # The key of every ballot that calls none. Its value holds the seat's answer, and that one's key.

_ORDER = re.compile(r'"order": (\[[\d, ]*\])\}\Z')  # The last field of a value, which may be too large to parse often.


def tool_turn(settings: Settings, act: Script, say: Script, *, say_is_vote: bool) -> Script:
    """S2 holds for both steps. `say` runs only if "no tool" is decided, and must open by polling every seat."""
    polls: list[Poll] = []
    limits: list[Limit | None] = []

    def hear(step: Poll | Job) -> Steps[Limit | None]:
        if isinstance(step, Poll):
            polls.append(step)
            if step.phase == ACT:
                _see_the_turn_through(step, settings.few)
            if len(polls) == 1:
                _hear_every_answer(step, settings, say_is_vote)
        limits.append((yield step))
        return limits[-1]

    def reuse(step: Poll | Job) -> Steps[Limit | None]:
        """Sealed replies already hold what each seat would say. Later ones were written after a digest."""
        if len(polls) == 1 and isinstance(step, Poll):
            _fill(step.tally, polls[0].tally)
            step.skipped = polls.pop().skipped
            return limits[0]
        return (yield step)

    acted = yield from passed_through(act, hear)
    if not isinstance(acted.result, Winner) or acted.details.get("reviewed"):
        return acted
    if acted.result.key != NO_TOOL:
        tally = next(poll.tally for poll in polls if poll.tally.round == acted.result.round)
        backers = _of_commonest_order(tally.backers(acted.result.key))
        ballot, agreed = most_written(backers), len(backers) > min(settings.few, acted.result.support - 1)
        winner = replace(acted.result, value=ballot.value, author=ballot.call.seat)
        details = {**acted.details, "acts": True} | ({} if agreed else {"order_agreed": False})
        return replace(acted, result=winner, details=details)
    said = yield from passed_through(say, reuse)
    return replace(said, details={**acted.details, **said.details, "acts": False, "act_tally": acted.tally})


def order_of(value: str) -> str:
    """Where each of a ballot's calls stands once they are sorted, such as "[1, 0]". Empty if they are sorted."""
    return "".join(_ORDER.findall(value[-1000:]))


def _of_commonest_order(backers: list[Voted]) -> list[Voted]:
    """Backers differ in their order only if the app has said that any will do."""
    orders = [order_of(ballot.value) for ballot in backers]
    ((commonest, _),) = Counter(orders).most_common(1)
    return [ballot for ballot, order in zip(backers, orders, strict=True) if order == commonest]


def _see_the_turn_through(poll: Poll, tolerate: int) -> None:
    """Calls wait for an order that more than f seats wrote. Without calls, time is left for what is to be said."""
    tally, settled, leaves_time = poll.tally, poll.settled, poll.leaves_time

    def order_is_open() -> bool:
        if tally.leader is None or tally.leader == NO_TOOL or tally.top <= max(tally.second, tolerate):
            return False
        agreeing = len(_of_commonest_order(tally.backers(tally.leader)))
        return agreeing <= tolerate < agreeing + tally.pending

    poll.settled = lambda: settled() and not order_is_open()
    poll.leaves_time = lambda: leaves_time() or (tally.leader == NO_TOOL and tally.top > tally.second)


def _hear_every_answer(poll: Poll, settings: Settings, say_is_vote: bool) -> None:
    """These replies may become the drafts, and which drafts there are must not depend on timing (S5)."""
    tally, settled = poll.tally, poll.settled

    def answers_suffice() -> bool:
        return say_is_vote and _fill(Tally(tally.seats, tally.quorum), tally).winner is not None

    poll.settled = lambda: settled() and (tally.leader != NO_TOOL or answers_suffice())
    if poll.awaited_for is not None:
        poll.awaited_for += (NO_TOOL,)
    if not say_is_vote and not settings.wait_for_all and tally.quorum < len(tally.seats):
        poll.failing = SkipIfWon(NO_TOOL)


def _fill(answers: Tally, acts: Tally) -> Tally:
    for seat in answers.seats:
        ballot = acts.ballots.get(seat)
        if ballot is not None and ballot.key == NO_TOOL:
            said = json.loads(ballot.value)
            answers.add(Voted(ballot.call, said["key"], said["answer"], ballot.reason))
        elif seat in acts.refusals:
            answers.refuse(seat, acts.refusals[seat])
        else:
            answers.abstain(seat)
    return answers
