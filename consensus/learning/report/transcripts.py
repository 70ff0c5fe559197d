"""One decision as the page lists it, and what else the search is to find it by."""

import json
from collections.abc import Sequence
from datetime import datetime

from consensus.explain import printable, printable_lines
from consensus.journal.exhibits import exhibit_of
from consensus.journal.replay import explain_stored
from consensus.journal.store import Journal
from consensus.learning.past import PastDecision
from consensus.learning.report.ends import ALLOWED, ASKED, DECIDED, DENIED, UNDECIDED, Ending
from consensus.learning.report.kinds import is_guards
from consensus.learning.report.questions import (
    TITLE_CALL_CHARS,
    calls_in_brief,
    calls_in_full,
    ends_of,
    request_of,
    whole_question,
)
from consensus.learning.report.refusals import RefusedCall, guards_status, in_full
from consensus.report import Transcript

WON_LATE = "won late"
SHOWN_CHARS = 1000
SEARCHED_CHARS = 50_000  # Of a question, and as many again of its candidates, and of its calls.


def transcript_of(decision: PastDecision, ending: Ending, refusals: Sequence[RefusedCall]) -> Transcript:
    stored = decision.stored
    name = printable(stored.id)
    if stored.generation > 1:
        name += f" (try {stored.generation})"
    status = _status(decision, ending)
    if refusals and not is_guards(stored.setup):
        status += ", after a refusal"
    question = printable(request_of(stored.setup), SHOWN_CHARS)
    title = [name, status, printable(question, 70)]
    if is_guards(stored.setup):
        calls = [json.loads(stored.setup["call"])]
        title.append(calls_in_brief(calls, TITLE_CALL_CHARS))
        question += "\n" + calls_in_brief(calls, SHOWN_CHARS)
    if stored.verdict is None:
        rounds = "No outcome yet. `consensus show` has its ballots."
    else:
        rounds = explain_stored(stored, stored.verdict)
    when = f"{datetime.fromtimestamp(stored.started):%Y-%m-%d %H:%M:%S}"
    return Transcript(title=" · ".join(title), text=f"{when}\n{question}\n\n{rounds}")


def more_to_find(journal: Journal, decision: PastDecision, shown: Transcript, refusals: Sequence[RefusedCall]) -> str:
    """What its transcript cuts short or leaves out."""
    stored = decision.stored
    sections = []
    question = ends_of(whole_question(stored.setup), SEARCHED_CHARS)
    if " ".join(question.split()) not in shown.text:
        sections.append(f"The question in full\n{question}")
    if stored.setup["answer"].get("texts") and not decision.is_replaced:  # Only an id's latest are kept.
        candidates = exhibit_of(journal, stored.id).candidates
        for name, text in candidates.items():
            sections.append(f"Candidate {printable(name)}\n{ends_of(text, SEARCHED_CHARS // len(candidates))}")
    calls = [f"Refusal\n{in_full(stored, refusal)}" for refusal in refusals]
    if decided := _decided_calls(decision):
        calls.append(f"The decided calls\n{calls_in_full(decided)}")
    if calls:
        sections.append(ends_of("\n\n".join(calls), SEARCHED_CHARS))
    return printable_lines("\n\n".join(sections))


def _decided_calls(decision: PastDecision) -> list[dict[str, object]]:
    verdict, winner = decision.stored.verdict, decision.winner
    if verdict is None or winner is None or "tools" not in decision.stored.setup or not verdict.details.get("acts"):
        return []
    return list(json.loads(winner.value)["tool_calls"])


def _status(decision: PastDecision, ending: Ending) -> str:
    if ending.end in (ALLOWED, ASKED, DENIED):
        return guards_status(ending)
    if ending.end == UNDECIDED:
        return f"undecided ({ending.how})"
    winner = decision.winner
    if winner is None or ending.end != DECIDED:
        return ending.end
    calls = _decided_calls(decision)
    decided = f"decided {calls_in_brief(calls, TITLE_CALL_CHARS) if calls else printable(winner.value, 40)}"
    return f"{decided}, {WON_LATE}" if winner.herded else decided
