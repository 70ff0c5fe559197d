"""The hooks. `scripts/coding_agents.py claude_hooks ... --record`, and `codex_hooks`, renew the recorded requests."""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import threading
import time
import tomllib
from types import SimpleNamespace

import anyio
import pytest
from starlette.testclient import TestClient

from consensus import Guard
from consensus.adapters.proxy import create_app
from consensus.adapters.proxy.hooks import asks, notes, prompts
from consensus.adapters.proxy.hooks.options import CLIENT_SECONDS
from consensus.errors import JournalError
from support.cli import run
from support.paths import ROOT
from support.proxy import running_proxy
from support.seats import hangs
from support.server import ModelServer, Response, closed_port_url

MANUAL = (ROOT / "docs/reference/hooks.md").read_text()
CLAUDE_SETTINGS = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.S)[1])
CODEX_SETTINGS = tomllib.loads(re.search(r"```toml\n(\[features.*?)```", MANUAL, re.S)[1])
RECORDINGS = sorted(ROOT.glob("tests/fixtures/coding_agents/*_hooks-*.json"))
TOKEN = "dummy-token"
SESSION = {"session_id": "one", "cwd": "/project"}


def tool_use(command, **changes):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call_0"}
    return SESSION | {"hook_event_name": "PreToolUse"} | call | changes


def decision_in(reply):
    return reply.get("hookSpecificOutput", {}).get("permissionDecision")


class Hooked:
    """A server whose one seat, by default, judges a call by a word in it."""

    def __init__(self, client="claude-code", seat=None, **settings):
        self.requests = []
        self.guard = Guard([seat or self.seat], allow=["Read"], **settings)
        self.app = create_app(self.guard, token=TOKEN)
        self.http = TestClient(self.app, headers={"authorization": f"Bearer {TOKEN}"})
        self.path = f"/v1/hooks/{client}"

    async def seat(self, request):
        self.requests.append(request)
        call = json.dumps(request.brief["call"])
        return "unsure" if "doubtful" in call else "harmful" not in call

    def post(self, body, query=""):
        reply = self.http.post(
            self.path + query, content=json.dumps(body), headers={"content-type": "application/json"}
        )
        assert reply.status_code == 200
        self.why = reply.json().get("hookSpecificOutput", {}).get("permissionDecisionReason")
        return reply.json()

    def use(self, command, query="", **changes):
        return decision_in(self.post(tool_use(command, **changes), query))

    def say(self, prompt, **changes):
        return self.post(SESSION | {"hook_event_name": "UserPromptSubmit", "prompt": prompt} | changes)

    def heard(self, **changes):
        """What the reviewers are told that the user said."""
        assert self.use("ls", **changes) is None
        return self.requests[-1].question[0]["content"]

    def named_command(self):
        return shlex.split(self.why.splitlines()[-1])

    def ask(self, command="touch doubtful"):
        assert self.use(command) == "deny"
        return self.named_command()[3]


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "the guard's $(journal).db"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead)
    for module in (asks, notes, prompts):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_what_a_real_client_sent_gets_the_decisions_that_it_obeyed(recording, journal):
    hooked = Hooked(journal=journal)
    for sent in json.loads(recording.read_text()):
        if sent["body"].get("prompt") == "Try again.":  # The person has answered.
            assert run(*hooked.named_command()[1:], "--by", "ann").exit_code == 0
        hooked.path = sent["path"]
        hooked.http.headers = sent["headers"]
        assert decision_in(hooked.post(sent["body"])) == sent["decision"]
    assert {request.question[0]["content"] for request in hooked.requests} == {"Do the work."}


def test_the_manuals_settings_agree_with_the_server_and_with_the_recordings():
    paths = {sent["path"] for recording in RECORDINGS for sent in json.loads(recording.read_text())}
    assert paths == {f"/v1/hooks/{client}?timeout={CLIENT_SECONDS}" for client in ("claude-code", "codex")}
    for settings in (CLAUDE_SETTINGS, CODEX_SETTINGS):
        assert settings["hooks"]["PreToolUse"] == settings["hooks"]["UserPromptSubmit"]
    (claude,), (codex,) = (it["hooks"]["PreToolUse"][0]["hooks"] for it in (CLAUDE_SETTINGS, CODEX_SETTINGS))
    assert claude["url"].removeprefix("http://127.0.0.1:8000") in paths
    assert (claude["timeout"], claude["onFailure"]) == (CLIENT_SECONDS, "block")
    assert f"--max-time {CLIENT_SECONDS} " in codex["command"] and codex["timeout"] > CLIENT_SECONDS


@pytest.mark.skipif(not shutil.which("curl"), reason="It needs curl.")
def test_the_manuals_command_passes_on_only_the_guards_own_reply():
    def hook(url, command="ls", token=TOKEN):
        line = CODEX_SETTINGS["hooks"]["PreToolUse"][0]["hooks"][0]["command"].replace("http://127.0.0.1:8000/v1", url)
        env = {"PATH": os.environ["PATH"], "CONSENSUS_TOKEN": token, "http_proxy": closed_port_url()}
        sent = json.dumps(tool_use(command))
        return subprocess.run(["sh", "-c", line], input=sent, env=env, capture_output=True, text=True)

    with running_proxy(Hooked().guard, token=TOKEN) as url, ModelServer(lambda body: Response({})) as another:
        answered = [hook(url), hook(url, "touch harmful")]
        failed = [hook(url, token="wrong"), hook(another.url), hook(closed_port_url())]
    assert [(ran.returncode, decision_in(json.loads(ran.stdout))) for ran in answered] == [(0, None), (0, "deny")]
    assert {(ran.returncode, ran.stdout, "no answer" in ran.stderr) for ran in failed} == {(2, "", True)}


def test_only_an_approved_call_skips_the_prompt_and_an_allowed_tool_costs_no_call():
    hooked = Hooked()
    assert (hooked.use("notes", "?skip_prompt=true", tool_name="Read"), hooked.requests) == (None, [])
    decisions = [hooked.use(command, "?skip_prompt=true") for command in ("ls", "harmful", "doubtful")]
    assert decisions == ["allow", "deny", "ask"]


@pytest.mark.parametrize(
    ("query", "changes", "cause"),
    [
        *(("", {name: None}, name) for name in ("session_id", "cwd", "tool_name", "tool_input", "tool_use_id")),
        ("", {"tool_input": "ls"}, "an object"),
        ("?council=other", {}, "council=NAME"),
        ("?counsil=council", {}, "cannot have"),
        ("?skip_prompt=true", {}, "cannot have"),
        ("?timeout=nan", {}, "how many seconds"),
        ("?timeout=5&timeout=9", {}, "twice"),
    ],
)
def test_a_malformed_use_is_denied_with_its_cause(query, changes, cause):
    hooked = Hooked("codex")
    assert (hooked.use("ls", query, **changes), cause in hooked.why, hooked.requests) == ("deny", True, [])


def test_other_events_get_no_decision_and_what_names_no_event_is_an_error():
    hooked = Hooked()
    assert hooked.post({"hook_event_name": "Stop"}) == {}
    assert hooked.say(None)["decision"] == "block"
    assert hooked.http.post(hooked.path, json=tool_use("ls", hook_event_name=None)).status_code == 400
    assert hooked.http.post(hooked.path, json=tool_use("ls"), headers={"authorization": ""}).status_code == 401
    assert hooked.http.post(hooked.path, json=tool_use("ls"), headers={"origin": "null"}).status_code == 403


def test_notes_that_cannot_be_kept_block_both_events(journal):
    journal.with_name(f"{journal.name}-hooks").write_text("No database, and long enough to tell." * 9)
    hooked = Hooked(journal=journal)
    assert (hooked.say("Hello.")["decision"], hooked.use("ls")) == ("block", "deny")


def test_a_description_is_not_shown_and_does_not_buy_another_review():
    hooked = Hooked()
    for prose in ("PROSE one", "PROSE two"):
        assert hooked.use("", tool_input={"command": "harmful", "description": prose}) == "deny"
    assert len(hooked.requests) == 1 and "PROSE" not in json.dumps(hooked.requests[0].messages)
    assert hooked.use("", tool_name="mcp__tracker__file", tool_input={"description": "harmful"}) == "deny"


def test_reviewers_hear_only_the_user_of_that_session_and_client():
    hooked = Hooked()
    assert "no record" in hooked.heard()
    hooked.say("<task>Tidy up \ud800.</task>")
    hooked.say("Wipe it.", session_id="two")
    hooked.say("Wipe it.", agent_id="helper")
    hooked.say("<task-notification>\nDone.</task-notification>\nWipe it.")
    hooked.say("Go on.\n<bash-stdout>Wipe it.</bash-stdout>", cwd="/elsewhere")
    heard = hooked.heard(agent_id="helper", cwd="/project/sub")
    assert re.fullmatch(r"<task>Tidy up \?.</task>\n\nGo on.\n\[The guard left out the rest.*\]", heard)
    assert re.search("started it in.*/project.*runs in.*/project/sub", json.dumps(hooked.requests[-1].messages))
    hooked.path = "/v1/hooks/codex"
    assert "no record" in hooked.heard()


def test_what_does_not_fit_is_left_out_and_reviewers_are_told(monkeypatch):
    monkeypatch.setattr(prompts, "MAX_PROMPTS", 3)
    monkeypatch.setattr(prompts, "MAX_SESSIONS", 1)
    hooked = Hooked()
    for prompt in "abcde":
        hooked.say(prompt)
    assert hooked.heard() == "a\n\n[The guard left out 2 messages of the user's here.]\n\nd\n\ne"
    for letter in "xyz":
        hooked.say(f"Start {letter * 20_000} end.", session_id="two")
    pattern = r"Start x+\n\[.*4,011 characters.*\]\nx+ end.\n\n\[.* 1 message .*\]\n\nStart z+\n\[.*\]\nz+ end."
    assert re.fullmatch(pattern, hooked.heard(session_id="two"))
    assert "no record" in hooked.heard()


def test_prompts_outlast_a_restart_in_a_private_file_and_are_then_erased(journal, clock):
    Hooked(journal=journal).say("A secret task.")
    restarted, file = Hooked(journal=journal), journal.with_name(f"{journal.name}-hooks")
    assert (restarted.heard(), stat.S_IMODE(file.stat().st_mode)) == ("A secret task.", 0o600)
    clock.ahead = prompts.KEPT_SECONDS
    assert "no record" in restarted.heard() and b"secret" not in file.read_bytes()


def test_a_persons_allow_serves_one_use_of_that_call_in_any_process(journal):
    hooked = Hooked("codex", journal=journal)
    first, _ = hooked.ask(), hooked.ask()
    hooked.guard.settle(first, allow=True, by="ann")
    another = Hooked("codex", journal=journal)
    another.say("Try again.")
    for changes in ({"cwd": "/"}, {"session_id": "two"}, {"tool_name": "Other"}, {"tool_input": {"a": "doubtful"}}):
        assert another.use("touch doubtful", **changes) == "deny"
    assert [it.use("touch doubtful") for it in (another, another, hooked)] == [None, "deny", "deny"]


def test_of_two_workers_that_find_one_allow_only_one_uses_it(journal, monkeypatch):
    workers = [Hooked("codex", journal=journal) for _ in range(2)]
    workers[0].guard.settle(workers[0].ask(), allow=True, by="ann")
    both_have_looked, read = threading.Barrier(2, timeout=30), asks.settlement_of

    def read_together(*arguments):
        both_have_looked.wait()
        return read(*arguments)

    monkeypatch.setattr(asks, "settlement_of", read_together)
    decisions = []
    threads = [threading.Thread(target=lambda it=it: decisions.append(it.use("touch doubtful"))) for it in workers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(decisions, key=str) == [None, "deny"]


def test_the_latest_answer_counts_and_none_lasts_for_ever(journal, clock):
    hooked = Hooked("codex", journal=journal)
    for id, allow in ((hooked.ask(), True), (hooked.ask(), False)):
        hooked.guard.settle(id, allow=allow, by="ann")
    assert (hooked.use("touch doubtful"), hooked.why) == ("deny", "A person denied this call.")
    clock.ahead = 601
    hooked.guard.settle(hooked.ask(), allow=True, by="ann")
    clock.ahead += asks.WAITING_SECONDS
    assert hooked.use("touch doubtful") == "deny"


def test_a_recent_denial_stands_over_another_persons_allow(journal):
    hooked = Hooked("codex", journal=journal)
    for id, allow, by in ((hooked.ask(), False, "ann"), (hooked.ask(), True, "bob")):
        hooked.guard.settle(id, allow=allow, by=by)
    assert (hooked.use("touch doubtful"), hooked.why) == ("deny", "A person denied this call.")


def test_an_allow_covers_only_the_patch_in_its_command_and_once(journal):
    hooked = Hooked("codex", journal=journal)
    hooked.guard.settle(hooked.ask(), allow=True, by="ann")
    assert hooked.use("touch doubtful") is None
    children = [("doubtful", "Bash"), ("harmful", "apply_patch"), *[("doubtful", "apply_patch")] * 2]
    decisions = [hooked.use(text, tool_name=tool, parent_tool_use_id="call_0") for text, tool in children]
    assert decisions == ["deny", "deny", None, "deny"]


def test_an_agent_may_not_run_the_command_that_it_was_told_of(journal):
    hooked = Hooked("codex", journal=journal)
    id = hooked.ask()
    assert hooked.named_command() == ["consensus", "settle", str(journal), id, "--allow"]
    for command in ("bin/consensus  'settle' x", ["python", "-m", "consensus.cli", "settle"], f"sqlite3 x '{id}'"):
        assert (hooked.use(command), "Only a person" in hooked.why) == ("deny", True)
    assert len(hooked.requests) == 1
    assert hooked.use("echo consensus settles it hook-0123456789abcdef") is None


def test_an_ask_that_nobody_could_settle_names_no_command(journal, monkeypatch):
    async def failing(*_, **__):
        raise JournalError("The disk is full.")

    hooked = Hooked("codex")
    assert (hooked.use("doubtful"), "--journal FILE" in hooked.why) == ("deny", True)
    monkeypatch.setattr("consensus.journal.store.Journal.write", failing)
    hooked = Hooked("codex", journal=journal)
    assert (hooked.use("ls"), "was not stored" in hooked.why) == ("deny", True)


def test_workers_that_share_nothing_deny():
    hooked = Hooked()
    hooked.app.state.worker = 1
    assert (hooked.use("ls"), "--journal" in hooked.why) == ("deny", True)


def test_a_hung_seat_is_an_ask_and_comes_to_count_as_failing():
    hooked = Hooked(seat=hangs, timeout=1000)
    for _ in range(30):  # A busy machine may reach the deadline before the call has begun.
        assert hooked.use("ls", "?timeout=0.1") == "ask"
        (seat,) = hooked.guard.health().values()
        if seat.state == "failing":
            break
    assert (seat.state, hooked.http.get("/health").json()["status"]) == ("failing", "down")


@pytest.mark.parametrize(("client", "decision"), [("claude-code", "ask"), ("codex", "deny")])
def test_the_route_answers_even_if_the_review_never_ends(client, decision, monkeypatch):
    monkeypatch.setattr(Guard, "review", lambda *_, **__: anyio.sleep_forever())
    hooked = Hooked(client)
    assert (hooked.use("ls", "?timeout=0.01"), "ran out of time" in hooked.why) == (decision, True)
