"""Deliberation: disclose, merge, propose, check, challenge, vote. docs/reference/deliberation.md states D1 to D6."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from consensus.machine.digest import MAX_REASON_CHARS, quoted_size
from consensus.machine.events import Voted
from consensus.machine.seeds import shuffled
from consensus.machine.settings import Settings
from consensus.machine.steps import Job, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit, Reason, Ruling, Winner
from consensus.protocols.deliberation.ledger import Column, Ledger
from consensus.protocols.deliberation.refusal import REJECT_ALL, RefusableVote
from consensus.protocols.deliberation.veto import Votes

UNCHECKED = "the check gave no result"
MAX_PROPOSAL_CHARS = 20_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Agenda:
    """All that the script knows of a `Deliberation`, so that a replay needs none of the app's code."""

    columns: Mapping[str, Column] | None = None
    checks: bool = False
    solves: bool = False
    scores: bool = False
    revisions: int = 1
    fallback: bool = False
    informed: Sequence[str] = ()  # The seats that have private text.
    missing: int = 0


@dataclass(frozen=True, slots=True)
class Proposal:
    """A value as JSON text, and what `check` said of it under the ledger version that its id names."""

    id: str
    key: str
    value: str
    violations: tuple[str, ...]
    score: float | None

    def as_choice(self) -> dict[str, Any]:
        return {"id": self.id, "value": json.loads(self.value), "key": self.key, "stored": self.value}

    def as_refusal(self) -> dict[str, Any]:
        value = json.loads(self.value) if len(self.value) <= MAX_PROPOSAL_CHARS else "…"
        return {"value": value, "violations": list(self.violations)}


class DeliberationScript:
    """One decision's state. Only `_merge` changes the ledger, and it voids all that rested on the old one (D5)."""

    def __init__(self, agenda: Agenda, settings: Settings, seed: int) -> None:
        self._agenda = agenda
        self._settings = settings
        self._seed = seed
        self._ledger = Ledger(agenda.columns, {seat: {} for seat in settings.seats})
        self._silent = list(settings.seats)
        self._limit: Limit | None = None
        self._offers: dict[str, Voted] = {}  # Each seat's latest proposal.
        self._objections: dict[str, str] = {}
        self._checked: dict[str, Proposal] = {}  # By value: what `agree_on` ignores may be what fails.
        self._solved = False
        self._solution: Proposal | None = None
        self._votes = Votes(settings)
        self._latest_round = 1  # Of proposing.

    def script(self) -> Script:
        disclosures = yield from self._hear("disclose", 1, self._settings.seats, {})
        self._merge(disclosures)
        if self._limit or not disclosures:  # D1: a seat that a limit kept from speaking has not had its turn.
            return self._ruling(self._limit or "too_few_ballots", {})
        for number in range(1, self._agenda.revisions + 2):
            yield from self._solve()
            if self._wants_proposals():
                yield from self._propose(number)
            version = self._ledger.version
            yield from self._challenge(number)
            is_outdated = self._ledger.version != version
            if self._limit or (not is_outdated and self._is_ready_to_vote()):
                break
        missing = self._missing()
        if len(missing) > self._agenda.missing:
            return self._ruling(self._limit or "too_few_ballots", {}, {"missing": missing})
        yield from self._solve()
        # D6: the last challenge changed the ledger, and a liar must not choose which old proposals survive that.
        if is_outdated and self._wants_proposals():
            yield from self._propose(number + 1)
        yield from self._check_offers()
        ruling = yield from self._votes.hold(self._vote(), 0)
        return (yield from self._after_vetoes(ruling))

    def _after_vetoes(self, ruling: Ruling) -> Script:
        """Seats propose and vote again on the same ledger. Unless that decides something, the veto is the outcome."""
        for _ in range(self._agenda.revisions):
            if ruling.result != "vetoed" or self._limit:
                break
            self._strike_vetoed()
            latest_round = max(self._latest_round, self._votes.latest_round)
            if self._wants_proposals():
                yield from self._propose(latest_round + 1)
            again = yield from self._votes.hold(self._vote(), latest_round)
            if not isinstance(again.result, Winner) and again.result != "vetoed":
                return self._ruling(ruling.result, ruling.tally, ruling.details)
            ruling = again
        return ruling

    def _strike_vetoed(self) -> None:
        self._votes.strike(proposal.key for proposal in self._shortlist())
        for value, proposal in self._checked.items():
            if not proposal.violations and proposal.key in self._votes.refused:
                self._checked[value] = replace(proposal, violations=(self._votes.refused[proposal.key],))
        if self._solution is not None:
            self._solution = self._checked[self._solution.value]

    def _wants_proposals(self) -> bool:
        """A solution that passed makes them needless, unless one might score higher."""
        return self._standing() is None or self._agenda.scores

    def _is_ready_to_vote(self) -> bool:
        if self._standing() is not None:
            return True
        some_offer_failed = any(offer.violations for _, offer in self._offered())
        return bool(self._shortlist()) and not some_offer_failed

    def _missing(self) -> list[str]:
        """D1: the seats that alone know something, and have put none of it in the ledger."""
        said = self._ledger.said
        owned: dict[str, list[str]] = {}
        for fact, column in (self._agenda.columns or {}).items():
            owned.setdefault(column.owner or "", []).append(fact)

        def is_missing(seat: str) -> bool:
            if seat in owned:
                return not any(fact in said[seat] for fact in owned[seat])
            return seat in self._agenda.informed and not said[seat]

        return list(filter(is_missing, self._settings.seats))

    def _hear(self, phase: str, number: int, seats: Sequence[str], brief: Mapping[str, Any]) -> Steps[list[Voted]]:
        """Hear every one of `seats`. All get the same brief, fixed beforehand, so the step is sealed (S4)."""
        if self._limit or not seats:
            return []
        tally = Tally(seats, len(seats) + 1, number)
        may_be_silent = len(self._settings.seats) - self._settings.quorum
        self._limit = yield Poll(
            tally,
            phase,
            brief=lambda seat: brief,
            added_bytes=quoted_size(brief),
            fewest=len(seats),
            enough=lambda: len(tally.ballots) >= len(seats) - may_be_silent,
            leaves_time=lambda: phase != "disclose",  # D1: only `patience` says that a seat's facts can be spared.
        )
        return tally.in_roster_order()

    def _run(self, name: str, **arguments: str) -> Steps[Any]:
        job = Job(name, json.dumps({"rows": self._ledger.rows, "version": self._ledger.version, **arguments}))
        self._limit = (yield job) or self._limit
        return None if job.result is None else json.loads(job.result)

    def _merge(self, ballots: Sequence[Voted]) -> None:
        reports = {ballot.call.seat: json.loads(ballot.value) for ballot in ballots}
        self._silent = [seat for seat in self._silent if seat not in reports]
        ledger = self._ledger.updated(reports)
        if ledger is not self._ledger:
            self._ledger = ledger
            self._checked = {}
            self._solved = False
            self._solution = None

    def _solve(self) -> Steps[None]:
        if not self._agenda.solves or self._solved:
            return
        self._solved = True
        found = yield from self._run("solve")
        if found:
            self._solution = yield from self._check(found["key"], found["value"])

    def _propose(self, number: int) -> Steps[None]:
        """Ask the seats that have no proposal which passed under this ledger."""
        passed = [seat for seat, offer in self._offered() if not offer.violations]
        seats = [seat for seat in self._settings.seats if seat not in passed and seat not in self._votes.refusers]
        self._latest_round = number
        brief = {
            "ledger": self._shown_ledger(),
            "refused": self._shown_refusals(),
            "objections": self._shown_objections(),
        }
        if standing := self._standing():
            brief["standing"] = json.loads(standing.value)
        ballots = yield from self._hear("propose", number, seats, brief)
        self._offers |= {ballot.call.seat: ballot for ballot in ballots}
        yield from self._check_offers()

    def _check_offers(self) -> Steps[None]:
        for seat in shuffled(self._settings.seats, self._seed):  # So that an id does not give its author away.
            if offer := self._offers.get(seat):
                yield from self._check(offer.key, offer.value)

    def _check(self, key: str, value: str) -> Steps[Proposal]:
        """One job for each value, so that a check which hangs on one proposal costs no other its place."""
        if value not in self._checked:
            found: Mapping[str, Any] = {}
            if key == REJECT_ALL or len(value) > MAX_PROPOSAL_CHARS:
                found = {"violations": [f"a proposal must be a value of at most {MAX_PROPOSAL_CHARS:,} characters"]}
            elif key in self._votes.refused:
                found = {"violations": [self._votes.refused[key]]}
            elif self._agenda.checks or self._agenda.scores:
                found = (yield from self._run("check", proposal=value)) or {"violations": [UNCHECKED]}
            name = f"v{self._ledger.version}-p{len(self._checked) + 1}"
            self._checked[value] = Proposal(name, key, value, tuple(found.get("violations", ())), found.get("score"))
        return self._checked[value]

    def _challenge(self, number: int) -> Steps[None]:
        brief = {
            "ledger": self._shown_ledger(),
            "proposals": self._shown_shortlist(),
            "refused": self._shown_refusals(),
        }
        ballots = yield from self._hear("challenge", number, self._settings.seats, brief)
        self._objections |= {ballot.call.seat: ballot.reason[:MAX_REASON_CHARS] for ballot in ballots}
        self._merge(ballots)

    def _vote(self) -> Script:
        shortlist = self._shortlist()
        if not shortlist or self._limit == "deadline":
            return self._undecided(Ruling(result=self._limit or "too_few_ballots", tally={}), shortlist)
        brief = {
            "ledger": self._shown_ledger(),
            "proposals": self._shown_shortlist(),
            "objections": self._shown_objections(),
        }
        vote = RefusableVote(self._settings, self._seed, brief=brief)
        voted = yield from vote.script()
        if not isinstance(voted.result, Winner):
            return self._undecided(voted, shortlist)
        by_key = {proposal.key: proposal for proposal in shortlist}
        won = by_key.get(voted.result.key)
        if won is None:
            # The refusal won. Short of a quorum, a round that a limit cut off might have gone otherwise.
            limit = None if voted.result.rule == "quorum" else vote.limit
            return self._ruling(limit or "split", voted.tally, voted.details)
        # D4: whatever a ballot held, only the very value that passed the check is decided.
        winner = replace(voted.result, value=won.value, author=self._author(won))
        return self._ruling(winner, voted.tally, voted.details)

    def _undecided(self, voted: Ruling, shortlist: Sequence[Proposal]) -> Ruling:
        """The ruling when no vote was won. With `fallback`, the best proposal stands, unless a quorum refused all."""
        may_fall_back = self._agenda.fallback and not self._votes.refused  # What follows a veto must win a vote.
        if not may_fall_back or not shortlist or voted.details.get("rejected"):
            return self._ruling(voted.result, voted.tally, voted.details)
        # The tally of a vote that closed early depends on timing, so it has no say here (S5).
        backing = Counter(offer.key for _, offer in self._offered())
        best = max(shortlist, key=lambda proposal: (proposal.score or 0, backing[proposal.key]))
        winner = Winner(
            key=best.key,
            value=best.value,
            author=self._author(best),
            round=self._settings.rounds,
            rule="fallback",
            support=voted.tally.get(best.key, 0),
            withstands=0,
        )
        return self._ruling(winner, voted.tally, {**voted.details, "fallback": voted.result})

    def _standing(self) -> Proposal | None:
        """The solver's solution, if it passed the check."""
        if self._solution is None or self._solution.violations:
            return None
        return self._solution

    def _offered(self) -> list[tuple[str, Proposal]]:
        """Each seat's latest proposal, if it has been checked under this ledger."""
        offers = [(seat, self._offers[seat].value) for seat in self._settings.seats if seat in self._offers]
        return [(seat, self._checked[value]) for seat, value in offers if value in self._checked]

    def _shortlist(self) -> list[Proposal]:
        """What may be voted for: proposals that passed, one for each key. Only a higher score displaces a solution."""
        passed = [proposal for proposal in self._checked.values() if not proposal.violations]
        if self._votes.refusers:
            passed = list(filter(self._is_free_of_refusers, passed))
        if standing := self._standing():
            passed = [proposal for proposal in passed if (proposal.score or 0) > (standing.score or 0)] or [standing]
        by_key: dict[str, Proposal] = {}
        for proposal in passed:
            by_key.setdefault(proposal.key, proposal)
        return list(by_key.values())

    def _is_free_of_refusers(self, proposal: Proposal) -> bool:
        """If a veto seat's proposal could stand alone, a liar would choose the value by refusing all the others."""
        return proposal is self._solution or not self._votes.refusers.issuperset(self._authors(proposal))

    def _authors(self, proposal: Proposal) -> list[str]:
        return [seat for seat, offer in self._offered() if offer is proposal]

    def _author(self, proposal: Proposal) -> str:
        authors = self._authors(proposal)
        if proposal is self._solution or not authors:
            return ""
        return authors[0]

    def _shown_objections(self) -> list[str]:
        said = [self._objections[seat] for seat in self._settings.seats if self._objections.get(seat)]
        return shuffled(said, self._seed, "objections")

    def _shown_ledger(self) -> dict[str, Any]:
        return {**self._ledger.to_dict(), "silent": list(self._silent)}

    def _shown_shortlist(self) -> list[dict[str, Any]]:
        return [proposal.as_choice() for proposal in self._shortlist()]

    def _shown_refusals(self) -> list[dict[str, Any]]:
        return [proposal.as_refusal() for proposal in self._checked.values() if proposal.violations]

    def _ruling(self, result: Winner | Reason, tally: Mapping[str, int], more: Mapping[str, Any] = {}) -> Ruling:
        proposals = [
            {
                "id": proposal.id,
                "value": json.loads(proposal.value),
                "by": self._authors(proposal),
                "solved": proposal is self._solution,
                "violations": list(proposal.violations),
                "score": proposal.score,
            }
            for proposal in self._checked.values()
        ]
        objections = {seat: text for seat, text in self._objections.items() if text}
        own = {"ledger": self._shown_ledger(), "proposals": proposals, "objections": objections}
        details = {**own, **more, **own}  # Its own keys come first, and a rule's details cannot replace them.
        return Ruling(result=result, tally=tally, details=details)
