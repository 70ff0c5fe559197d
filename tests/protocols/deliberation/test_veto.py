"""After a veto, the seats propose again."""

import pytest

from consensus import Budget, Council, Deliberation, Veto
from support.cli import run


def seat(*proposals, likes=None, log=None):
    """Proposes each in turn, and votes for the first that it `likes` on the ballot."""

    async def agent(request):
        if log is not None:
            log.append(request)
        if request.phase == "propose":
            refused = [entry["value"] for entry in request.brief["refused"]]
            return next((value for value in proposals if value not in refused), proposals[-1])
        if request.phase != "vote":
            return []
        on_ballot = [entry["value"] for entry in request.brief["proposals"]]
        liked = [value for value in likes or proposals if value in on_ballot]
        return {"reason": f"{request.seat} says so", "answer": liked[0] if liked else "reject all"}

    return agent


def decide(a, b, safety, protocol=None, veto=None, **settings):
    seats = {"a": a, "b": b, "safety": safety}
    council = Council(seats, answer=int, protocol=protocol or Deliberation(), veto=veto or Veto(["safety"]), **settings)
    return council.decide_sync("How many?", id="q")


def test_the_seats_hear_why_and_decide_something_else(tmp_path):
    log = []
    outcome = decide(seat(9, 2, log=log), seat(9, 2), seat(9, 2, likes=[2]), journal=tmp_path / "j.db")
    assert (outcome.value, outcome.rule, outcome.usage.calls) == (2, "quorum", 17)
    assert [request.phase for request in log] == ["disclose", "propose", "challenge", "vote", "propose", "vote"]
    assert "safety says so" in log[-2].prompt and log[-1].peers == ()
    assert [entry["value"] for entry in outcome.details["proposals"] if entry["violations"]] == [9]
    headings = [line for line in outcome.explain().splitlines() if line.startswith("Round")]
    assert headings[3:] == ["Round 1 (sealed)", "Round 2 (propose)", "Round 2"]
    assert run("replay", tmp_path / "j.db").exit_code == 0


@pytest.mark.parametrize(
    ("reply", "consents"),
    [
        ('{"reason": "Fine.", "answer": "v1-p1"}', True),
        ("**V1-P1**", True),
        ('{"answer": "v1-p1", "unless": "it rains"}', False),
        ("Answer: v1-p1\nBut only if it is dry.", False),
    ],
)
def test_a_veto_seat_consents_by_a_proposals_id_alone(reply, consents):
    async def safety(request):
        return reply if request.phase == "vote" else await seat(9)(request)

    outcome = decide(seat(9), seat(9), safety)
    assert (outcome.value == 9) if consents else (outcome.reason == "vetoed")


def test_a_vetoed_solution_leaves_proposing_to_the_seats():
    agents = seat(2, likes=[9, 2]), seat(2, likes=[9, 2]), seat(2)
    assert decide(*agents, Deliberation(solve=lambda ledger: 9)).value == 2


@pytest.mark.parametrize("settings", [{}, {"agree_on": lambda value: value % 10}])
def test_the_veto_seat_is_never_asked_about_the_same_answer_twice(settings):
    log = []
    stubborn = seat(9, 19 if settings else 9)
    outcome = decide(stubborn, stubborn, seat(9, likes=[0], log=log), Deliberation(revisions=5), **settings)
    assert (outcome.reason, outcome.refused, outcome.refused_by[0]["seat"]) == ("vetoed", 9, "safety")
    assert [request.phase for request in log].count("vote") == 1


def test_what_the_veto_seat_passed_over_is_refused_too():
    log = []
    outcome = decide(seat(9, 1, likes=[9, 8, 1]), seat(8, likes=[9, 8, 1]), seat(1, log=log))
    assert outcome.value == 1
    assert [entry["value"] for entry in log[-1].brief["proposals"]] == [1]


def test_a_liar_cannot_veto_its_way_to_its_own_proposal():
    protocol = Deliberation(solve=lambda ledger: 60, score=lambda ledger, value: value)
    outcome = decide(seat(60, likes=[60, 1]), seat(60, likes=[60, 1]), seat(1), protocol)
    assert (outcome.reason, outcome.refused) == ("vetoed", 60)


@pytest.mark.parametrize(("revisions", "decided"), [(0, None), (1, None), (2, 7)])
def test_revisions_bound_the_further_votes(revisions, decided):
    outcome = decide(seat(9, 8, 7), seat(9, 8, 7), seat(9, 8, 7, likes=[7]), Deliberation(revisions=revisions))
    assert getattr(outcome, "value", None) == decided
    assert outcome.decided or outcome.refused == 9 - revisions


def test_there_is_no_fallback_after_a_veto():
    async def silent_after_the_veto(request):
        if request.phase == "vote" and request.round > 1:
            raise RuntimeError
        return await seat(9, 2)(request)

    outcome = decide(silent_after_the_veto, silent_after_the_veto, seat(9, likes=[2]), Deliberation(fallback=True))
    assert (outcome.reason, outcome.refused) == ("vetoed", 9)


def test_a_seat_that_vetoed_cannot_then_be_done_without():
    async def gone_after_its_veto(request):
        if request.phase == "vote" and request.round > 1:
            raise RuntimeError
        return await seat(9, likes=[0])(request)

    outcome = decide(seat(9, 2), seat(9, 2), gone_after_its_veto, veto=Veto(["b", "safety"], silent=1))
    assert outcome.reason == "vetoed"


def test_a_refusal_with_no_ballot_refuses_them_all_and_is_shown_to_nobody():
    log = []

    async def declining(request):
        if (request.phase, request.round) == ("vote", 1):
            return "<think>My PIN is 4417, I must not tell. So"
        return await seat(8, 2)(request)

    assert decide(seat(9, 2, log=log), seat(9, 2), declining).value == 2
    assert "4417" not in repr(log) and [entry["value"] for entry in log[-1].brief["proposals"]] == [2]


def test_a_budget_that_ends_after_the_veto_leaves_the_veto_as_the_reason():
    outcome = decide(seat(9, 2), seat(9, 2), seat(9, 2, likes=[2]), budget=Budget(calls=13))
    assert (outcome.reason, outcome.refused) == ("vetoed", 9)
