import dataclasses
import json
import logging
import random

import pytest

from consensus import Budget, Choice, Council, Econ, Reply, Veto
from consensus.adapters.proxy import metrics, status
from consensus.driver.case import Case
from consensus.driver.drift import DriftWatch, council_key
from consensus.machine.budget import NO_USAGE
from consensus.machine.events import Call, Voted
from consensus.machine.verdict import Verdict
from support.cli import run
from support.journals import TOPICS, decide_tickets, skilled, truth

HONEST, COPIERS = list("abcde"), list("vwxyz")


def verdict(keys, lengths={}):  # noqa: B006
    ballots = tuple(Voted(Call(seat, 1, 1), key, "", "x" * lengths.get(seat, 0)) for seat, key in keys.items())
    return Verdict(result="split", tally={}, rounds=1, ballots=ballots, faults=(), usage=NO_USAGE, charged=Budget())


def honest(draw):
    skill = draw.choice((0.4, 0.9))  # Seats err together on hard questions.
    keys = {seat: "right" if draw.random() < skill else draw.choice("pqr") for seat in HONEST}
    return keys | dict(zip(COPIERS, keys.values(), strict=True))


def follow(seed, change, length):
    draw, watch = random.Random(seed), DriftWatch([*HONEST, *COPIERS])
    for number in range(length):
        keys, lengths = honest(draw), {seat: draw.randint(50, 150) for seat in HONEST}
        watch.hear(str(number), change(keys, lengths) if number >= 400 else verdict(keys, lengths))
    return watch.alarm


@pytest.mark.parametrize("seed", range(3))
def test_a_change_is_named_soon_and_no_change_is_not(seed):
    turned = follow(seed, lambda keys, lengths: verdict(keys | dict.fromkeys(COPIERS, "p"), lengths), 420)
    assert 400 <= int(turned.id) <= 412 and set(turned.seats) & set(COPIERS)
    wordier = follow(seed, lambda keys, lengths: verdict(keys, lengths | {"c": 400}), 500)
    assert wordier.seats == ("c",)
    assert follow(seed, verdict, 2000) is None


def council_that_turns(journal, at):
    model = skilled(0.8)

    async def copier(request):
        if int(request.id) >= at:
            return Reply(next(topic for topic in TOPICS if topic != truth(request.id)), "because " * 10)
        return await model(dataclasses.replace(request, seat="model"))

    seats = {"model": model, "other": skilled(0.8), "copier": copier}
    return Council(seats, answer=Choice(TOPICS), journal=journal, rounds=1, wait_for_all=True)


def test_the_log_health_metrics_and_report_give_one_alarm_across_a_restart(tmp_path, caplog):
    journal = tmp_path / "j.db"
    decide_tickets(council_that_turns(journal, 320), range(310))
    assert json.loads(run("report", journal, "--json").stdout)["drift"] is None
    council = council_that_turns(journal, 320)
    decide_tickets(council, [5] * 50)  # A stored outcome is no new evidence.
    assert council.plan.drift.decisions == 0 and not any(seat.drift for seat in council.health().values())
    with caplog.at_level(logging.WARNING, "consensus"):
        decide_tickets(council, range(310, 350))
    alarm = json.loads(run("report", journal, "--json", "--out", tmp_path / "r.html").stdout)["drift"]
    assert 320 <= int(alarm["id"]) <= 332 and alarm["seats"] == ["model", "copier"]
    assert f"An alarm went off at the decision {alarm['id']}." in (tmp_path / "r.html").read_text()
    assert [seat.drift for seat in council.health().values()] == [alarm["id"], None, alarm["id"]]
    assert [
        f"'{alarm['id']}'" in line and "model and copier" in line for line in caplog.messages if "drift" in line
    ] == [True]
    plans = {"c": council.plan}
    assert json.loads(json.dumps(status.health(plans, {})))["councils"]["c"]["drift"] == alarm
    exposed = metrics.exposition(plans, 0, None).decode()
    for seat, value in (("copier", 1.0), ("other", 0.0)):
        assert f'consensus_seat_drift{{council="c",seat="{seat}"}} {value}\n' in exposed


def test_calibration_is_no_part_of_the_baseline():
    council = Council([skilled(0.8)] * 3, answer=Choice(TOPICS))
    council.calibrate_sync([(f"Ticket {number}", truth(number)) for number in range(10)])
    assert council.plan.drift.decisions == 0
    assert council.decide_sync("Ticket 10").value in TOPICS
    assert council.plan.drift.decisions == 1


def test_a_veto_or_another_protocol_begins_a_new_baseline():
    changes = [{}, {"veto": Veto(["a"])}, {"protocol": Econ()}]
    councils = (Council(dict.fromkeys("abc", skilled(0.8)), answer=Choice(TOPICS), **change) for change in changes)
    assert len({council_key(Case(council.plan, "?").setup()) for council in councils}) == 3
