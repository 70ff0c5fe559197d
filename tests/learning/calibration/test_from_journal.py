import random
from pathlib import Path

import pytest

from consensus import AgentError, Budget, Calibrated, Choice, Council, Labels
from consensus.learning.calibration.weights import weights_from
from consensus.learning.sealed import is_contested
from consensus.rules.calibrated import Profile
from support.cli import run
from support.journals import SKILLS, TOPICS, decide_invoice, decide_tickets, sealed_round, skilled, sorters, truth
from support.server import ModelServer


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def label(ids, chosen="contested"):
    for id in ids:
        Labels("j.db").add(id, truth(id), chosen=chosen)


def calls(council):
    return sum(agent.calls for agent in council.plan.agents.values())


def contested(outcomes):
    return [outcome for outcome in outcomes if is_contested(ballot.key for ballot in outcome.ballots)]


def test_thirty_contested_labels_give_the_experiments_fit_with_no_model_and_no_accuracy():
    outcomes = decide_tickets(sorters("j.db", wait_for_all=True), range(120))
    picked = random.Random(0).sample(contested(outcomes), 30)
    label(outcome.id for outcome in picked)
    result = run("calibrate", "--from-journal", "j.db", "--out", "p.json", "--max-error", 0.3)
    seen = [sealed_round(truth(one.id), {ballot.seat: ballot.key for ballot in one.ballots}) for one in picked]
    profile = Profile.load("p.json")
    assert profile.weights == weights_from(list(SKILLS), seen) and profile.examples == 30
    assert result.exit_code == 1 and "not drawn at random" in result.stderr
    assert "%" not in result.stdout + Path("p.html").read_text().partition("<body>")[2].replace('%"', "")
    assert not any(seat.right for seat in profile.seats.values())
    with pytest.raises(ValueError, match="--sample"):
        Calibrated("p.json", max_error=0.9)

    def right(council):
        return sum(getattr(one, "value", None) == truth(one.id) for one in decide_tickets(council, range(200, 400)))

    assert right(sorters(None, rule=Calibrated("p.json"), tolerate=0)) > right(sorters(None)) + 15


def test_only_the_random_sample_is_measured():
    council = sorters("j.db", wait_for_all=True)
    outcomes = decide_tickets(council, range(260))
    label(range(200), "random")
    alone = council.calibrate_from_journal_sync()
    label(outcome.id for outcome in contested(outcomes[200:]))
    mixed = council.calibrate_from_journal_sync()
    assert mixed.measured == 200 < mixed.examples and mixed.weights != alone.weights and calls(council) == 260 * 5
    assert [seat.right for seat in mixed.seats.values()] == [seat.right for seat in alone.seats.values()]
    assert mixed.certificate.examples == 134 and Calibrated(mixed, max_error=0.2).leads
    assert "of 200 examples" in mixed.summary()


def test_labels_on_every_decision_are_as_good_as_a_sample():
    council = sorters("j.db", wait_for_all=True)
    decide_tickets(council, range(12))
    label(range(11), "given")
    assert council.calibrate_from_journal_sync().measured == 0
    label([11], "given")
    assert council.calibrate_from_journal_sync().measured == 12


def test_seats_that_a_quorum_cut_off_are_asked_once():
    council = sorters("j.db", staged=True)
    decide_tickets(council, range(40))
    label(range(30), "random")
    result = run("calibrate", "--from-journal", "j.db")
    assert result.exit_code == 0 and "lacks ballots" in result.stderr and "--config" in result.stderr
    assert Profile.load("profile.json").measured == 0
    missing, before = 30 * 5 - sum(one.usage.calls for one in decide_tickets(council, range(30))), calls(council)
    with pytest.raises(ValueError, match="budget ran out"):
        council.calibrate_from_journal_sync(budget=Budget(calls=5), concurrency=1)
    assert calls(council) == before + 5
    profile = council.calibrate_from_journal_sync()
    assert calls(council) == before + missing and profile.measured == 30
    paid_again = sorters(None).calibrate_sync([(f"Ticket {number}", truth(number)) for number in range(30)])
    assert profile.seats == paid_again.seats
    assert not run("calibrate", "--from-journal", "j.db").stderr.strip() and Profile.load("profile.json") == profile
    assert run("replay", "j.db").exit_code == 0 and len(run("show", "j.db").stdout.splitlines()) == 40


def test_the_command_asks_a_new_seat():
    decide_tickets(sorters("j.db", wait_for_all=True), range(6))
    label(range(6))
    with ModelServer(lambda body: "login") as server:
        seats = ["--base-url", server.url, "--model", "expert", "--model", "new"]
        assert "6 calls" in run("calibrate", "--from-journal", "j.db", *seats).stderr
        assert {body["model"] for body in server.bodies} == {"new"}
        assert "another answer type" in run("calibrate", "--from-journal", "j.db", *seats, "--yes-no").stderr
    assert Profile.load("profile.json").seats["new"].right == 2


def test_an_outage_is_not_stored_and_private_text_is_not_guessed(caplog):
    async def down(request):
        raise AgentError("connection", "no route")

    council = sorters("j.db", wait_for_all=True)
    decide_tickets(council, range(6))
    council.decide_sync("Ticket 6", id=6, private={"fair": "a secret"})
    label(range(7))

    def with_seat(agent):
        return Council({**council.plan.agents, "new": agent}, answer=Choice(TOPICS), journal="j.db")

    with pytest.raises(ValueError, match=r"new could not be heard \(connection: no route"):
        with_seat(down).calibrate_from_journal_sync()
    assert with_seat(lambda request: "login").calibrate_from_journal_sync().examples == 6
    assert "Left out 1 of 7 labels" in caplog.text


def test_what_cannot_be_calibrated_says_why():
    def refusal(*arguments):
        result = run("calibrate", *arguments)
        assert result.exit_code == 2
        return result.stderr

    assert "no journal" in refusal("--from-journal", "j.db")
    decide_invoice("j.db")
    assert "no labels yet" in refusal("--from-journal", "j.db")
    assert "would overwrite" in refusal("--from-journal", "j.db", "--out", "j.db")
    Labels("j.db").add("inv", {"vendor": "A", "total": 1, "lines": []})
    assert "Fields" in refusal("--from-journal", "j.db")
    with pytest.raises(ValueError, match="no journal"):
        sorters(None).calibrate_from_journal_sync()


@pytest.mark.parametrize(
    ("settings", "retry_failed", "right"),
    [({"staged": True}, False, 6), ({"wait_for_all": True}, False, 0), ({"wait_for_all": True}, True, 6)],
)
def test_a_seat_that_failed_is_asked_again_if_its_retry_was_cut_off_or_on_request(settings, retry_failed, right):
    async def down(request):
        raise AgentError("connection", "no route")

    def council(first):
        seats = {"first": first, "second": skilled(1), "third": skilled(1)}
        return Council(seats, answer=Choice(TOPICS), journal="j.db", **settings)

    decide_tickets(council(down), range(6))
    label(range(6))
    assert council(skilled(1)).calibrate_from_journal_sync(retry_failed=retry_failed).seats["first"].right == right


def test_a_seat_is_given_up_only_after_outages_in_a_row(caplog):
    async def flaky(request):
        if int(request.question.split()[-1]) % 2:
            raise AgentError("connection", "no route")
        return "login"

    decide_tickets(council := sorters("j.db", wait_for_all=True), range(60))
    label(range(60))
    grown = Council({**council.plan.agents, "new": flaky}, answer=Choice(TOPICS), journal="j.db")
    assert grown.calibrate_from_journal_sync().examples == 30
    assert "Left out 30 of 60" in caplog.text and "private text" not in caplog.text
