"""A reason may quote its seat's private text, so no other seat reads it (S7)."""

import anyio
import pytest

from consensus import AgentError, Estimate, Plurality, Reply, Text, Veto
from support.cli import run
from support.seats import council, hangs, says

pytestmark = pytest.mark.anyio

PRIVATE = {"ann": "The code is 4711.", "bob": " "}


def shown_to(*seats):
    return repr([(request.prompt, request.peers, request.brief) for seat in seats for request in seat.requests])


@pytest.mark.parametrize(
    ("answers", "settings", "ending"),
    [
        (("refund", "deny", "escalate"), {}, "split"),
        (("deny", "deny", "deny"), {"stable": 2}, "deny"),
        (("refund", "deny", "escalate"), {"rule": Plurality(), "tolerate": 0}, "split"),
        ((1, 2, 3), {"answer": Estimate(0, 10)}, 2),
    ],
)
async def test_a_vote_forwards_no_reason_of_a_seat_that_has_private_text(answers, settings, ending):
    ann, bob, cy = (says(Reply(*it)) for it in zip(answers, ("It is 4711.", "Bob's view.", "Cy's view."), strict=True))
    outcome = await council(ann, bob, cy, rounds=2, **settings).decide("?", private=PRIVATE)
    assert "4711." not in shown_to(bob, cy) and "Bob's view." in cy.requests[1].prompt
    assert sum(peer.ballots for peer in cy.requests[1].peers) == 3
    assert outcome.ballots[0].reason == "It is 4711."
    assert (outcome.value if outcome.decided else outcome.reason) == ending


async def test_nor_does_one_that_is_resumed(tmp_path):
    journal, asked = tmp_path / "j.db", anyio.Event()

    async def stops_in_round_two(request):
        if request.round == 1:
            return Reply("deny", "Bob's view.")
        asked.set()
        return await hangs(request)

    ann, bob, cy = says(Reply("refund", "It is 4711.")), says("deny"), says("escalate")
    stopped = council(ann, stops_in_round_two, cy, rounds=2, journal=journal)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: stopped.decide("?", id="a", private=PRIVATE))
        await asked.wait()
        tasks.cancel_scope.cancel()
    await council(ann, bob, cy, rounds=2, journal=journal).decide("?", id="a", private=PRIVATE)
    assert "4711." not in shown_to(bob, cy) and "Bob's view." in bob.requests[0].prompt
    assert "1 the same" in run("replay", journal).stdout


@pytest.mark.parametrize("refuses", [False, True])
async def test_nor_does_the_review_of_drafts(refuses):
    def reviewer(reason):
        async def seat(request):
            seat.requests.append(request)
            if request.phase == "draft":
                return "Sorry."
            if refuses and request.seat == "ann":
                raise AgentError("refusal", reason)
            return Reply([False], reason)

        seat.requests = []
        return seat

    ann, bob, cy = map(reviewer, ("It is 4711.", "Too short.", "Too cold."))
    await council(ann, bob, cy, answer=Text(), veto=Veto(["ann"])).decide("?", private=PRIVATE)
    assert "4711." not in shown_to(bob, cy) and "Too short." in shown_to(cy)
