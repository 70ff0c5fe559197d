"""A journal's rates, as JSON data. They are about the questions, so councils that share an answer type share them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from consensus.journal.store import Journal
from consensus.learning.past import Past, PastDecision
from consensus.learning.rates.of_candidates import CandidateRates
from consensus.learning.rates.of_labels import LabelRates, labels_in_use
from consensus.learning.rates.rate import Sampling
from consensus.learning.rates.sample import RateSample
from consensus.stored_setup import StoredSetup

MAX_SUBJECTS = 200  # Where each question has its own labels, there is nothing to add up.

Subject = tuple[str, ...]  # A choice's labels.
RANKINGS: Subject = ()  # They are all one subject.


class Rates:
    """Give it each of the past's decisions in turn, and then ask for its `findings`."""

    def __init__(self, journal: Journal, past: Past) -> None:
        self._journal = journal
        self._sample = RateSample(journal, past)
        self._subjects: dict[Subject, LabelRates | CandidateRates] = {}
        self._samplings: dict[Subject, Counter[Sampling]] = {}
        self._latest: Subject | None = None

    def add(self, decision: PastDecision) -> None:
        stored = decision.stored
        if decision.is_replaced or decision.is_survey or stored.verdict is None:
            return
        subject = self._subject_begun_for(stored.setup)
        if subject is None:
            return
        sampling = self._sample.part_of(decision)
        self._subjects[subject].add(decision, stored.verdict, sampling, _weights_in(stored.setup))
        self._samplings.setdefault(subject, Counter())[sampling] += 1
        self._latest = subject

    def findings(self) -> dict[str, Any]:
        found = {
            subject: {
                "decisions": samplings.total(),
                "labels": samplings[Sampling.DRAWN],
                "after_the_sample": samplings[Sampling.TOO_LATE] if samplings[Sampling.DRAWN] else 0,
                **self._subjects[subject].to_dict(),
            }
            for subject, samplings in self._samplings.items()
        }
        return {
            "rates": {} if self._latest is None else found[self._latest]["rates"],
            "rated": sorted(found.values(), key=lambda one: -one["decisions"]),
        }

    def _subject_begun_for(self, setup: StoredSetup) -> Subject | None:
        if setup["protocol"]["name"] == "ranking":
            if RANKINGS not in self._subjects:
                self._subjects[RANKINGS] = CandidateRates(self._journal)
            return RANKINGS
        labels = labels_in_use(setup)
        subject = tuple(sorted(labels))
        if labels and subject not in self._subjects and len(self._subjects) < MAX_SUBJECTS:
            self._subjects[subject] = LabelRates(labels)
        return subject if labels and subject in self._subjects else None


def _weights_in(setup: StoredSetup) -> Mapping[str, int] | None:
    rule = setup["rule"]
    return rule["settings"]["weights"] if rule["name"] == "calibrated" else None
