"""D5: each poll opens with the ballot, the refusals and the objections as they then stand."""

import json
from collections.abc import Mapping
from typing import Any

from consensus.faults.features.deliberation.checked import (
    agenda,
    check_of,
    job_results,
    latest,
    objections,
    standing_solution,
)
from consensus.faults.simulator.history import History

Brief = Mapping[str, Any]


def briefs_are_true(history: History) -> str | None:
    if not history.new_asks:
        return None
    ask = history.new_asks[0]
    phase = ask.call.phase
    if phase == "disclose" or ask is not history.hearing(ask.call.round, phase).first_ask:
        return None
    checks = [_solver_has_run]
    if phase != "challenge":
        checks.append(_shows_the_objections)
    if phase != "vote":
        checks.append(_shows_the_refused)
    if phase == "propose":
        checks.append(_asks_for_a_better_value)
    else:
        checks += [_holds_each_better_offer_once, _keeps_the_standing_solution]
    for check in checks:
        if problem := check(history, phase, ask.brief):
            return problem
    return None


def _version(brief: Brief) -> int:
    version: int = brief["ledger"]["version"]
    return version


def _solver_has_run(history: History, phase: str, brief: Brief) -> str | None:
    has_run = bool(job_results(history, "solve", _version(brief)))
    return None if has_run == agenda(history)["solves"] else f"the solver is not run once on version {_version(brief)}"


def _shows_the_objections(history: History, phase: str, brief: Brief) -> str | None:
    if sorted(brief["objections"]) != sorted(objections(history).values()):
        return f"the objections shown in {phase} are not the seats' latest"
    return None


def _shows_the_refused(history: History, phase: str, brief: Brief) -> str | None:
    version = _version(brief)
    checked = [value for value in job_results(history, "check", version) if value is not None]
    failed = {value for value in checked if not check_of(history, version, value).passes}
    explained = [entry for entry in brief["refused"] if entry["violations"] and all(entry["violations"])]
    shown = [json.dumps(entry["value"]) for entry in explained]
    return None if sorted(shown) == sorted(failed) else f"{shown} are shown as refused, and not {failed}"


def _asks_for_a_better_value(history: History, phase: str, brief: Brief) -> str | None:
    standing = standing_solution(history, _version(brief))
    cannot_be_bettered = standing is not None and not agenda(history)["scores"]
    if cannot_be_bettered or brief.get("standing") != json.loads(standing or "null"):
        return "seats are asked to propose wrongly"
    return None


def _shown(brief: Brief) -> dict[str, Any]:
    """The proposals that are shown as they are stored, by value."""
    return {entry["stored"]: entry for entry in brief["proposals"] if json.loads(entry["stored"]) == entry["value"]}


def _better_offers(history: History, version: int) -> set[str]:
    """The keys of those that passed, and that score higher than any standing solution."""
    standing = standing_solution(history, version)
    if history.limited or (standing and not agenda(history)["scores"]):
        return set()  # Offers from an older ledger may be left unchecked.
    bar = check_of(history, version, standing).score if standing else -1
    better = set()
    for offer in latest(history, "propose").values():
        passes, score = check_of(history, version, offer.value)
        if passes and score > bar:
            better.add(offer.key)
    return better


def _holds_each_better_offer_once(history: History, phase: str, brief: Brief) -> str | None:
    better = _better_offers(history, _version(brief))
    shown = _shown(brief).values()
    keys = [entry["key"] for entry in shown]
    ids = {entry["id"] for entry in shown}
    if better <= set(keys) and len(set(keys)) == len(keys) and len(ids) == len(brief["proposals"]):
        return None
    return f"the ballot holds {keys}, and should hold each of {better} once"


def _keeps_the_standing_solution(history: History, phase: str, brief: Brief) -> str | None:
    version = _version(brief)
    standing = standing_solution(history, version)
    shown = list(_shown(brief))
    if standing is None or shown == [standing]:
        return None
    bar = check_of(history, version, standing).score
    if shown and all(check_of(history, version, value).score > bar for value in shown):
        return None
    return "the standing solution is displaced by a proposal that scores no higher"
