import pytest

from consensus import AgentError, Council
from consensus.experiments.shared_replies import SharedReplies


@pytest.mark.parametrize(("kind", "decided"), [("cut_off", [False, False]), ("connection", [False, True])])
def test_a_seats_own_fault_is_shared_and_an_outage_is_not(kind, decided):
    faults = [AgentError(kind)]

    async def seat(request):
        if faults:
            raise faults.pop()
        return True

    council = Council([SharedReplies(seat)], answer=bool, retries=0, rounds=1)
    assert [council.decide_sync("?").decided for _ in range(2)] == decided
