import csv
import json
import os
import re
import threading
from pathlib import Path

import pytest

from support.cli import run
from support.server import ModelServer, completion, error


def question_in(body):
    return re.search(r"<<(.*?)>>", json.dumps(body["messages"]))[1]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Echoes what stands between << and >>. Where that is "split", each model answers with its own name."""

    def respond(body):
        if body["model"] in server.down:
            return error(401, "Wrong key")
        asked = question_in(body)
        return completion(json.dumps({"answer": body["model"] if asked == "split" else asked}))

    monkeypatch.chdir(tmp_path)
    with ModelServer(respond) as server:
        server.down = ""
        yield server


def batch(server, *more, file="in.csv", out="out.csv"):
    seats = ["--base-url", server.url, "--model", "a", "--model", "b", "--model", "c", "--wait-for-all"]
    return run("batch", file, "--template", "<<{text}>>", "--out", out, "--string", "--rounds", 1, *seats, *more)


def write_rows(n):
    Path("in.csv").write_text("text\n" + "".join(f"w{number}\n" for number in range(n)))


def column(name, file="out.csv"):
    with open(file, newline="", encoding="utf-8-sig") as opened:
        return [row[name] for row in csv.DictReader(opened)]


def test_the_output_is_the_input_with_outcomes_added(server):
    Path("in.csv").write_bytes('\ufeffTitle\r\nId;Text;Note\r\n1;red;"a\rb"\r\n1;dup;\r\n2;split;é\r\n'.encode())
    result = batch(server, "--id-column", "id", "--review", "review.csv", "--input-price", 1, "--output-price", 2)
    assert result.exit_code == 3
    assert "1 of 3 rows decided, 1 undecided, 1 bad. Used 6 calls, 90 tokens" in result.stdout
    assert "in.csv, line 5: the id '1' is already on line 3" in result.stderr
    assert Path("out.csv").read_bytes().decode().split("\r\n") == [
        "\ufeffId;Text;Note;value;support;reason;faults;cost;doubts;most_cost;consensus_id",
        '1;red;"a\rb";red;3;;;0.00006;;0.00006;v1:1',
        "1;dup;;;;bad_row;line 5: the id '1' is already on line 3. Give each row its own.;;;;",
        "2;split;é;;;split;;0.00006;;0.00006;v1:2",
        "",
    ]
    review = Path("review.csv").read_text().splitlines()
    assert len(review) == 3
    assert review[2].endswith('"a ×1; b ×1; c ×1";v1:2')


def test_a_second_run_costs_nothing_and_gives_the_same_file(server):
    write_rows(3)
    assert batch(server).exit_code == 0
    first = Path("out.csv").read_bytes()
    assert "3 came from out.csv.db. Used 0 calls" in batch(server).stdout
    assert (Path("out.csv").read_bytes(), len(server.bodies)) == (first, 9)


def test_json_lines_keep_their_types_or_become_a_sheet(server):
    Path("in.jsonl").write_text('{"text": "x", "value": [1]}\n{"text": "y", "more": "=1+1"}\n')
    batch(server, file="in.jsonl", out="out.jsonl")
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert (first["value"], first["consensus_value"], first["consensus_support"]) == ([1], "x", 3)
    batch(server, file="in.jsonl")
    assert column("consensus_cost") == ["", ""]  # The seats have no prices, which is not to say that they are free.
    assert (column("consensus_value"), column("more")) == (["x", "y"], ["", "'=1+1"])


def test_a_models_text_cannot_become_a_formula(server):
    Path("in.csv").write_text("text\n=SUM(A1)\n@cmd\n-2+3\n-2.5\n")
    batch(server)
    assert column("value") == ["'=SUM(A1)", "'@cmd", "'-2+3", "-2.5"]


@pytest.mark.parametrize("flag", ["--out", "--review", "--journal"])
@pytest.mark.parametrize("name", ["./in.csv", "soft", "hard"])
def test_the_input_is_never_overwritten(server, flag, name):
    write_rows(1)
    os.symlink("in.csv", "soft")
    os.link("in.csv", "hard")
    result = batch(server, flag, name)
    assert (result.exit_code, Path("in.csv").read_text()) == (2, "text\nw0\n")
    assert "would overwrite the input" in result.stderr


def test_the_same_command_goes_on_after_a_spent_budget(server):
    write_rows(5)
    result = batch(server, "--budget-calls", 6)
    assert (result.exit_code, len(server.bodies)) == (3, 6)
    assert "the budget cannot pay" in result.stderr
    assert column("reason") == ["", "", "budget", "not_asked", "not_asked"]
    assert [batch(server, "--budget-calls", 6).exit_code for _ in range(2)] == [3, 0]
    assert (column("value"), len(server.bodies)) == ([f"w{n}" for n in range(5)], 15)


def test_with_no_quorum_possible_it_stops_early_and_a_flag_asks_again(server):
    write_rows(20)
    server.down = "ab"
    result = batch(server, "--concurrency", 2)
    assert result.exit_code == 3
    assert "2 of 3 seats keep failing" in result.stderr
    assert "Wrong key" in result.stderr
    assert column("reason").count("not_asked") >= 16
    server.down = ""
    assert "Add --retry-undecided" in batch(server).stderr
    assert batch(server, "--retry-undecided").exit_code == 0


def test_with_one_seat_down_it_warns_once_and_goes_on(server):
    write_rows(10)
    server.down = "b"
    result = batch(server)
    assert (result.exit_code, result.stderr.count("Wrong key")) == (0, 1)
    assert set(column("faults")) == {"b: auth"}


def test_an_honest_split_is_not_asked_again(server):
    Path("in.csv").write_text("text\nsplit\n")
    batch(server)
    batch(server, "--retry-undecided")
    assert len(server.bodies) == 3


def test_a_bad_byte_far_down_stops_the_run_before_any_call(server):
    Path("in.csv").write_bytes(b"text\n" + b"fine\n" * 5000 + b"caf\xe9\n")
    result = batch(server)
    assert (result.exit_code, server.bodies) == (2, [])
    assert "--encoding" in result.stderr


def test_each_row_may_bring_its_options(server):
    Path("in.csv").write_text("text,labels\nx,x|y\nq,p|q\nz,z|z\n")
    batch(server, "--options-column", "labels")
    assert (column("value"), column("reason")) == (["x", "q", ""], ["", "", "bad_row"])


def test_odd_paths_and_a_vast_budget_work_or_name_their_cause(server):
    Path("~tickets.csv").write_text("text\nw\n")
    prices = ["--input-price", 1, "--output-price", 1, "--budget-dollars", "1e308"]
    assert batch(server, *prices, file="~tickets.csv", out="~out.csv").exit_code == 0
    assert column("value", "~out.csv") == ["w"]
    Path("loop").symlink_to("loop")
    for refused, cause in [
        (batch(server, "--journal", "loop", file="~tickets.csv"), "The journal loop cannot be used"),
        (batch(server, "--config", "loop", file="~tickets.csv"), "loop cannot be read"),
        (batch(server, "--config", "~nobody-at-all/x", file="~tickets.csv"), "~nobody-at-all/x cannot be read"),
        (batch(server, "--out", "loop/x", file="~tickets.csv"), "loop/x is not a file in a folder that exists"),
        (batch(server, file="loop"), "loop cannot be read"),
        (run("show", "loop"), "There is no journal at loop"),
        (run("report", "loop"), "There is no journal at loop"),
    ]:
        assert refused.exit_code == 2 and cause in refused.stderr


def test_a_forgotten_row_is_a_bad_row_and_the_rest_go_on(server):
    write_rows(3)
    batch(server, "--id-column", "text")
    run("forget", "out.csv.db", "--id", "w1")
    again = batch(server, "--id-column", "text")
    assert "2 of 3 rows decided, 1 bad" in again.stdout and "was forgotten" in again.stderr


def test_a_seat_that_is_always_cancelled_is_named(server):
    write_rows(12)
    released, respond = threading.Event(), server.respond
    server.respond = lambda body: (body["model"] != "c" or released.wait(60)) and respond(body)
    seats = ["--base-url", server.url, "--model", "a", "--model", "b", "--model", "c"]
    result = run("batch", "in.csv", "--template", "<<{text}>>", "--string", *seats)
    released.set()
    assert result.exit_code == 0 and "the seat c never answered" in result.stderr
