"""Examples from a journal: the sealed rounds of its labelled decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from consensus.answers.kinds import Choice
from consensus.driver.plan import Plan
from consensus.explain import count, printable
from consensus.fingerprint import Fingerprint, SeatFingerprint, changes
from consensus.journal.store import Journal
from consensus.learning.calibration.examples import FEWEST_EXAMPLES, Examples, check_size
from consensus.learning.calibration.hearing import Asking
from consensus.learning.calibration.late import LateHearing, can_be_asked_again
from consensus.learning.past import Past, PastDecision
from consensus.learning.rounds import kind_in
from consensus.learning.sealed import SealedRound
from consensus.machine.seeds import mix
from consensus.protocols.ranking import Ranking
from consensus.rules.calibrated.kinds import NOT_TAUGHT, Kind
from consensus.rules.calibrated.profile import answer_in, answer_kinds


class JournalExamples:
    """The seats and the answer type are those of `plan` or, without one, of the latest labelled decision."""

    def __init__(self, journal: Journal, plan: Plan | None) -> None:
        self._journal = journal
        self._plan = plan
        self._past = Past(journal)
        self._warnings: list[str] = []
        if not self._past.labels:
            raise ValueError("The journal has no labels yet. Add some with `consensus review` or `consensus label`.")
        labelled = self._past.labelled()
        usable = _usable_ones(labelled)
        latest = usable[-1]
        kinds = answer_kinds(plan) if plan else [_answer_of(latest)]
        self._answer = kinds[0]
        self._seats = list(plan.agents if plan else latest.stored.setup["seats"])
        check_size(self._seats)
        fitting = [decision for decision in usable if _answer_of(decision) in kinds]
        if not fitting:
            raise ValueError(
                f"The labels are for another answer type: {_answer_of(latest)}, and this council's is "
                f"{self._answer}. Name the council that made the journal, with the flags that gave its answer type."
            )
        if others := len(labelled) - len(fitting):
            self._warnings.append(f"Left out {count(others, 'label')} for another answer type or protocol.")
        self._todays = _todays_fingerprint(fitting[-1], plan)
        self._decisions = [decision for decision in self._without_the_stale(fitting) if _teaches(decision)]

    async def ask_the_missing(self, asking: Asking) -> int:
        """Returns how many calls it took. Without a plan there is no seat to ask."""
        if self._plan is None:
            return 0
        hearing = LateHearing(self._journal, self._plan, asking, self._stated)
        await hearing.complete(self._past.with_late_ballots(self._decisions, self._stated))
        self._warnings += hearing.warnings
        return hearing.calls

    def gathered(self) -> Examples:
        warnings = list(self._warnings)
        # The profile must not vouch for ballots whose models nobody noted.
        are_all_noted = all("fingerprint" in decision.stored.setup for decision in self._decisions)
        if self._stated and not are_all_noted:
            warnings.append(
                "An older release stored some of these ballots, and noted no models or prompts. "
                "If those have changed since, the weights are wrong: decide anew with `consensus batch --fresh`."
            )
        complete, incomplete = self._by_completeness()
        if incomplete:
            warnings.append(self._why_left_out(incomplete))
        if len(complete) < FEWEST_EXAMPLES:
            needed = f"Calibration needs at least {FEWEST_EXAMPLES} labels with every seat's ballot, and got"
            raise ValueError("\n".join([f"{needed} {len(complete)}. Thirty are a good start.", *warnings]))
        drawn = self._past.sample & complete.keys()
        if any(decision.id in self._past.sample for decision in incomplete):
            # The decisions that stopped early are the easy ones, so the rest are no longer a random sample.
            warnings.append("The random sample lacks ballots, so it measures no accuracy and certifies nothing.")
            drawn = set()
        if len(drawn) < FEWEST_EXAMPLES:
            drawn = set()
        return Examples(
            self._seats,
            self._answer,
            sample=[sealed for id, sealed in complete.items() if id in drawn],
            picked=[sealed for id, sealed in complete.items() if id not in drawn],
            fingerprint=self._todays if are_all_noted else None,
            warnings=warnings,
        )

    @property
    def _stated(self) -> Mapping[str, SeatFingerprint]:
        """What each of today's seats says of itself."""
        stated: Mapping[str, SeatFingerprint] = self._todays["seats"] if self._todays else {}
        return stated

    def _without_the_stale(self, decisions: list[PastDecision]) -> list[PastDecision]:
        """Another model's ballots say nothing about the one that now has its seat."""
        if self._todays is None:
            return decisions
        current = []
        latest_changes: list[str] = []
        for decision in decisions:
            if changed := changes(decision.stored.setup.get("fingerprint"), self._todays):
                latest_changes = changed
            else:
                current.append(decision)
        if not latest_changes:
            return current
        stale = count(len(decisions) - len(current), "label")
        cause = f"{stale} whose ballots were cast before a change of {'; '.join(latest_changes)}"
        if len(current) < FEWEST_EXAMPLES:
            raise ValueError(
                f"The journal has {cause}. Name the council that made them, or decide them anew with "
                "`consensus batch --fresh`, which keeps the labels."
            )
        self._warnings.append(f"Left out {cause}.")
        return current

    def _by_completeness(self) -> tuple[dict[str, SealedRound], list[PastDecision]]:
        """The labelled rounds in which every seat was heard, by id, and the decisions in which some seat was not."""
        # A function for `agree_on` is not stored, so only the plan's reader can key a label as the ballots were.
        reader = self._plan.reader if self._plan and callable(self._plan.keywords["agree_on"]) else None
        complete = {}
        incomplete = []
        for decision in self._past.with_late_ballots(self._decisions, self._stated):
            sealed = decision.sealed().only(self._seats)
            if sealed.missing(self._seats):
                incomplete.append(decision)
            else:
                digest = f"{mix('example', decision.id):x}"
                complete[decision.id] = replace(sealed, gold=decision.gold(reader), digest=digest)
        return complete, incomplete

    def _why_left_out(self, incomplete: Sequence[PastDecision]) -> str:
        seats = dict.fromkeys(seat for decision in incomplete for seat in decision.sealed().missing(self._seats))
        left_out = (
            f"Left out {len(incomplete):,} of {count(len(self._decisions), 'label')}, for want of ballots from "
            f"{printable(', '.join(seats), 300)}."
        )
        if self._plan is None:
            return f"{left_out} To ask those seats, name the council, as with --config FILE."
        if not all(can_be_asked_again(self._journal, decision.stored) for decision in incomplete):
            return f"{left_out} A question with private text, a file or unstored candidates cannot be asked again."
        return left_out


def labelled_answer(journal: Journal) -> Choice | Ranking:
    """For a council that names no answer type: a ranking if the latest labelled decision is one, and else a choice."""
    labelled = Past(journal).labelled()
    latest = max(labelled, key=lambda decision: decision.stored.started, default=None)
    is_ranking = latest is not None and kind_in(latest.stored.setup) is Kind.RANKING
    return Ranking() if is_ranking else Choice()


def _usable_ones(labelled: Sequence[PastDecision]) -> list[PastDecision]:
    """Those that calibration can use, oldest first."""
    if not labelled:
        raise ValueError("No labelled decision has finished. Decide them first.")
    usable = [decision for decision in labelled if kind_in(decision.stored.setup)]
    if not usable:
        raise ValueError(NOT_TAUGHT)
    return sorted(usable, key=lambda decision: decision.stored.started)


def _answer_of(decision: PastDecision) -> str:
    return answer_in(decision.stored.setup, kind_in(decision.stored.setup))


def _teaches(decision: PastDecision) -> bool:
    return decision.has_exact_ballots or not replace(decision.sealed(), gold=decision.gold()).needs_no_ballot


def _todays_fingerprint(latest: PastDecision, plan: Plan | None) -> Fingerprint | None:
    stored: Fingerprint | None = latest.stored.setup.get("fingerprint")
    if plan is None:
        return stored
    return {**(stored or {}), **plan.fingerprint}  # A plan that leaves the answer open has no descriptions.
