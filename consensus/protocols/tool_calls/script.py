"""A chat turn with tools: a vote on whether and how to act, and then, if no tool is to run, on what to say."""

import json
import re
from collections import Counter
from dataclasses import replace

from consensus.machine.events import Voted
from consensus.machine.settings import Settings
from consensus.machine.steps import Job, Poll, Script, SkipIfWon, Steps, passed_through
from consensus.machine.tally import Tally, most_written
from consensus.machine.verdict import Limit, Ruling, Winner

ACT = "act"
NO_TOOL = "no tool"  # The key of every ballot that calls none. Its value holds the seat's answer, and that one's key.

# The last field of a value, which may be too large to parse often. It matches the end of {..., "order": [1, 0]}.
_PLACES = r"\[[\d, ]*\]"
_LAST_FIELD_IS_ORDER = re.compile(rf'"order": (?P<places>{_PLACES})\}}\Z')
_TAIL_CHARS = 1000


def tool_turn(settings: Settings, act: Script, say: Script, *, say_is_vote: bool) -> Script:
    """S2 holds for both steps. `say` runs only if "no tool" is decided, and must open by polling every seat."""
    turn = _ToolTurn(settings, say_is_vote=say_is_vote)
    acted = yield from passed_through(act, turn.take_acting_step)
    if not isinstance(acted.result, Winner) or acted.details.get("reviewed"):
        return acted
    if acted.result.key != NO_TOOL:
        return turn.in_agreed_order(acted, acted.result)
    said = yield from passed_through(say, turn.take_saying_step)
    return replace(said, details={**acted.details, **said.details, "acts": False, "act_tally": acted.tally})


class _ToolTurn:
    """Stands between the machine and the turn's two scripts, so that the second can use what the first heard."""

    def __init__(self, settings: Settings, *, say_is_vote: bool) -> None:
        self._settings = settings
        self._say_is_vote = say_is_vote
        self._polls: list[Poll] = []  # Of the script that decides how to act.
        self._limits: list[Limit | None] = []  # What cut each of its steps short.

    def take_acting_step(self, step: Poll | Job) -> Steps[Limit | None]:
        if isinstance(step, Poll):
            if step.phase == ACT:
                _see_the_turn_through(step, self._settings.few)
            if not self._polls:
                _hear_every_answer(step, self._settings, self._say_is_vote)
            self._polls.append(step)
        limit = yield step
        self._limits.append(limit)
        return limit

    def take_saying_step(self, step: Poll | Job) -> Steps[Limit | None]:
        """Sealed replies already hold what each seat would say, so they fill the first poll with no new call.

        That holds only if the sealed round decided: later replies were written after a digest.
        """
        if not isinstance(step, Poll) or len(self._polls) != 1:
            return (yield step)
        sealed = self._polls.pop()
        _fill(step.tally, sealed.tally)
        step.skipped = sealed.skipped
        return self._limits[0]

    def in_agreed_order(self, acted: Ruling, won: Winner) -> Ruling:
        """The ruling for calls, in the order that the most of their backers wrote."""
        tallies = [poll.tally for poll in self._polls if poll.tally.round == won.round]
        backers = _of_commonest_order(tallies[0].backers(won.key))
        ballot = most_written(backers)
        details = {**acted.details, "acts": True}
        is_order_agreed = len(backers) > min(self._settings.few, won.support - 1)
        if not is_order_agreed:
            details["order_agreed"] = False
        return replace(acted, result=replace(won, value=ballot.value, author=ballot.call.seat), details=details)


def order_of(value: str) -> str:
    """Where each of a ballot's calls stands once they are sorted, such as "[1, 0]". Empty if they are sorted."""
    found = _LAST_FIELD_IS_ORDER.search(value[-_TAIL_CHARS:])
    return found["places"] if found else ""


def _of_commonest_order(backers: list[Voted]) -> list[Voted]:
    """Backers differ in their order only if the app has said that any will do."""
    orders = [order_of(ballot.value) for ballot in backers]
    commonest, _ = Counter(orders).most_common(1)[0]
    return [ballot for ballot, order in zip(backers, orders, strict=True) if order == commonest]


def _see_the_turn_through(poll: Poll, tolerate: int) -> None:
    """Calls wait for an order that more than f seats wrote. Without calls, time is left for what is to be said."""
    tally = poll.tally
    settled, leaves_time = poll.settled, poll.leaves_time  # As the script had them.

    def order_is_open() -> bool:
        if tally.leader is None or tally.leader == NO_TOOL or tally.top <= max(tally.second, tolerate):
            return False
        agreeing = len(_of_commonest_order(tally.backers(tally.leader)))
        return agreeing <= tolerate < agreeing + tally.pending

    def no_tool_leads() -> bool:
        return tally.leader == NO_TOOL and tally.top > tally.second

    poll.settled = lambda: settled() and not order_is_open()
    poll.leaves_time = lambda: leaves_time() or no_tool_leads()


def _hear_every_answer(poll: Poll, settings: Settings, say_is_vote: bool) -> None:
    """These replies may become the drafts, and which drafts there are must not depend on timing (S5)."""
    tally = poll.tally
    settled = poll.settled  # As the script had it.

    def answers_suffice() -> bool:
        if not say_is_vote:
            return False
        answers = Tally(tally.seats, tally.quorum)
        _fill(answers, tally)
        return answers.winner is not None

    poll.settled = lambda: settled() and (tally.leader != NO_TOOL or answers_suffice())
    if poll.awaited_for is not None:
        poll.awaited_for += (NO_TOOL,)  # What is then said may need consent.
    if not say_is_vote and not settings.wait_for_all and tally.quorum < len(tally.seats):
        poll.failing = SkipIfWon(NO_TOOL)


def _fill(answers: Tally, acts: Tally) -> None:
    """Count the answer inside each ballot for "no tool". Every other seat abstains."""
    for seat in answers.seats:
        ballot = acts.ballots.get(seat)
        if ballot is not None and ballot.key == NO_TOOL:
            said = json.loads(ballot.value)
            answers.add(Voted(ballot.call, said["key"], said["answer"], ballot.reason))
        elif seat in acts.refusals:
            answers.refuse(seat, acts.refusals[seat])
        else:
            answers.abstain(seat)
