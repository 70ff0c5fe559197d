import http.client
import json
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from consensus import Choice, Council, Labels
from support.cli import run
from support.documents import pdf
from support.journals import TOPICS, decide_as_told, reviewing
from support.review import TOTALS, decide_bill
from support.seats import says


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "j.db"


def post(url, route, **fields):
    try:
        return json.load(urllib.request.urlopen(url.replace("/?", f"/{route}?"), json.dumps(fields).encode()))
    except urllib.error.HTTPError as error:
        return error.read().decode()


def test_the_server_answers_only_its_own_page(journal):
    decide_as_told(journal, Choice(TOPICS), {"a": TOPICS})
    with reviewing(journal) as server:

        def status(method, path, token=server.token, body=None, **headers):
            connection = http.client.HTTPConnection(server.host)
            connection.request(method, f"{path}?token={token}", body, headers)
            return connection.getresponse().status

        body = json.dumps({"id": "a", "stamp": "1.0", "action": "pick"})
        for method, path in [("GET", "/"), ("GET", "/scripts/main"), ("GET", "/results.csv"), ("POST", "/change")]:
            for wrong in ({"token": ""}, {"token": "%C3%A9"}, {"Host": "site.test"}, {"Origin": "http://site.test"}):
                assert status(method, path, **wrong) == 403
        assert status("POST", "/change", body=body, Origin="null") == 403
        assert status("GET", "/change") == status("GET", "/scripts/../server.py") == 404
        for bad in ("[", "[]", '{"id": true}', '{"id": "a", "number": -1}', '{"id": "none"}', "[" * 100_000):
            assert status("POST", "/change", body=bad) == 400
        assert status("POST", "/change", **{"Content-Length": "99999999"}) == 400
        assert not Labels(journal) and server.server_address[0] == "127.0.0.1"
        assert status("POST", "/change", body=body, Origin=f"http://{server.host}") == 200 and Labels(journal)
        with reviewing(journal, sample=1) as other:
            assert other.token != server.token
            with pytest.raises(urllib.error.HTTPError, match="400"):
                urllib.request.urlopen(other.url.replace("/?", "/results.csv?"))


def test_a_file_is_found_where_it_was_or_in_the_folder_given_and_only_if_it_is_unchanged(journal, tmp_path):
    (folder := tmp_path / "in").mkdir()
    text = "Larch\nPaid 10.50\nTotal 10.50"
    (folder / "a.pdf").write_bytes(pdf("Cover", text, of_each_page=b"/Rotate 90"))
    start = decide_bill(journal, "q", TOTALS, source=folder / "a.pdf").evidence["total"]["start"]
    with reviewing(journal) as server:
        assert post(server.url, "picture", id="q", page=1)["pages"] == 2
        ((left, top, right, _),) = post(server.url, "boxes", id="q", page=1, span=[start, start + 5])["boxes"]
        assert left < 722 / 792 < right and 0.11 < top < 0.14  # The third line, after "Total".
        assert "no page 3" in post(server.url, "picture", id="q", page=2)
        shutil.copytree(folder, tmp_path / "moved")
        (folder / "a.pdf").write_bytes(pdf("Another"))
        assert "--documents" in post(server.url, "picture", id="q")
    (tmp_path / "moved/a.pdf").rename(tmp_path / "moved/b.pdf")
    with reviewing(journal, documents=tmp_path / "moved") as server:
        assert post(server.url, "picture", id="q")["picture"].startswith("data:image/jpeg")


def test_the_command_prints_its_address_and_stops_on_ctrl_c(journal):
    assert "no journal" in run("review", journal).stderr and not journal.exists()
    Council([says("?")], answer=bool, journal=journal).decide_sync("Well?", id="q")
    start = "import signal; signal.signal(2, signal.default_int_handler); from consensus.cli.main import main; main()"
    command = [sys.executable, "-c", start, "review", journal, "--by", "Bea"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            post(process.stdout.readline().split()[-1], "change", id="q", stamp="1.0", action="type", text="no")
        finally:
            process.send_signal(signal.SIGINT)
        assert "Stored 1 label." in process.stdout.read() and process.wait() == 0
    assert Labels(journal)["q"].by == "Bea"
