"""A decision's rounds of review, in one form: a guard's, a reviewed turn's, or those of `Text()`."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from consensus.journal.replay import restorable_plugins
from consensus.journal.store import Stored
from consensus.learning.report.kinds import DecisionKind, kind_of_decision
from consensus.machine.verdict import Verdict
from consensus.protocols.text.judgements import ballots_in, rounds_of_review
from consensus.protocols.text.protocol import TextProtocol
from consensus.protocols.text.script import APPROVE, REVIEW
from consensus.protocols.tool_calls.protocol import ToolsProtocol


class Reviewed(NamedTuple):
    """One draft or proposal, in one round."""

    kind: DecisionKind
    round: int
    author: str
    approves: Mapping[str, bool]  # By seat. One that is unsure does not.
    calls: str = ""  # Of a turn's proposal, as JSON text.

    @property
    def majority(self) -> bool | None:
        """What most of its reviewers said. `None` if they are evenly split, or only one was heard."""
        counts = Counter(self.approves.values())
        if len(self.approves) < 2 or counts[True] == counts[False]:
            return None
        return counts[True] > counts[False]


def reviewed_in(stored: Stored, verdict: Verdict) -> list[Reviewed]:
    rounds = rounds_of_review(verdict)
    if not rounds:
        return []
    if kind_of_decision(stored.setup) is DecisionKind.REVIEWS:
        approves = {ballot.call.seat: ballot.key == APPROVE for ballot in ballots_in(verdict, REVIEW, 1)}
        return [Reviewed(DecisionKind.REVIEWS, 1, "", approves)]
    protocol = next(restorable_plugins(stored), None)
    if not isinstance(protocol, TextProtocol | ToolsProtocol):
        return []  # An app's own protocol may mean anything by the phase.
    judgements = protocol.judgements(verdict)
    found = []
    for round in rounds:
        proposals = protocol.proposals(verdict, round) if isinstance(protocol, ToolsProtocol) else {}
        kind = DecisionKind.REVIEWS if proposals else DecisionKind.DRAFTS
        by_seat = {call.seat: judged for call, judged in judgements.items() if call.round == round}
        for author in next(iter(by_seat.values())):
            approves = {seat: judged[author] for seat, judged in by_seat.items()}
            found.append(Reviewed(kind, round, author, approves, proposals.get(author, "")))
    return found
