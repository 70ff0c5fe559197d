"""D4 to D6: what may be voted on and decided, and that the outcome records it truly."""

import json
from collections import Counter
from statistics import multimode

from consensus.faults.features.deliberation.checked import agenda, check_of, has_checks, latest, objections, solution
from consensus.faults.simulator.history import History
from consensus.faults.simulator.vote_invariants import honest_backing
from consensus.protocols.deliberation.refusal import REJECT_ALL


def _final_version(history: History) -> int:
    version: int = history.outcome.details["ledger"]["version"]
    return version


def _passed(history: History, value: str) -> bool:
    """Whether a check passed this very value, on the final rows."""
    if not has_checks(history):
        return True
    rows = history.outcome.details["ledger"]["said"]
    for job, result in history.jobs_named("check"):
        given = json.loads(job.argument)
        said = given["rows"]
        if agenda(history)["facts"] is None:
            said = {seat: dict.fromkeys(sentences, True) for seat, sentences in said.items()}
        if given["proposal"] == value and said == rows and result and not json.loads(result)["violations"]:
            return True
    return False


def only_checked_proposals_win(history: History) -> str | None:
    if history.winner is None:
        return None
    history.notes.append("claim D4")
    return None if _passed(history, history.winner.value) else f"{history.winner.value} passed no check on this ledger"


def votes_rest_on_the_last_ledger(history: History) -> str | None:
    version = _final_version(history)
    for hearing in history.rounds().values():
        if version > 1:
            history.notes.append("claim D5")
        shown = hearing.brief["ledger"]
        if shown != history.outcome.details["ledger"]:
            return f"a vote was cast on version {shown['version']} of a ledger that changed afterwards"
        for proposal in hearing.brief["proposals"]:
            if not proposal["id"].startswith(f"v{version}-") or not _passed(history, proposal["stored"]):
                return f"{proposal['id']} was on the ballot without passing on version {version}"
    return None


def votes_are_backed(history: History) -> str | None:
    return None if history.winner and history.winner.rule == "fallback" else honest_backing(history)


def agreement_decides(history: History) -> str | None:
    """With at most f faulty seats and no limit, a proposal that the rest all vote for at once is decided."""
    settings = history.settings
    honest = history.honest_ballots(1)
    keys = {ballot.key for ballot in honest}
    if len(keys) != 1 or REJECT_ALL in keys or settings.stable > 1 or history.limited:
        return None
    if len(history.faulty(1)) > settings.tolerate or len(honest) < settings.quorum:
        return None
    history.notes.append("claim L2")
    return None if history.winner and history.winner.key in keys else f"the honest seats' {keys} was not decided"


def a_quorum_can_refuse_them_all(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    vote = history.hearing(1)
    if not vote.asks:
        return None
    history.notes.append("claim D6")
    if winner is None or not settings.rule.quorum_decides or settings.stable > 1:
        return None
    is_refused = vote.keys().count(REJECT_ALL) >= settings.quorum
    if is_refused and (settings.estimate or winner.rule != "fallback"):
        return f"a quorum refused every proposal, yet {winner.key} was decided"
    return None


def seats_propose_on_the_last_ledger(history: History) -> str | None:
    """Unless there is a solver."""
    vote = history.hearing(1)
    if not vote.asks or agenda(history)["solves"] or history.limited:
        return None
    versions = {ask.brief["ledger"]["version"] for ask in history.asks if ask.call.phase == "propose"}
    if vote.brief["ledger"]["version"] not in versions:
        return "nobody was asked to propose on the ledger that was voted on"
    return None


def silence_and_objections_are_recorded(history: History) -> str | None:
    details = history.outcome.details
    spoke = {*latest(history, "disclose"), *latest(history, "challenge")}
    if details["ledger"]["silent"] != [seat for seat in history.settings.seats if seat not in spoke]:
        return "the ledger is wrong about who was silent"
    if details["objections"] != objections(history):
        return "the recorded objections are not the seats' latest"
    return None


def _proposers(history: History, value: str) -> list[str]:
    offers = latest(history, "propose")
    return [seat for seat in history.settings.seats if seat in offers and offers[seat].value == value]


def proposals_are_recorded(history: History) -> str | None:
    version = _final_version(history)
    for place, entry in enumerate(history.outcome.details["proposals"], 1):
        value = json.dumps(entry["value"])
        passes, score = check_of(history, version, value)
        due = (f"v{version}-p{place}", _proposers(history, value), value == solution(history, version), passes, score)
        recorded = (entry["id"], entry["by"], entry["solved"], not entry["violations"], entry["score"] or 0)
        if recorded != due:
            return f"the proposal {entry} is not as it was made and checked"
    return None


def the_author_is_named(history: History) -> str | None:
    """The first seat that proposed the value, or nobody if it is the solver's."""
    winner = history.winner
    if winner is None:
        return None
    due = ""
    if winner.value != solution(history, _final_version(history)):
        if winner.value not in [json.dumps(entry["value"]) for entry in history.outcome.details["proposals"]]:
            return f"{winner.value} is not among the recorded proposals"
        if proposers := _proposers(history, winner.value):
            due = proposers[0]
    return None if winner.author == due else f"{winner.author!r} is not the author of {winner.value}"


def a_silent_vote_falls_back(history: History) -> str | None:
    vote = history.hearing(1)
    if history.winner or not agenda(history)["fallback"] or not vote.asks or vote.ballots:
        return None
    later = [history.hearing(number).keys() for number in range(2, history.settings.rounds + 1)]
    is_refused = any(REJECT_ALL in multimode(keys) for keys in later)
    return None if is_refused else "there was no fallback"


def the_fallback_is_the_best(history: History) -> str | None:
    """By its score, and then by the number of seats that proposed it."""
    winner = history.winner
    vote = history.hearing(1)
    if winner is None or winner.rule != "fallback" or not vote.asks:
        return None
    backing = Counter(offer.key for offer in latest(history, "propose").values())

    def merit(key: str, value: str) -> tuple[float, int]:
        return check_of(history, _final_version(history), value).score, backing[key]

    if any(merit(entry["key"], entry["stored"]) > merit(winner.key, winner.value) for entry in vote.brief["proposals"]):
        return f"{winner.value} is not the best checked proposal"
    return None


def the_fallback_is_declared(history: History) -> str | None:
    winner = history.winner
    if winner is None or winner.rule != "fallback":
        return None
    claimed = (winner.support, winner.withstands, winner.round)
    due = (history.outcome.tally.get(winner.key, 0), 0, history.settings.rounds)
    is_explained = isinstance(history.outcome.details["fallback"], str)
    return None if claimed == due and is_explained and agenda(history)["fallback"] else f"{winner} is no true fallback"
