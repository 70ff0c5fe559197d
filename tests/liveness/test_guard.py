"""L1, L2 and L4 for reviewed calls and the veto: a guard that blocked everything would keep G1 to G4."""

import random

import pytest

from consensus import Plurality, Veto
from consensus.faults import LIVENESS, check, run
from consensus.faults.features.guard import GuardSubject, LeadSubject, ReviewSubject
from consensus.faults.simulator.campaign import Campaign
from consensus.faults.simulator.veto_invariants import with_veto
from support.seats import council, hangs


def test_a_seeded_slice_of_single_calls_is_live():
    coverage = check(GuardSubject(), runs=200, guarantees=(*LIVENESS, "G5"))
    assert min(coverage.tested[guarantee] for guarantee in ("L2", "L4", "G5")) > 20


@pytest.mark.parametrize("subject", [LeadSubject(), ReviewSubject()], ids=["lead", "review"])
def test_a_seeded_slice_is_live(subject):
    coverage = check(subject, runs=150, guarantees=LIVENESS)
    assert coverage.tested["L2"] > 60
    assert min(coverage.seen["rule approval"], coverage.seen["reason vetoed"]) > 5


def test_a_seeded_slice_of_votes_with_consent_is_decided():
    campaign = Campaign(protocol="vote")
    histories = [run(with_veto(random.Random(seed), campaign.scenario(seed)), LIVENESS) for seed in range(400)]
    assert sum("L2" in history.tested and history.scenario.settings.veto is not None for history in histories) > 50


def test_a_deadline_that_cuts_off_a_veto_seats_later_round_is_the_reason():
    def seat(request):
        if request.seat == "cy" and request.round == 1:
            raise RuntimeError("down")
        return hangs(request) if request.round > 1 else "deny" if request.seat == "dee" else "refund"

    seats = council(*[seat] * 4, rule=Plurality(), tolerate=0, veto=Veto("cy"), rounds=2, deadline=1)
    assert seats.decide_sync("Refund?").reason == "deadline"
