"""L2: a deliberation proposes and challenges for as long as it must, and no longer."""

from consensus.faults.features.deliberation.checked import agenda, check_of, standing_solution
from consensus.faults.simulator.history import Hearing, History


def revises_while_it_must(history: History) -> str | None:
    """Until a challenge leaves the ledger alone and there is a solution, or a ballot with no refused offer."""
    if history.limited or history.retired or not history.hearing(1, "disclose").ballots:
        return None
    polls = list(history.hearings.items())[1:]
    versions = [hearing.brief["ledger"]["version"] for _, hearing in polls]
    versions.append(history.outcome.details["ledger"]["version"])
    revising = _Revising(history)
    for place, ((number, phase), hearing) in enumerate(polls):
        version = versions[place]
        if phase == "propose":
            problem = revising.propose(number, hearing, version, is_afresh=version != versions[place - 1])
        elif phase == "challenge":
            problem = revising.challenge(number, hearing, version, is_corrected=version != versions[place + 1])
        else:
            problem = None if phase == "vote" else revising.not_called_for(number, phase)
        if problem:
            return problem
    return None if revising.is_done else f"it stopped revising after {revising.challenges} challenges"


class _Revising:
    """Follows the polls in turn. Each method returns what is wrong with one."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._offers: dict[str, str] = {}
        self.challenges = 0
        self.is_done = False

    def not_called_for(self, number: int, phase: str, *, is_afresh: bool = False) -> str | None:
        """Once it is done, seats may only propose afresh, on a ledger that the last challenge changed (D6)."""
        if number != self.challenges + 1 or (self.is_done and not is_afresh):
            return f"round {number} of {phase} was not called for"
        return None

    def propose(self, number: int, hearing: Hearing, version: int, *, is_afresh: bool) -> str | None:
        if problem := self.not_called_for(number, "propose", is_afresh=is_afresh):
            return problem
        seats = set(self._history.settings.seats)
        must_be_asked = seats - self._offers.keys()
        may_be_asked = seats if is_afresh else seats - self._seats_that_passed(version)
        if not must_be_asked <= hearing.asks.keys() <= may_be_asked:
            return f"round {number} asks the wrong seats to propose"
        self._offers |= {seat: ballot.value for seat, ballot in hearing.ballots.items()}
        return None

    def challenge(self, number: int, hearing: Hearing, version: int, *, is_corrected: bool) -> str | None:
        if problem := self.not_called_for(number, "challenge"):
            return problem
        history = self._history
        has_solution = standing_solution(history, version) is not None
        needs_offers = not has_solution or agenda(history)["scores"]
        if needs_offers and not self._offers and (number, "propose") not in history.hearings:
            return f"nobody was asked to propose in round {number}"
        all_passed = self._seats_that_passed(version) == self._offers.keys()
        can_vote = has_solution or (bool(hearing.brief["proposals"]) and all_passed)
        self.challenges = number
        self.is_done = number > agenda(history)["revisions"] or (can_vote and not is_corrected)
        return None

    def _seats_that_passed(self, version: int) -> set[str]:
        return {seat for seat, value in self._offers.items() if check_of(self._history, version, value).passes}
