"""How much a decision needs a person, from its stored verdict alone. That is far quicker than opening its record."""

import json
from collections import Counter
from enum import IntEnum
from typing import Any, NamedTuple

from consensus.adapters.records.findings import SURE
from consensus.journal.store import Journal
from consensus.learning.sealed import is_contested
from consensus.machine.events import Call
from consensus.machine.seeds import mix
from consensus.machine.verdict import PARTS
from consensus.protocols.tool_calls.one_call.protocol import CAUSE
from consensus.protocols.tool_calls.one_call.script import OPINIONS


class Need(IntEnum):
    """The most urgent first."""

    ASK = 0  # An agent is waiting.
    UNDECIDED = 1
    DOUBTFUL = 2  # Decided field by field, with a cell that is not sure.
    CONTESTED = 3
    NONE = 4


class Skimmed(NamedTuple):
    """These sort in the order in which a person should take them."""

    need: Need
    turn: float
    number: int  # Outcomes are numbered in the order that they were stored.
    confidence: float
    has_ballots: bool = True


def skim(journal: Journal, number: int, id: str, verdict_text: str) -> Skimmed:
    verdict = json.loads(verdict_text)
    details = verdict.get("details", {})
    parts = details.get(PARTS, {})
    sealed = _sealed_keys(verdict)
    is_decided = not isinstance(verdict["result"], str)
    if "confidence" in parts:
        scores = parts["confidence"]
        confidence = min([*scores.values(), *(scores.get(path, 0.0) for path in parts["disputed"])], default=0.0)
    else:
        confidence = _top_share(verdict, sealed)
    if verdict["result"] == "tie":  # That is an answer, even where identical texts needed no ballot.
        return Skimmed(Need.NONE, 0, number, 1.0)
    if not is_decided:
        need = Need.ASK if _is_an_ask(journal, id, details) else Need.UNDECIDED
        return Skimmed(need, 0 if need is Need.ASK else confidence, number, confidence, bool(verdict["ballots"]))
    if "confidence" in parts:
        is_doubtful = confidence < SURE or parts["herded"] or verdict["result"].get("not_agreed")
        return Skimmed(Need.DOUBTFUL if is_doubtful else Need.NONE, confidence, number, confidence)
    if verdict["result"]["rule"] != "median" and is_contested(sealed):  # Estimates are expected to differ.
        return Skimmed(Need.CONTESTED, mix("contested", id), number, confidence)  # At random, they teach the most.
    return Skimmed(Need.NONE, 0, number, confidence)


def _sealed_keys(verdict: dict[str, Any]) -> list[str]:
    """Of a ranking, each order's first place."""
    parts = verdict.get("details", {}).get(PARTS, {})
    is_ranking = "preference" in parts
    keys = []
    for ballot in verdict["ballots"]:
        call = Call(*ballot["call"])
        if (call.round, call.phase) == (1, "vote"):
            keys.append(ballot["key"])
        elif is_ranking:
            keys.append(str(json.loads(ballot["value"])[0]))
    return keys


def _top_share(verdict: dict[str, Any], sealed: list[str]) -> float:
    counts = Counter(sealed) or verdict["tally"]
    seats = {Call(*ballot["call"]).seat for ballot in verdict["ballots"]}
    return float(max(counts.values(), default=0) / max(1, len(seats), len(sealed)))


def _is_an_ask(journal: Journal, id: str, details: dict[str, Any]) -> bool:
    if OPINIONS not in details and CAUSE not in details:
        return False
    decision = journal.latest(id)
    return decision is not None and "subject" in decision.setup
