"""`Ranking` on judges that were recorded with a pair of outputs in both orders."""

from collections.abc import Sequence

from consensus.agent import Reply, Request
from consensus.answers.labels import LabelReader
from consensus.council.council import Council
from consensus.experiments.recorded.recordings import SWAPPED, Recorded, Recording
from consensus.experiments.summary import Row
from consensus.outcome import Decided
from consensus.protocols.ranking import Ranking

BOTH_WAYS = "ranking, both ways"
METHODS = ("ranking", BOTH_WAYS)

INTRODUCTION = (
    "Under ranking, each judge is one seat, and the quorum is a majority of them. A judge gives the reply that it was "
    "recorded with for the order in which the council shows it the pair. That reply names the better output in the "
    "words of its own prompt, so it is read as a choice between the two, and passed on as a ranking."
)


def _judge(request: Request) -> Reply:
    question: Recorded = request.context
    options = question.options or []
    is_swapped = request.schema["properties"]["answer"]["items"]["enum"] != options
    recorded_as = request.seat + SWAPPED if is_swapped else request.seat
    better = LabelReader(options).read(question.replies.get(recorded_as, ""))
    return Reply([better.key])


async def run(recording: Recording, questions: Sequence[Recorded], method: str) -> Row:
    answer = Ranking(top=1, both_ways=method == BOTH_WAYS)
    council = Council(dict.fromkeys(recording.judges, _judge), answer=answer, retries=0, wait_for_all=True)
    right = decided = calls = 0
    for question in questions:
        outcome = await council.decide(question.question, id=question.id, options=question.options, context=question)
        calls += outcome.usage.calls
        if isinstance(outcome, Decided):
            decided += 1
            if outcome.value == [question.gold]:
                right += 1
    counts = {"right": right, "decided": decided, "wrong": decided - right}
    return {**counts, "questions": len(questions), "calls": calls / len(questions)}
