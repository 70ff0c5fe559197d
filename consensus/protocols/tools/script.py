"""A chat turn with tools: a vote on whether and how to act, and then, if no tool is to run, on what to say."""

import json
from collections.abc import Callable, Generator
from dataclasses import replace

from consensus.machine.events import Voted
from consensus.machine.settings import Settings
from consensus.machine.steps import Job, Poll, Script
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit, Ruling, Winner
from consensus.machine.vote import Vote

ACT = "act"
NO_TOOL = "no tool"  # The key of every ballot that calls none. Its value holds the seat's answer, and that one's key.

Steps = Generator[Poll | Job, Limit | None, Limit | None]


def tool_turn(settings: Settings, seed: int, say: Script, *, say_is_vote: bool) -> Script:
    """S2 holds for both steps. `say` runs only if "no tool" is decided, and must open by polling every seat."""
    polls: list[Poll] = []
    limits: list[Limit | None] = []

    def hear(step: Poll | Job) -> Steps:
        if isinstance(step, Poll):
            polls.append(step)
            if len(polls) == 1:
                _hear_every_answer(step, say_is_vote)
        limits.append((yield step))
        return limits[-1]

    def reuse(step: Poll | Job) -> Steps:
        """Sealed replies already hold what each seat would say. Later ones were written after a digest."""
        if len(polls) == 1 and isinstance(step, Poll):
            _fill(step.tally, polls.pop().tally)
            return limits[0]
        return (yield step)

    acted = yield from _running(Vote(settings, seed, phase=ACT).script(), hear)
    if not isinstance(acted.result, Winner):
        return acted
    if acted.result.key != NO_TOOL:
        return replace(acted, details={"acts": True})
    said = yield from _running(say, reuse)
    return replace(said, details={**said.details, "acts": False, "act_tally": acted.tally})


def _running(script: Script, take: Callable[[Poll | Job], Steps]) -> Script:
    """`script`, with each of its steps passed through `take`."""
    limit = None
    while True:
        try:
            step = script.send(limit)
        except StopIteration as end:
            ruling: Ruling = end.value
            return ruling
        limit = yield from take(step)


def _hear_every_answer(poll: Poll, say_is_vote: bool) -> None:
    """These replies may become the drafts, and which drafts there are must not depend on timing (S5)."""
    tally, settled = poll.tally, poll.settled

    def answers_suffice() -> bool:
        return say_is_vote and _fill(Tally(tally.seats, tally.quorum), tally).winner is not None

    poll.settled = lambda: settled() and (tally.leader != NO_TOOL or answers_suffice())


def _fill(answers: Tally, acts: Tally) -> Tally:
    for seat in answers.seats:
        ballot = acts.ballots.get(seat)
        if ballot is not None and ballot.key == NO_TOOL:
            said = json.loads(ballot.value)
            answers.add(Voted(ballot.call, said["key"], said["answer"], ballot.reason))
        else:
            answers.abstain(seat)
    return answers
