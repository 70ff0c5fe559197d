"""A naive recount of a simulated deliberation: what each poll is shown, when revising stops, and what is recorded."""

import json
from collections import Counter
from statistics import multimode
from typing import Any

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import Conditional
from consensus.machine.events import Voted
from consensus.protocols.deliberation.refusal import REJECT_ALL


def _latest(history: History, phase: str) -> dict[str, Voted]:
    """Each seat's last ballot in the polls of `phase` that have closed."""
    still_open = set() if history.verdict else {(call.round, call.phase) for call in history.open}
    closed = [hearing for poll, hearing in history.hearings.items() if poll[1] == phase and poll not in still_open]
    return {seat: ballot for hearing in closed for seat, ballot in hearing.ballots.items()}


def _results(history: History, name: str, version: int) -> dict[str, Any]:
    """What a job gave on this version of the ledger, by the proposal that it was given."""
    runs = [(json.loads(job.argument), result) for job, result in history.jobs if job.call.phase == name]
    return {
        given.get("proposal"): json.loads(result or "null") for given, result in runs if given["version"] == version
    }


def _findings(history: History, version: int, value: str) -> tuple[bool, float]:
    """Whether a value passes on this version, and its score."""
    described = history.scenario.protocol.describe()
    if not (described["checks"] or described["scores"]):
        return True, 0
    found: Any = _results(history, "check", version).get(value)
    return bool(found) and not found["violations"], (found or {}).get("score") or 0


def _standing(history: History, version: int) -> str | None:
    solved: Any = next(iter(_results(history, "solve", version).values()), None)
    return solved["value"] if solved and _findings(history, version, solved["value"])[0] else None


def briefs_are_true(history: History) -> str | None:
    """What a poll opens with: the ballot, the refusals and the objections, as they then stand."""
    ask = history.new_asks[0] if history.new_asks else None
    if (
        ask is None
        or ask.call.phase == "disclose"
        or ask is not next(iter(history.hearings[ask.call.round, ask.call.phase].asks.values()))
    ):
        return None
    brief, phase, described = ask.brief, ask.call.phase, history.scenario.protocol.describe()
    version, offers = brief["ledger"]["version"], _latest(history, "propose").values()
    standing = _standing(history, version)
    if described["solves"] != bool(_results(history, "solve", version)):
        return f"the solver is not run once on version {version}"
    objections = sorted(ballot.reason[:280] for ballot in _latest(history, "challenge").values())
    if phase != "challenge" and sorted(brief["objections"]) != objections:
        return f"the objections shown in {phase} are not the seats' latest"
    if phase != "vote":
        failed = {value for value in _results(history, "check", version) if not _findings(history, version, value)[0]}
        refused = [
            json.dumps(entry["value"]) for entry in brief["refused"] if all(entry["violations"]) and entry["violations"]
        ]
        if sorted(refused) != sorted(failed):
            return f"{refused} are shown as refused, and not {failed}"
    if phase == "propose":
        needless = standing is not None and not described["scores"]
        return (
            "seats are asked to propose wrongly"
            if needless or brief.get("standing") != json.loads(standing or "null")
            else None
        )
    shown = {entry["stored"]: entry for entry in brief["proposals"] if json.loads(entry["stored"]) == entry["value"]}
    bar = _findings(history, version, standing)[1] if standing else -1
    better = {
        offer.key for offer in offers if (found := _findings(history, version, offer.value))[0] and found[1] > bar
    }
    keys = [entry["key"] for entry in shown.values()]
    if history.limited or (standing and not described["scores"]):
        better = set()  # Offers from an older ledger may be left unchecked.
    if (
        not better <= set(keys)
        or len({entry["id"] for entry in shown.values()}) != len(brief["proposals"])
        or len(set(keys)) != len(keys)
    ):
        return f"the ballot holds {keys}, and should hold each of {better} once"
    if (
        standing
        and list(shown) != [standing]
        and not (shown and all(_findings(history, version, v)[1] > bar for v in shown))
    ):
        return "the standing solution is displaced by a proposal that scores no higher"
    return None


def revises_while_it_must(history: History) -> str | None:
    """Until a challenge leaves the ledger alone and there is a solution, or a ballot with no refused offer."""
    assert history.verdict is not None
    described, seats = history.scenario.protocol.describe(), set(history.scenario.settings.seats)
    if history.limited or history.retired or not history.hearing(1, "disclose").ballots:
        return None
    polls = [(poll, next(iter(hearing.asks.values())).brief) for poll, hearing in history.hearings.items()][1:]
    versions = [brief["ledger"]["version"] for _, brief in polls] + [history.verdict.details["ledger"]["version"]]
    offers, is_done, challenges = dict[str, str](), False, 0
    for place, ((number, phase), brief) in enumerate(polls):
        version, hearing = versions[place], history.hearing(number, phase)
        is_afresh = phase == "propose" and versions[place - 1] != version  # D6
        if phase != "vote" and ((is_done and not is_afresh) or number != challenges + 1):
            return f"round {number} of {phase} was not called for"
        if phase == "propose":
            keeps = {
                s
                for s, value in offers.items()
                if versions[place - 1] == version and _findings(history, version, value)[0]
            }
            if not seats - keeps >= hearing.asks.keys() >= seats - offers.keys():
                return f"round {number} asks the wrong seats to propose"
            offers |= {seat: ballot.value for seat, ballot in hearing.ballots.items()}
        if phase == "challenge":
            standing, challenges = _standing(history, version), number
            if (standing is None or described["scores"]) and not offers and (number, "propose") not in history.hearings:
                return f"nobody was asked to propose in round {number}"
            content = standing or (
                brief["proposals"] and all(_findings(history, version, v)[0] for v in offers.values())
            )
            is_done = number > described["revisions"] or (bool(content) and versions[place + 1] == version)
    return None if is_done else f"it stopped revising after {challenges} challenges"


def deliberation_is_recorded(history: History) -> str | None:
    assert history.verdict is not None
    details, winner, offers = history.verdict.details, history.winner, _latest(history, "propose")
    version, settings = details["ledger"]["version"], history.scenario.settings
    spoke = {*_latest(history, "disclose"), *_latest(history, "challenge")}
    if details["ledger"]["silent"] != [seat for seat in settings.seats if seat not in spoke]:
        return "the ledger is wrong about who was silent"
    if details["objections"] != {seat: ballot.reason[:280] for seat, ballot in _latest(history, "challenge").items()}:
        return "the recorded objections are not the seats' latest"
    solved = next(iter(_results(history, "solve", version).values()), None) or {}
    authors = {}
    for place, entry in enumerate(details["proposals"], 1):
        value = json.dumps(entry["value"])
        by = authors[value] = [seat for seat in settings.seats if seat in offers and offers[seat].value == value]
        said = (entry["id"], entry["by"], entry["solved"], not entry["violations"], entry["score"] or 0)
        passes, score = _findings(history, version, value)
        if said != (f"v{version}-p{place}", by, solved.get("value") == value, passes, score):
            return f"the proposal {entry} is not as it was made and checked"
    if winner is None:
        later = [history.hearing(number).keys() for number in range(2, settings.rounds + 1)]
        refused = any(REJECT_ALL in multimode(keys) for keys in later)
        is_due = history.hearing(1).asks and not history.hearing(1).ballots and not refused
        return "there was no fallback" if is_due and history.scenario.protocol.describe()["fallback"] else None
    if winner.author != ("" if solved.get("value") == winner.value else next(iter(authors[winner.value]), "")):
        return f"{winner.author!r} is not the author of {winner.value}"
    if winner.rule != "fallback":
        return None
    backing = Counter(offer.key for offer in offers.values())
    ballot: Any = next((ask.brief["proposals"] for ask in history.hearing(1).asks.values()), [])
    merits = [(_findings(history, version, entry["stored"])[1], backing[entry["key"]]) for entry in ballot]
    if any(merit > (_findings(history, version, winner.value)[1], backing[winner.key]) for merit in merits):
        return f"{winner.value} is not the best checked proposal"
    claimed = (winner.support, winner.withstands, winner.round, type(details["fallback"]))
    if (
        claimed != (history.verdict.tally.get(winner.key, 0), 0, settings.rounds, str)
        or not history.scenario.protocol.describe()["fallback"]
    ):
        return f"{winner} is no true fallback"
    return None


CONDUCT = (
    Conditional("D5", briefs_are_true, every_step=True),
    Conditional("D4", deliberation_is_recorded),
    Conditional("L2", revises_while_it_must),
)
