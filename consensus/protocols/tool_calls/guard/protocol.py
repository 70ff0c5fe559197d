"""How reviewed calls plug into a council: with a lead that proposes, or with every seat proposing."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from consensus.answers.canonical import Unreadable
from consensus.answers.reader import Reader, Reading
from consensus.explain import printable
from consensus.machine.digest import quote
from consensus.machine.effects import Ask
from consensus.machine.plugin import support_of
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import Feature, Support
from consensus.machine.verdict import Verdict, Winner
from consensus.protocol import Protocol
from consensus.protocols.text.judgements import ballots_in
from consensus.protocols.text.protocol import Text
from consensus.protocols.text.readers import QUOTED_GROWTH, review_reader
from consensus.protocols.text.script import DRAFT, REVIEW, Approval
from consensus.protocols.tool_calls.guard import prompts
from consensus.protocols.tool_calls.guard.script import ReviewedVote, lead_turn, to_review
from consensus.protocols.tool_calls.names import matches
from consensus.protocols.tool_calls.protocol import NO_TOOLS, ToolsProtocol
from consensus.protocols.tool_calls.readers import Toolbox
from consensus.protocols.tool_calls.script import ACT, tool_turn


class Briefing(NamedTuple):
    """What shapes a turn's prompts and readers. The script needs none of it, so a replay goes without."""

    toolbox: Toolbox = NO_TOOLS
    tools: Sequence[Any] = ()
    policy: str = ""
    max_chars: int = Text.max_chars


class _Reviewing(ToolsProtocol):
    _supports = Support(
        "Reviewed calls are approved by a quorum in one round",
        support_of(ToolsProtocol).features & ~(Feature.STABLE | Feature.VETO_ON | Feature.TEMPORAL),
        hints=support_of(ToolsProtocol).hints,
    )

    def __init__(self, briefing: Briefing, *, prose: bool, fields: bool, **voting: Any) -> None:
        super().__init__(prose, briefing.toolbox, fields=fields, **voting)
        self._briefing = briefing

    def needs_review(self, tool: str, round: int) -> bool:
        raise NotImplementedError

    def check_reading(self, ask: Ask, reading: Reading) -> None:
        """A reviewer must see all that it approves (G1), so a proposal is refused rather than cut."""
        most = self._briefing.max_chars
        calls = to_review(reading.value, ask.call.round, self.needs_review) if ask.call.phase == ACT else None
        if calls and (len(calls) > most or len(quote(calls)) > QUOTED_GROWTH * most):
            raise Unreadable(f"the calls are too long to review; keep them under {most:,} characters in all")

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        return review_reader(len(ask.brief["drafts"])) if ask.call.phase == REVIEW else super().reader(ask, answer)

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        brief = ask.brief
        if brief.get("are_calls"):
            proposals = (f"{number}: {quote(json.loads(calls))}" for number, calls in enumerate(brief["drafts"], 1))
            return self._review("\n".join(proposals), self.reader(ask, answer).wanted)
        told = super().instructions(ask, answer)
        if "refused" not in brief:
            return told
        refused, objections = quote(json.loads(brief["refused"])), "\n".join(map(quote, brief["objections"]))
        return (prompts.REVISE.format(refused=refused, objections=objections) + told).strip()

    def proposals(self, verdict: Verdict, round: int) -> dict[str, str]:
        if _was_about_prose(verdict, round):
            return {}
        authors: dict[str, str] = {}
        for ballot in ballots_in(verdict, ACT, round):
            if calls := to_review(ballot.value, round, self.needs_review):
                authors.setdefault(calls, ballot.call.seat)
        return {author: calls for calls, author in authors.items()}

    def _review(self, proposals: str, wanted: str) -> str:
        _, tools, policy, _ = self._briefing
        return prompts.REVIEW.format(
            policy=policy and prompts.POLICY.format(policy=policy),
            tools=quote([tool["function"] for tool in tools]),
            proposals=proposals,
            wanted=wanted,
        )

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        review = review_reader(1)
        own = self._review("", review.wanted) + quote(review.reply_schema) + prompts.REVISE
        return super().most_instruction_bytes(answer) + len(own.encode()) + len(json.dumps(self._briefing.tools))


def _was_about_prose(verdict: Verdict, round: int) -> bool:
    """Where a quorum calls no tool, the calls of the other seats are never reviewed."""
    if "act_tally" not in verdict.details:
        return False
    last_vote = max(ballot.call.round for ballot in verdict.ballots if ballot.call.phase == ACT)
    return round >= last_vote or bool(ballots_in(verdict, DRAFT, round))


class LeadProtocol(_Reviewing):
    name = "lead"

    def __init__(self, lead: str, allow: Sequence[str], briefing: Briefing = Briefing()) -> None:  # noqa: B008
        super().__init__(briefing, prose=False, fields=False)
        self.lead, self._allow = lead, list(allow)

    def needs_review(self, tool: str, round: int) -> bool:
        return not any(fnmatchcase(tool, pattern) for pattern in self._allow)

    def script(self, settings: Settings, seed: int) -> Script:
        return lead_turn(settings, seed, self.lead, self.needs_review)

    def most_calls(self, settings: Settings) -> int:
        return (1 + len(settings.seats)) * settings.rounds * (1 + settings.retries)

    def most_steps(self, settings: Settings) -> int:
        return 2 * settings.rounds

    def explain(self, verdict: Verdict) -> Iterable[str]:
        if isinstance(verdict.result, Winner) and verdict.result.rule == "lead":
            yield "No seat reviewed this: it is the lead's prose, or calls only allowed tools."

    def describe(self) -> dict[str, Any]:
        return {"lead": self.lead, "allow": self._allow}


class ReviewProtocol(_Reviewing):
    """The tools in `near_misses` are reviewed too, since a name in `review` that matches no tool may mean them."""

    name = "review"

    def __init__(
        self,
        review: Sequence[str],
        prose: bool,
        fields: bool = False,
        briefing: Briefing = Briefing(),  # noqa: B008
        *,
        near_misses: Sequence[str] = (),
        ordered: bool = False,
        vote_rounds: int | None = None,
    ) -> None:
        super().__init__(briefing, prose=prose, fields=fields, ordered=ordered, vote_rounds=vote_rounds)
        self._patterns, self._near_misses = list(review), list(near_misses)

    def needs_review(self, tool: str, round: int) -> bool:
        """Unlike `allow`, this ignores case and separators: in both, a slip leads to more review."""
        if self._vote_rounds and round > self._vote_rounds:
            return True  # A revision follows the reviewers' remarks, with which a liar could make seats match.
        return tool in self._near_misses or any(matches(tool, pattern) for pattern in self._patterns)

    def script(self, settings: Settings, seed: int) -> Script:
        vote = ReviewedVote(settings, seed, self.needs_review, self._for_votes(settings).rounds)
        unguarded = replace(settings, veto=None)

        def say() -> Script:
            if not self._prose:
                return (yield from self._say.script(self._for_votes(unguarded), seed))
            # Two reviews cannot share a round.
            return (yield from Approval(unguarded, seed).script(first_round=vote.review.last_round + 1))

        return tool_turn(settings, vote.script(), say(), say_is_vote=type(self._say) is Protocol)

    def most_calls(self, settings: Settings) -> int:
        return super().most_calls(settings) + Protocol().most_calls(settings)

    def most_steps(self, settings: Settings) -> int:
        return super().most_steps(settings) + settings.rounds

    def explain(self, verdict: Verdict) -> Iterable[str]:
        yield from super().explain(verdict)
        if self._near_misses:
            tools = printable(", ".join(self._near_misses))
            yield f"A name in review matches no tool of this turn, so those close to it need review: {tools}."

    def describe(self) -> dict[str, Any]:
        near = {"near_misses": self._near_misses} if self._near_misses else {}
        return {"review": self._patterns, **near, **super().describe()}
