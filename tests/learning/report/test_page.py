import gzip
import json
import re
import subprocess
import sys
from base64 import b64decode
from html import unescape

import pytest

from consensus import Choice, Council, Reply
from consensus.journal.store import Journal
from consensus.report import Transcript
from consensus.report.archive import Archive
from support.cli import run

# Each question lists what ann, bob and cy say in each round.
SCRIPTS = {"plain": "aaa", "dissent": "aab", "fault": "aa!", "split": "abc abc", "herd": "abc ccc"}


def scripted(place):
    async def agent(request):
        said = request.context.split()[request.round - 1][place]
        if said == "!":
            raise RuntimeError("<b>down</b>")
        return Reply(said, "<script>x</script>", input_tokens=10, dollars=0.5)

    return agent


@pytest.fixture
def council(tmp_path):
    seats = {name: scripted(place) for place, name in enumerate(["ann", "bob", "cy"])}
    settings = {"rounds": 2, "wait_for_all": True, "retries": 0, "journal": tmp_path / "j.db"}
    council = Council(seats, answer=Choice(list("abc")), **settings)
    outcomes = {id: council.decide_sync(f"Question {id}", id=id, context=script) for id, script in SCRIPTS.items()}
    assert outcomes["plain"].value == "a"
    return council


def page(tmp_path):
    assert run("report", tmp_path / "j.db").exit_code == 0
    return (tmp_path / "j.html").read_text("utf-8")


def words(html):
    """The visible text, less the intervals."""
    return " ".join(unescape(re.sub(r"<small>.*?</small>|<[^>]*>", " ", html)).split())


def archived(html):
    chunks = re.findall("<template>(.*?)</template>", html)
    return [entry for chunk in chunks for entry in json.loads(gzip.decompress(b64decode(chunk)))]


def test_the_page_counts_outcomes_seats_and_cost(tmp_path, council):
    html = page(tmp_path)
    text = words(html)
    assert "Decisions 5 Decided 80.0% Won late 1 Calls 21 Tokens 200 Cost $10.00" in text
    assert "undecided split 1 20.0%" in text
    assert re.search(r"cy 6 0 14.3% [^$]* \$3.00 error ×1 ann 7 0 0.0% [^$]* \$3.50", text)
    assert "Votes cy 33.3% 3 ann 25.0% 4" in text
    assert re.search(r"Latest won late .*? herd · decided \"c\", won late .* Round 2 ann \"c\"", text)
    assert html.count("<script>") == 1
    assert "<b>" not in html


def test_a_retry_takes_the_place_of_the_undecided_attempt(tmp_path, council):
    council.decide_sync("Question split", id="split", context="bbb", retry_undecided=True)
    text = words(page(tmp_path))
    assert "Decisions 5 Decided 100.0% Won late 1 Calls 24" in text
    assert "Latest undecided" not in text


def test_an_unfinished_decision_is_neither_decided_nor_undecided(tmp_path, council):
    with Journal(tmp_path / "j.db").writing() as db:
        db.execute("DELETE FROM outcomes WHERE id = 'split'")
    text = words(page(tmp_path))
    assert "Decisions 5 Decided 100.0%" in text
    assert "split · unfinished" in text


def test_decisions_beyond_the_lists_are_still_in_the_page(tmp_path, council, monkeypatch):
    monkeypatch.setattr("consensus.learning.report.totals.MAX_LISTED", 1)
    monkeypatch.setattr("consensus.report.archive.CHUNK_CHARS", 500)
    html = page(tmp_path)
    assert "Question plain" not in html
    assert [title.split()[0] for title, _ in archived(html)] == list(SCRIPTS)
    assert "Round 1 (sealed)" in archived(html)[0][1]


def test_a_full_archive_drops_the_oldest_and_counts_them(monkeypatch):
    monkeypatch.setattr("consensus.report.archive.CHUNK_CHARS", 1)
    monkeypatch.setattr("consensus.report.archive.MAX_ARCHIVE_CHARS", 200)
    archive = Archive()
    for number in range(20):
        archive.add(Transcript(str(number), "text"))
    assert archive.dropped > 0
    assert [int(title) for title, _ in archived(archive.html())] == list(range(archive.dropped, 20))


def test_an_empty_journal_has_a_page(tmp_path):
    Journal(tmp_path / "j.db")
    assert "no decisions yet" in page(tmp_path)


@pytest.mark.parametrize("out", ["j.db", "j.db-wal", "missing/page.html", "."])
def test_the_page_never_replaces_the_journal(tmp_path, council, out):
    result = run("report", tmp_path / "j.db", "--out", tmp_path / out)
    assert (result.exit_code, "--out" in result.stderr) == (2, True)
    assert len(list(Journal(tmp_path / "j.db").decisions())) == 5


def test_the_page_needs_no_extra(tmp_path, council):
    bare = "import sys; sys.modules.update(numpy=None, matplotlib=None); from consensus.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", bare, "report", tmp_path / "j.db"], check=True, capture_output=True)
    assert "<dt>Decisions</dt><dd>5</dd>" in (tmp_path / "j.html").read_text("utf-8")
