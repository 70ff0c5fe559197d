"""How a turn with tools plugs into a council."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from consensus.answers.reader import Reader
from consensus.machine.consent import with_consent
from consensus.machine.effects import Ask
from consensus.machine.events import Call
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import EVERYTHING, Feature, Support
from consensus.machine.verdict import Verdict, Winner
from consensus.machine.vote import Vote
from consensus.protocol import Protocol, script_of
from consensus.protocols.fields.protocol import FieldsProtocol
from consensus.protocols.text.judgements import (
    Judgements,
    ballots_in,
    first_authors,
    in_words,
    judgements_in,
    rounds_of_review,
)
from consensus.protocols.text.protocol import TextProtocol
from consensus.protocols.text.script import DRAFT
from consensus.protocols.tool_calls.consent import ConsentReader
from consensus.protocols.tool_calls.order import OrderedReader, differ_in_order
from consensus.protocols.tool_calls.readers import Toolbox
from consensus.protocols.tool_calls.script import ACT, NO_TOOL, tool_turn

_AGAIN = "Now call the tool that is right, or reply without one. Do not mention the council. "
_SPLIT_BY_ORDER = (
    "Some seats made the same calls in another order, which is another ballot. "
    "If the calls may run in any order, say so with any_order=True, or --any-order."
)
_WORDING_BYTES = 200
NO_TOOLS = Toolbox({}, required=False, parallel=True)


class ToolsProtocol(Protocol):
    """A vote on the action. If it is to call no tool, what to say is approved as `prose`, or else voted on.

    Calls that are `ordered` match only in the same order. With `vote_rounds`, a vote has only that many of the rounds.
    """

    name = "tools"
    stored_name = "act_first"  # What released journals and traces call it.
    selectable = False
    _applies_veto = True
    _supports = Support(
        "Tool calls and response formats are decided by a quorum or a plurality",
        EVERYTHING & ~(Feature.WEIGHTS | Feature.OTHER_RULE | Feature.PROTOCOL),
        hints={"rule": "An Estimate brings the rule Median, unless you give rule=Quorum()."},
    )

    def __init__(
        self,
        prose: bool,
        toolbox: Toolbox = NO_TOOLS,
        tool_bytes: int = 0,
        fields: bool = False,
        *,
        ordered: bool = False,
        vote_rounds: int | None = None,
    ) -> None:
        self._prose, self._toolbox, self._tool_bytes = prose, toolbox, tool_bytes
        self._fields, self._ordered, self._vote_rounds = fields, ordered, vote_rounds
        self._say = Protocol()
        if prose:
            self._say = TextProtocol()
        elif fields:
            self._say = FieldsProtocol()

    def script(self, settings: Settings, seed: int) -> Script:
        voting = self._for_votes(settings)
        act = with_consent(Vote(voting, seed, phase=ACT).script(), voting, ACT)
        say = script_of(self._say, settings if self._prose else voting, seed)
        return tool_turn(settings, act, say, say_is_vote=type(self._say) is Protocol)

    def _for_votes(self, settings: Settings) -> Settings:
        return replace(settings, rounds=self._vote_rounds or settings.rounds)

    def most_calls(self, settings: Settings) -> int:
        return super().most_calls(settings) + self._say.most_calls(settings)

    def most_steps(self, settings: Settings) -> int:
        return settings.rounds + self._say.most_steps(settings)

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        if ask.call.phase != ACT:
            return self._say.reader(ask, answer)
        return OrderedReader(self._toolbox, answer) if self._ordered else ConsentReader(self._toolbox, answer)

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        if ask.call.phase != ACT:
            return self._say.instructions(ask, answer)
        return ((_AGAIN if ask.peers else "") + self.reader(ask, answer).instructions).strip()

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        return self._say.most_instruction_bytes(answer) + self._tool_bytes + _WORDING_BYTES

    def jobs(self, settings: Settings, seed: int, answer: Reader[Any]) -> Mapping[str, Callable[[Any], Any]]:
        return self._say.jobs(settings, seed, answer)

    def explain(self, verdict: Verdict) -> Iterable[str]:
        yield from self._say.explain(verdict)
        if not isinstance(verdict.result, Winner) and differ_in_order(verdict.ballots):
            yield _SPLIT_BY_ORDER
        if not verdict.details.get("order_agreed", True):
            yield "The order of the calls is not agreed: too few seats wrote it to rule out that it is a liar's."

    def proposals(self, verdict: Verdict, round: int) -> dict[str, str]:
        """The calls that the review of `round` was about, as JSON text by their author. Empty if it was about prose."""
        return {}

    def judgements(self, verdict: Verdict) -> Judgements:
        found: dict[Call, Mapping[str, bool]] = {}
        for round in rounds_of_review(verdict):
            authors = list(self.proposals(verdict, round)) or _authors_of_prose(verdict, round)
            found |= judgements_in(verdict, round, authors)
        return found

    def ballots_in_words(self, verdict: Verdict) -> Mapping[Call, str]:
        return in_words(self.judgements(verdict))

    def describe(self) -> dict[str, Any]:
        options = {"fields": self._fields, "ordered": self._ordered, "vote_rounds": self._vote_rounds}
        return {"prose": self._prose} | {name: value for name, value in options.items() if value}


def _authors_of_prose(verdict: Verdict, round: int) -> list[str]:
    """If nobody was asked for a draft, the sealed replies that call no tool were the drafts."""
    answers = [ballot for ballot in ballots_in(verdict, ACT, round) if ballot.key == NO_TOOL]
    return first_authors(ballots_in(verdict, DRAFT, round) or answers)
