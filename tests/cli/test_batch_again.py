"""A batch that is run again, after someone has changed its settings, its input or its output."""

import csv
import gc
import json
import os
import re
import sqlite3
import stat
import tempfile
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from consensus import Labels
from consensus.journal.store import Journal
from consensus.sources.source import Source
from support.cli import run
from support.server import ModelServer, error

SEATS = ["ann", "bob", "cy"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Each model answers with its own name. To a question with "hard" in it, each seat adds its own twist."""

    def respond(body):
        if body["model"] == "misspelled":
            return error(404, "No such model")
        twist = f" {body['seed']}" if "hard" in body["messages"][-1]["content"] else ""
        answer = body["model"] + twist
        return json.dumps({"answer": {"total": answer} if "total" in json.dumps(body) else answer})

    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id,question\n1,one\n2,two\n")
    with ModelServer(respond) as server:
        yield server


def batch(server, *flags, model="old", out="out.csv", file="in.csv", seat=""):
    seats = "".join(
        f'[[seats]]\nname = "{name}"\nmodel = "{model}"\nbase_url = "{server.url}"\n{seat}\n' for name in SEATS
    )
    Path("council.toml").write_text(seats)
    answer = [] if {"--schema", "--options"} & {*flags} else ["--string"]
    return run("batch", file, "--config", "council.toml", "--wait-for-all", "--out", out, *answer, *flags)


def batch_of_splits(server, *flags, out="out.csv"):
    batch(server, *flags, out=out)
    assert {row["reason"] for row in rows_of(out)} == {"split"}


def rows_of(name="out.csv"):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def values(name="out.csv"):
    return [row["value"] for row in rows_of(name)]


def save(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def labels():
    return {id: label.value for id, label in Labels("out.csv.db").items()}


def give_label(id, value):
    Labels("out.csv.db").add(id, value)


def schema(description):
    total = {"type": "string", "description": description}
    Path("schema.json").write_text(json.dumps({"type": "object", "properties": {"total": total}}))
    return "--schema", "schema.json"


@pytest.mark.parametrize(
    ("flags", "more", "named"),
    [
        ([], {"model": "new"}, "the model of ann, bob, cy (was old, now new)"),
        (["--system", "Be harsh."], {}, "the system prompt of ann, bob, cy"),
        (["--temperature", 0], {}, "(was the default, now temperature 0)"),
        ([], {"seat": "extra_body = { reasoning = { max_tokens = 9 } }"}, "the sampling of ann, bob, cy"),
        (["--template", "Now: {question}"], {}, 'the question (stored "one", now "Now: one")'),
        (["--quorum", 3], {}, "the quorum (stored 2, now 3)"),
    ],
)
def test_a_change_stops_it_before_any_call_or_write(server, flags, more, named):
    batch(server, "--id-column", "id")
    before = Path("out.csv").read_bytes()
    result = batch(server, "--id-column", "id", *flags, **more)
    assert (result.exit_code, len(server.bodies), Path("out.csv").read_bytes()) == (2, 6, before)
    assert named in result.stderr and "2 rows" in result.stderr and "--fresh" in result.stderr
    kept = batch(server, "--id-column", "id", *flags, "--keep-stored", **more)
    assert (kept.exit_code, len(server.bodies), values()) == (0, 6, ["old", "old"])
    anew = batch(server, "--id-column", "id", *flags, "--fresh", **more)
    assert (anew.exit_code, len(server.bodies), values()) == (0, 12, [more.get("model", "old")] * 2)
    assert (batch(server, "--id-column", "id", *flags, **more).exit_code, len(server.bodies)) == (0, 12)
    assert [one.generation for one in Journal("out.csv.db").decisions()] == [1, 1, 2, 2]
    assert run("replay", "out.csv.db").exit_code == 0


def test_a_reworded_description_is_a_change(server):
    assert batch(server, *schema("with tax")).exit_code == 0
    result = batch(server, *schema("without tax"))
    assert result.exit_code == 2 and "the description of total" in result.stderr


def test_answers_of_another_kind_cannot_be_kept(server):
    assert batch(server).exit_code == 0
    result = batch(server, *schema(""), "--keep-stored")
    assert result.exit_code == 2 and "--keep-stored cannot use them" in result.stderr


def test_keys_caps_prices_and_addresses_are_no_change_and_no_secret_is_stored(server):
    secrets = (
        'system = "The code is 4711-secret"\nextra_headers = {{ x-key = "{0}" }}\nextra_body = {{ api_key = "{0}" }}'
    )
    batch(server, seat=secrets.format("sk-first"))
    with ModelServer(server.respond) as moved:
        flags = ["--max-tokens", 99, "--input-price", 1, "--output-price", 1]
        assert batch(moved, *flags, seat=secrets.format("sk-second")).exit_code == 0
    stored = b"".join(path.read_bytes() for path in Path().glob("out.csv.db*"))
    assert not moved.bodies and b"fingerprint" in stored and b"4711-secret" not in stored and b"sk-first" not in stored


def test_a_misspelled_model_is_mended_without_a_flag_for_it(server):
    batch(server, model="misspelled")
    assert (batch(server, "--retry-undecided").exit_code, values()) == (0, ["old", "old"])


def test_fresh_goes_on_where_it_stopped_and_asks_only_what_changed(server):
    Path("in.csv").write_text("id,question\n1,one\n2,two\n3,three\n")
    batch(server, "--id-column", "id")
    codes = [batch(server, "--id-column", "id", "--fresh", "--budget-calls", 6, model="new").exit_code]
    assert values() == ["new", "new", ""]
    codes += [batch(server, "--id-column", "id", model="new").exit_code]
    assert (codes, values(), len(server.bodies)) == ([3, 0], ["new"] * 3, 18)
    Path("in.csv").write_text("id,question\n1,one\n2,edited\n3,three\n")
    batch(server, "--id-column", "id", "--fresh", model="new")
    assert len(server.bodies) == 21
    batch(server, "--id-column", "id", "--fresh", model="new")  # Nothing has changed, so it means all of them.
    assert len(server.bodies) == 30


@pytest.mark.parametrize("change", [[], ["--system", "Be harsh."], ["--template", "Now: {question}"]])
def test_the_same_fresh_command_pays_for_no_row_twice(server, change):
    Path("in.csv").write_text("question\none\ntwo\nthree\n")
    batch(server)
    codes = [batch(server, "--fresh", "--budget-calls", 6, *change).exit_code for _ in range(2)]
    assert (codes, len(server.bodies)) == ([3, 0], 18)
    batch(server, "--fresh", "--retry-undecided", *change)
    assert len(server.bodies) == 18


def test_rows_of_an_older_release_are_named_and_fresh_means_them_too(server):
    batch(server)
    with closing(sqlite3.connect("out.csv.db")) as db, db:
        db.execute("UPDATE decisions SET setup = json_remove(setup, '$.fingerprint') WHERE rowid = 1")
    assert "An older release decided 1 row" in batch(server).stderr
    batch(server, "--fresh", model="new")
    assert values() == ["new", "new"]


def test_fresh_with_a_misspelled_model_buries_no_answer(server):
    batch(server)
    assert batch(server, "--fresh", model="misspelled").exit_code == 3
    server.bodies.clear()
    assert (batch(server).exit_code, values(), server.bodies) == (0, ["old", "old"], [])


def test_labels_in_another_order_are_the_same_kind_of_answer(server):
    batch(server, "--id-column", "id", "--options", "old,mine")
    give_label("1", "mine")
    for flag in ("--keep-stored", "--fresh"):
        result = batch(server, "--id-column", "id", "--options", "mine,old", flag)
        assert (result.exit_code, values()) == (0, ["mine", "old"])


def test_a_review_file_can_be_the_input_of_another_batch(server):
    Path("in.csv").write_text("question\nhard\n")
    batch_of_splits(server, "--review", "first.csv", out="first.results.csv")
    batch(server, "--review", "second.csv", file="first.csv", model="new")
    save("second.csv", [row | {"consensus_value": "mine"} for row in rows_of("second.csv")])
    assert run("label", "out.csv.db", "second.csv").exit_code == 0 and list(labels().values()) == ["mine"]


def test_a_label_outlives_a_model_but_answers_only_its_own_question(server):
    batch(server, "--id-column", "id")
    give_label("1", "mine")
    batch(server, "--id-column", "id", "--fresh", model="new")
    assert values() == ["mine", "new"]
    result = batch(server, "--id-column", "id", "--fresh", "--template", "Now: {question}", model="new")
    assert values() == ["new", "new"] and "keeps 1 label" in result.stderr and labels() == {"1": "mine"}
    batch(server, "--id-column", "id", "--fresh", model="new")
    assert values() == ["mine", "new"]


def test_a_review_file_cannot_answer_a_question_that_has_changed(server):
    Path("in.csv").write_text("id,question\n1,hard\n")
    batch_of_splits(server, "--id-column", "id", "--review", "review.csv")
    save("filled.csv", [row | {"value": "mine"} for row in rows_of("review.csv")])
    Path("in.csv").write_text("id,question\n1,just as hard\n")
    batch(server, "--id-column", "id", "--review", "review.csv", "--fresh")
    assert "its question has changed" in run("label", "out.csv.db", "filled.csv").stderr and not labels()
    save("filled.csv", [row | {"value": "mine"} for row in rows_of("review.csv")])
    run("label", "out.csv.db", "filled.csv")
    batch(server, "--id-column", "id")
    assert values() == ["mine"]


def test_a_persons_edits_to_a_workbook_are_kept(server):
    batch(server, out="out.xlsx")
    assert "kept" not in batch(server, out="out.xlsx").stderr
    book = openpyxl.load_workbook("out.xlsx")
    assert "old" in [cell.value for cell in book["results"][2]]
    book["results"]["C2"] = "mine"
    book.create_sheet("notes")
    book.save("out.xlsx")
    edited = Path("out.xlsx").read_bytes()
    assert "out.kept.xlsx" in batch(server, out="out.xlsx").stderr
    assert Path("out.kept.xlsx").read_bytes() == edited


def test_a_file_that_it_never_wrote_is_kept(server):
    Path("budget.csv").write_text("rent,900\n")
    assert "budget.kept.csv" in batch(server, out="budget.csv").stderr
    assert (Path("budget.kept.csv").read_text(), values("budget.csv")) == ("rent,900\n", ["old", "old"])


def test_a_correction_after_label_is_kept(server):
    Path("in.csv").write_text("id,question\n1,hard\n")
    batch_of_splits(server, "--review", "review.csv")
    save("review.csv", [row | {"value": "first"} for row in rows_of("review.csv")])
    run("label", "out.csv.db", "review.csv")
    save("review.csv", [row | {"value": "second"} for row in rows_of("review.csv")])
    batch(server, "--review", "review.csv")
    assert values("review.kept.csv") == ["second"]


@pytest.mark.parametrize("name", ["review.csv", "review.jsonl"])
def test_the_inputs_own_labels_are_no_persons_answers(server, name):
    Path("in.csv").write_text("question,Label\nhard 1,x\nhard 2,y\nhard 3,z\n")
    batch_of_splits(server, "--review", name)
    text = Path(name).read_text()
    Path(name).write_text(text.replace("hard 1,x,", "hard 1,x,mine").replace('"value": null', '"value": "mine"', 1))
    result = run("label", "out.csv.db", name)
    assert list(labels().values()) == ["mine"] and "among the input's" in result.stderr


def test_a_spreadsheet_cannot_move_an_answer_to_another_id(server):
    Path("in.csv").write_text("id,question\n007,hard one\n7,hard two\n")
    batch_of_splits(server, "--id-column", "id", "--review", "review.csv")
    first, second = (
        {name: str(int(cell)) if cell.isdigit() else cell for name, cell in row.items()}
        for row in rows_of("review.csv")
    )
    older = {name: cell for name, cell in first.items() if name != "consensus_id"}
    save("older.csv", [older | {"value": "mine"}])
    assert "may be '007'" in run("label", "out.csv.db", "older.csv").stderr
    save("review.csv", [first | {"value": "mine"}, second])
    run("label", "out.csv.db", "review.csv")
    assert labels() == {"007": "mine"}


@pytest.mark.parametrize("id", ["1234567890123456", "12345678901234e5", "1234567890123456-2", "1-2", "=A1", "TRUE"])
def test_no_id_in_a_review_file_looks_like_a_number_a_date_or_a_formula(server, id):
    Path("in.csv").write_text(f"id,question\n{id},hard\n")
    batch_of_splits(server, "--id-column", "id", "--review", "review.csv")
    assert rows_of("review.csv")[0]["consensus_id"] == f"v1:{id}"


def test_a_customers_formula_is_text_in_the_review_file(server):
    Path("in.csv").write_text("question,=note\nhard,=1+1\n")
    batch_of_splits(server, "--review", "review.csv")
    assert rows_of("review.csv")[0]["'=note"] == "'=1+1"


def test_a_value_that_the_inputs_encoding_lacks_is_written_whole_for_excel(server):
    Path("in.csv").write_bytes("question\ncafé\n".encode("cp1252"))
    server.respond = lambda body: json.dumps({"answer": "Łódź"})
    batch(server, "--encoding", "cp1252")
    assert Path("out.csv").read_bytes().startswith("\ufeffquestion,".encode())
    assert (rows_of()[0]["question"], values()) == ("café", ["Łódź"])


def test_text_like_an_escape_is_unchanged_in_a_workbook(server):
    name = "img_x1080_x0041_ final.png"
    Path("in.csv").write_text(f"question\n{name}\n")
    assert batch(server, out="out.xlsx").exit_code == 0
    xml = zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert not re.search("_x[0-9A-F]{4}_", xml)  # Excel would make one character of it.
    assert openpyxl.load_workbook("out.xlsx")["results"]["A2"].value == name


def test_a_workbooks_rows_wait_beside_it_and_a_rerun_clears_them(server, monkeypatch, tmp_path_factory):
    system_folder, seen, respond = tmp_path_factory.mktemp("temporary"), [], server.respond
    monkeypatch.setattr(tempfile, "tempdir", str(system_folder))
    Path(".out.xlsx.rows").mkdir()
    Path(".out.xlsx.rows/left").write_text("by a kill")

    def look(body):
        seen.append((os.listdir(system_folder), len(os.listdir(".out.xlsx.rows"))))
        return respond(body)

    server.respond = look
    assert batch(server, out="out.xlsx").exit_code == 0
    assert seen == [([], 1)] * 6 and not Path(".out.xlsx.rows").exists()


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx", "out.parquet"])
def test_outputs_are_no_more_readable_than_the_input_and_keep_their_mode(server, out):
    Path("in.csv").chmod(0o600)
    batch(server, "--review", "review.csv", out=out)
    assert {stat.S_IMODE(os.stat(name).st_mode) for name in (out, "review.csv", f"{out}.db")} == {0o600}
    Path(out).chmod(0o640)
    assert batch(server, out=out).exit_code == 0
    assert stat.S_IMODE(os.stat(out).st_mode) == 0o640


def test_rows_that_wait_behind_a_slow_one_hold_no_documents(server):
    Path("scans").mkdir()
    for number in range(12):
        Path(f"scans/{number:02}.txt").write_text(f"Page {number:02}")
    counted, held, respond = threading.Event(), [], server.respond

    def respond_to_the_first_last(body):
        if "Page 00" in json.dumps(body):
            counted.wait(60)
        elif "Page 11" in json.dumps(body) and not held:
            gc.collect()
            held.append({one.text for one in gc.get_objects() if type(one) is Source})
            counted.set()
        return respond(body)

    server.respond = respond_to_the_first_last
    assert batch(server, "--concurrency", 2, file="scans").exit_code == 0
    assert {"Page 00", "Page 11"} <= held[0] and not held[0] & {f"Page {number:02}" for number in range(1, 9)}


def test_a_report_weighs_only_todays_models_on_todays_questions(server):
    batch(server, "--id-column", "id", "--options", "old,other")
    batch(server, "--id-column", "id", "--fresh", model="older")
    batch(server, "--id-column", "id", "--fresh", model="new")
    assert Path("out.csv").read_text().count(",new,") == 2
    give_label("1", "new")
    give_label("2", "new")
    found = json.loads(run("report", "out.csv.db", "--json").stdout)
    assert (found["agreement"]["decisions"], found["labels"]["in_sample"]) == (2, 2)
    run("report", "out.csv.db", "--out", "report.html")
    page = re.sub("<[^>]*>", " ", Path("report.html").read_text())
    assert re.search(r"Decisions\s+2\s", page) and "4 attempts made again" in page
