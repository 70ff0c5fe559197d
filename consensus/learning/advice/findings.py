"""The advice as JSON data. `consensus report --json` prints it, and the page is built from it."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from consensus.driver.drift import BASELINE_DECISIONS, Alarm, DriftWatch, council_key
from consensus.learning.advice.asked import Asked
from consensus.learning.advice.councils import councils_in
from consensus.learning.advice.panels import Panels
from consensus.learning.past import End, Past, PastDecision
from consensus.machine.cost import Cost
from consensus.machine.verdict import Verdict

FORMAT_VERSION = 1

# The keys that the top level repeats from the council of the latest vote, with their values where there was none.
_OF_THE_LATEST: dict[str, Any] = {
    "agreement": None,
    "missing_ballots": {},
    "what_if": [],
    "choices": [],
    "has_veto": False,
}


class Adviser:
    """Give it each of the past's decisions in turn, and then ask for its `findings`."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._cost = Cost()  # Of every try, finished or not.
        self._ends: Counter[End] = Counter()
        self._panels = Panels(past)
        self._watches: dict[str, DriftWatch] = {}
        self._watched = 0  # The decisions since the baseline, under the latest decision's settings.
        self._latest_alarm: Alarm | None = None

    def add(self, decision: PastDecision) -> None:
        self._cost += decision.cost
        if decision.is_survey:
            return
        if not decision.is_replaced:
            self._ends[decision.end] += 1
        if verdict := decision.stored.verdict:
            if not self._past.is_experiment:  # It changes its seats on purpose.
                self._watch_for_drift(decision, verdict)
            self._panels.add(decision, verdict)

    def findings(self, asked: Asked) -> dict[str, Any]:
        councils = councils_in(self._panels, asked)
        latest = next((council for council in councils if council["is_latest"]), _OF_THE_LATEST)
        described = sum(council["decisions"] for council in councils)
        chosen = Counter(label.chosen for label in self._past.labels.values())
        return {
            "version": FORMAT_VERSION,
            "decisions": self._ends.total(),
            "decided": self._ends["decided"],
            "undecided": self._ends["undecided"],
            "unfinished": self._ends["unfinished"],
            **self._cost.to_dict(),
            "labels": {"all": chosen.total(), **chosen, "in_sample": len(self._past.sample)},
            **{key: latest[key] for key in _OF_THE_LATEST},
            "drift": asdict(self._latest_alarm) if self._latest_alarm else None,
            "drift_watched": None if self._past.is_experiment else self._watched,
            "councils": councils,
            "votes_of_other_councils": self._panels.votes - described,
        }

    def _watch_for_drift(self, decision: PastDecision, verdict: Verdict) -> None:
        setup = decision.stored.setup
        key = council_key(setup)
        if key not in self._watches:
            self._watches[key] = DriftWatch(setup["seats"])
        watch = self._watches[key]
        if watch.alarm is None:
            watch.hear(decision.id, verdict)
            self._latest_alarm = watch.alarm or self._latest_alarm
        self._watched = max(0, watch.decisions - BASELINE_DECISIONS)
