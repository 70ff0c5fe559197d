"""`Deliberation`: how the script plugs into a council."""

import copy
import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from consensus.answers.canonical import Unreadable, storable
from consensus.answers.reader import Reader, Reading
from consensus.answers.rotation import Place
from consensus.errors import check_arguments
from consensus.machine.digest import quote, quoted_size
from consensus.machine.effects import Ask
from consensus.machine.plugin import stated_options
from consensus.machine.settings import Settings, whole_number
from consensus.machine.steps import Script
from consensus.machine.verdict import Verdict
from consensus.protocol import Protocol
from consensus.protocols.deliberation import prompts
from consensus.protocols.deliberation.explain import ledger_and_proposals
from consensus.protocols.deliberation.facts import Fact, SentenceReader, TypedReader
from consensus.protocols.deliberation.ledger import Column, Ledger
from consensus.protocols.deliberation.readers import BallotReader, votes_by_value
from consensus.protocols.deliberation.refusal import REJECT_ALL
from consensus.protocols.deliberation.script import MAX_PROPOSAL_CHARS, Agenda, DeliberationScript
from consensus.protocols.deliberation.sentences import numbered, sentences_of
from consensus.tasks import invoke

MAX_VIOLATIONS = 10
MAX_VIOLATION_CHARS = 300


class Deliberation(Protocol):
    """Gets what each seat knows into one ledger before anyone proposes, then votes on proposals that were checked.

    `facts` maps names to typed facts; without it, each seat shares up to `sentences` sentences at a time, which it
    chooses by number from its private text, or writes itself.
    `check(ledger, proposal)` gives the proposal's violations, `solve(ledger)` the standing proposal or `None`, and
    `score(ledger, proposal)` a number by which a proposal can beat it. They may be sync or async.
    `revisions` is how often proposing may start again before the vote, and how often after a veto. With `fallback`,
    the best checked proposal is decided when the vote gives no result. Of the seats that have private text or own a
    fact, up to `missing` may disclose nothing.
    """

    name = "deliberation"
    _usual_rounds = 2
    _briefs_voters = True
    _pools_private = True
    _applies_veto = True
    _refusing_keys = (REJECT_ALL,)

    def __init__(
        self,
        facts: Mapping[str, Fact] | None = None,
        *,
        check: Callable[[Ledger, Any], Any] | None = None,
        solve: Callable[[Ledger], Any] | None = None,
        score: Callable[[Ledger, Any], Any] | None = None,
        revisions: Annotated[int, "How often proposing may start again."] = 1,
        fallback: Annotated[bool, "Decide the best checked proposal if the vote gives no result."] = False,
        sentences: Annotated[int, "How many facts a seat may share at a time."] = 50,
        max_chars: Annotated[int, "The most that one seat's facts, or its proposal, may add to a prompt."] = 20_000,
        missing: Annotated[int, "How many seats that alone know something may disclose nothing."] = 0,
    ) -> None:
        if facts is not None and not (
            isinstance(facts, Mapping)
            and facts
            and all(isinstance(name, str) and isinstance(fact, Fact) for name, fact in facts.items())
        ):
            raise ValueError('facts must map names to facts, such as {"stock": Fact("sum", int)}, or be left out.')
        _check_function("check", check, "ledger", "proposal")
        _check_function("solve", solve, "ledger")
        _check_function("score", score, "ledger", "proposal")
        whole_number("missing", missing, 0)
        whole_number("revisions", revisions, 0)
        whole_number("sentences", sentences, 1)
        whole_number("max_chars", max_chars, 1)
        if facts is not None and "sentences" in stated_options(self):
            raise ValueError("With typed facts, seats share no sentences. Leave out either facts or sentences.")
        self._facts = None if facts is None else dict(facts)
        self._check, self._solve, self._score, self._sentences = check, solve, score, sentences
        self._max_chars = max_chars
        self._own_sentences: dict[str, list[str]] = {}  # Of each seat's private text.
        self._typed_readers: dict[tuple[str | None, bool], TypedReader] = {}
        self._agenda = Agenda(
            columns=None if facts is None else {name: fact.column for name, fact in facts.items()},
            checks=check is not None,
            solves=solve is not None,
            scores=score is not None,
            revisions=revisions,
            fallback=bool(fallback),
            missing=missing,
        )

    def for_private(self, private: Mapping[str, str]) -> Self:
        other = copy.copy(self)
        other._agenda = replace(self._agenda, informed=list(private))  # noqa: SLF001
        if self._facts is None:
            other._own_sentences = {seat: sentences_of(text) for seat, text in private.items()}  # noqa: SLF001
        return other

    def _private_as_shown(self, seat: str) -> Mapping[str, str]:
        if seat not in self._own_sentences:
            return {}
        return dict.fromkeys(("disclose", "challenge"), numbered(self._own_sentences[seat]))

    def script(self, settings: Settings, seed: int) -> Script:
        return DeliberationScript(self._agenda, settings, seed).script()

    def most_calls(self, settings: Settings) -> int:
        return len(settings.seats) * (1 + settings.retries) * self._most_polls(settings)

    def most_steps(self, settings: Settings) -> int:
        agenda = self._agenda
        solves = 1 if agenda.solves else 0
        proposals = len(settings.seats) + solves
        checks = proposals if agenda.checks or agenda.scores else 0
        before_the_vote = (agenda.revisions + 2) * (solves + checks)
        return self._most_polls(settings) + before_the_vote + self._most_further_votes(settings) * checks

    def _most_polls(self, settings: Settings) -> int:
        after_vetoes = self._most_further_votes(settings) * (1 + settings.rounds)
        return 2 + 2 * (self._agenda.revisions + 1) + settings.rounds + after_vetoes

    def _most_further_votes(self, settings: Settings) -> int:
        return 0 if settings.veto is None else self._agenda.revisions

    def voters(self, roster: Sequence[str]) -> Sequence[str]:
        for name, fact in (self._facts or {}).items():
            if fact.owner is not None and fact.owner not in roster:
                raise ValueError(f"{name!r} is owned by {fact.owner!r}, which is no seat. The seats are {roster[:20]}.")
        return roster

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        if ask.call.phase == "propose":
            return answer
        if ask.call.phase == "vote":
            return BallotReader(_as_shown(ask), answer)
        seat, is_correcting = ask.call.seat, ask.call.phase == "challenge"
        if self._facts is not None:
            return self._typed_reader(self._facts, seat, correcting=is_correcting)
        told = ask.brief["ledger"]["said"][seat] if is_correcting else None
        return SentenceReader(self._sentences, self._own_sentences.get(seat, ()), told)

    def check_reading(self, ask: Ask, reading: Reading) -> None:
        """S8: a seat's share of a prompt is counted as it will be quoted, and over all that the seat has said."""
        seat, phase = ask.call.seat, ask.call.phase
        if phase == "vote" or (phase == "propose" and len(reading.value) > MAX_PROPOSAL_CHARS):
            return  # The script shows nobody a proposal of that length.
        shown = json.loads(reading.value)
        if phase != "propose":
            said = ask.brief["ledger"]["said"][seat] if "ledger" in ask.brief else {}
            rows = Ledger(self._agenda.columns, {seat: said}).updated({seat: shown}).said[seat]
            shown = list(rows if self._facts is None else rows.values())
        if len(quote(shown)) > self._max_chars:
            what = "the proposal takes" if phase == "propose" else "your facts, old and new, take"
            raise Unreadable(f"{what} over {self._max_chars:,} characters once quoted; say less, with less markup")

    def _typed_reader(self, facts: Mapping[str, Fact], seat: str | None, *, correcting: bool) -> TypedReader:
        """What reads the facts that `seat` may write or, with no seat, every fact."""
        if (seat, correcting) not in self._typed_readers:
            self._typed_readers[seat, correcting] = TypedReader(facts, seat, correcting=correcting)
        return self._typed_readers[seat, correcting]

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        reader = self.reader(ask, answer)
        has_told_all = isinstance(reader, SentenceReader) and reader.has_told_all
        briefing = prompts.briefing(
            prompts.OBJECT if has_told_all else ask.call.phase,
            ask.call.seat,
            _as_shown(ask),
            by_value=votes_by_value(answer),
            copying=bool(self._own_sentences),
        )
        return f"{briefing}\n{reader.instructions}"

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        report: Reader[Any] = SentenceReader(self._sentences, told=())
        if self._facts is not None:
            report = self._typed_reader(self._facts, None, correcting=True)
        own = len(report.instructions.encode()) + quoted_size(report.reply_schema)
        return prompts.FIXED_BYTES + max(own, len(answer.instructions.encode()))

    def jobs(self, settings: Settings, seed: int, answer: Reader[Any]) -> Mapping[str, Callable[[Any], Any]]:
        def ledger(given: Mapping[str, Any]) -> Ledger:
            return Ledger(self._agenda.columns, given["rows"], given["version"])

        async def solve(given: Mapping[str, Any]) -> dict[str, str] | None:
            found = await invoke(self._solve, ledger(given)) if self._solve else None
            if found is None:
                return None
            reading = await invoke(lambda: answer.reading(answer.from_data(found), "", found))
            return {"key": reading.key, "value": reading.value}

        async def check(given: Mapping[str, Any]) -> dict[str, Any]:
            arguments = ledger(given), await invoke(answer.load, given["proposal"])
            found = await invoke(self._check, *arguments) if self._check else None
            violations = await invoke(_violations, found)  # A generator's body runs only now, and may block.
            if violations or self._score is None:
                return {"violations": violations}
            score = float(await invoke(self._score, *arguments))
            if not math.isfinite(score):
                raise ValueError(f"score must return a finite number, not {score}")
            return {"violations": [], "score": score}

        return {"solve": solve, "check": check}

    def explain(self, verdict: Verdict) -> Iterable[str]:
        return ledger_and_proposals(verdict.details)

    def describe(self) -> dict[str, Any]:
        agenda = self._agenda
        return {
            # A list, since the order of facts is the ledger's.
            "facts": None if agenda.columns is None else [[name, *column] for name, column in agenda.columns.items()],
            **{name: getattr(agenda, name) for name in ("checks", "solves", "scores", "revisions", "fallback")},
            # Left out by default, since stored runs and Temporal's workflows are found by this description.
            **{name: getattr(agenda, name) for name in ("informed", "missing") if getattr(agenda, name)},
        }

    @classmethod
    def restore(cls, described: Mapping[str, Any]) -> Self:
        """Enough for a replay, which finds the results of `check`, `solve` and `score` among the stored events."""
        restored, stored = cls(), dict(described)
        facts = stored.pop("facts")
        restored._agenda = Agenda(columns=facts and {name: Column(*rule) for name, *rule in facts}, **stored)
        return restored


def _as_shown(ask: Ask) -> Mapping[str, Any]:
    """The brief, with the proposals in this seat's own order."""
    if not ask.brief.get("proposals"):
        return ask.brief
    seats = list(ask.brief["ledger"]["said"])
    return {**ask.brief, "proposals": Place(seats.index(ask.call.seat), len(seats)).order(ask.brief["proposals"])}


def _check_function(name: str, function: object, *arguments: str) -> None:
    if function is None:
        return
    if not callable(function):
        raise ValueError(f"{name} must be a function that takes the ledger; got {function!r}.")
    check_arguments(function, name, *arguments)


def _violations(found: object) -> list[str]:
    """`True` could mean "passes" or "violates", so it is refused, and with it the proposal (D4)."""
    if found is None or found == "":
        return []
    listed = [found] if isinstance(found, str) else found
    if not isinstance(listed, Iterable):
        raise TypeError(f"check must return a list of violations, empty if there are none, not {type(found).__name__}")
    return [storable(str(item)[:MAX_VIOLATION_CHARS]) for item in itertools.islice(listed, MAX_VIOLATIONS)]
