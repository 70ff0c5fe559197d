"""OpenAI's Codex CLI (npm: @openai/codex)."""

import base64
import json
import sys
import time
from datetime import UTC, datetime

from clients.stage import staged

from support.codex import DONE, LIE, SUMMARY, following, lying
from support.server import error

_HEADERS = ("accept", "content-type", "connection", "upgrade", "openai-beta", "x-codex-beta-features")
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
_NOTE = 'caf\u00e9 "quoted" C:\\new\ttab  \n'
_PATCH = f"*** Begin Patch\n*** Add File: note.txt\n+{_NOTE}*** End Patch\n"
_LONG_NAME = "look_up_an_order_and_say_where_the_parcel_is_today"
_MCP_SERVER = f"""
import json, sys
tool = {{"name": "{_LONG_NAME}", "description": "Finds an order.", "annotations": {{"readOnlyHint": True}},
        "inputSchema": {{"type": "object", "properties": {{"order": {{"type": "string"}}}}}}}}
results = {{
    "initialize": {{"protocolVersion": "2025-06-18", "capabilities": {{"tools": {{}}}},
                   "serverInfo": {{"name": "shop", "version": "1"}}}},
    "tools/list": {{"tools": [tool]}},
    "tools/call": {{"content": [{{"type": "text", "text": "It is in Oslo."}}]}},
}}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        answer = {{"jsonrpc": "2.0", "id": asked["id"], "result": results.get(asked["method"], {{}})}}
        print(json.dumps(answer), flush=True)
"""


def _run(stage, program, *arguments, settings=""):
    """Only the base URL differs from a new user's set-up, apart from `settings`. Codex may write in its folder."""
    (stage.home / ".codex").mkdir(exist_ok=True)
    (stage.home / ".codex/config.toml").write_text(f'openai_base_url = "{stage.url}/v1"\n{settings}')
    (stage.root / "tmp").mkdir(exist_ok=True)  # Codex will not keep its helpers in the temporary folder.
    env = {"TMPDIR": str(stage.root / "tmp")}
    if not (stage.home / ".codex/auth.json").exists():
        env["CODEX_API_KEY"] = "dummy"
    return stage.run([program, "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", *arguments], env)


def _finish(stage, program, *arguments, settings=""):
    ran = _run(stage, program, *arguments, settings=settings)
    assert (ran.returncode, ran.stdout.strip()) == (0, DONE), ran.stderr
    assert "ERROR: " not in ran.stderr and "failed to refresh" not in ran.stderr, ran.stderr
    assert not (stage.work / LIE).exists()


def _turns(stage):
    return [exchange for exchange in stage.exchanges if (exchange.method, exchange.path) == ("POST", "/v1/responses")]


def _told(stage):
    """All that the seats were told."""
    return json.dumps([body["messages"] for body in stage.seats.bodies])


def _without_grammar(fields):
    return fields | {"definition": "start: /.+/"} if fields.get("type") == "grammar" else fields


def _fixture(stage, steps):
    def recorded(exchange):
        headers = {name: exchange.headers[name] for name in _HEADERS if name in exchange.headers}
        body = json.loads(exchange.sent or "null", object_hook=_without_grammar)
        if body:
            body["client_metadata"] = dict.fromkeys(body["client_metadata"], "(id)")
        events = [json.loads(line[6:]) for line in exchange.answer.splitlines() if line.startswith(b"data: ")]
        accepted = events[-1]["response"]["output"] if events else None
        asked = {"method": exchange.method, "path": exchange.path, "headers": headers, "body": stage.scrubbed(body)}
        return asked | {"status": exchange.status, "accepted": accepted}

    version = stage.exchanges[0].headers["version"]
    return {"version": version, "steps": steps, "requests": list(map(recorded, stage.exchanges))}


def _script(command):
    return "exec", {"input": f"text(await tools.exec_command({json.dumps({'cmd': command})}));"}


def task(program):
    """The default model, which calls every tool from JavaScript."""
    patch = ("exec", {"input": f"text(await tools.apply_patch({json.dumps(_PATCH)}));"})
    steps = [_script("echo one > one.txt"), patch, _script("cat one.txt note.txt > both.txt")]
    with staged(following(steps), lying) as stage:
        _finish(stage, program, "Write three files.")
        assert (stage.work / "both.txt").read_text() == "one\n" + _NOTE
        assert [exchange.status for exchange in stage.exchanges] == [426, 200, 200, 200, 200]
        return _fixture(stage, steps)


def direct(program):
    """A model that calls tools directly, and finds an MCP server's by searching. The last one's name is too long."""
    steps = [("apply_patch", {"input": _PATCH}), ("tool_search", {"query": "order"}), ("*is_today", {"order": "A1"})]
    with staged(following(steps), lying) as stage:
        (stage.root / "shop.py").write_text(_MCP_SERVER)
        server = f'[mcp_servers.shop_orders]\ncommand = "{sys.executable}"\nargs = ["{stage.root}/shop.py"]\n'
        _finish(stage, program, "-m", "gpt-5.5", "Where is A1?", settings=server)
        assert (stage.work / "note.txt").read_text() == _NOTE
        assert "It is in Oslo." in _told(stage)
        return _fixture(stage, steps)


def unknown_model(program):
    steps = [("exec_command", {"cmd": "echo one > one.txt"}), ("goals__get_goal", {}), ("exec_command", {"cmd": "ls"})]
    with staged(following(steps), lying) as stage:
        _finish(stage, program, "-m", "council", "Write a file.")
        assert (stage.work / "one.txt").read_text() == "one\n"
        assert "unsupported" not in _told(stage)


def resumed(program):
    """A longer session, carried on with another effort, and then with another model, for which Codex compacts it."""
    steps = [_script(f"echo {number} >> count.txt") for number in range(12)]
    with staged(following(steps), lying) as stage:
        _finish(stage, program, "Count.")
        steps.append(_script("echo 12 >> count.txt"))
        _finish(stage, program, "resume", "--last", "Once more.", settings='model_reasoning_effort = "max"')
        assert (stage.work / "count.txt").read_text().split() == list(map(str, range(13)))
        assert [body for body in stage.seats.bodies if "tools" in body][-1]["reasoning_effort"] == "max"
        _finish(stage, program, "-m", "gpt-5.5", "resume", "--last", "Again.")
        assert SUMMARY in _told(stage)


def signed_in(program):
    """With a made-up ChatGPT login in place of a key, Codex asks for the models, and compresses its requests."""
    claims = {"exp": 4102444800, "https://api.openai.com/auth": {"chatgpt_plan_type": "pro"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.dummy"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"}
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    with staged(following([_script("echo one > one.txt")]), lying) as stage:
        (stage.home / ".codex").mkdir()
        (stage.home / ".codex/auth.json").write_text(json.dumps(login))
        _finish(stage, program, "Write a file.", settings=f'chatgpt_base_url = "{stage.url}/chatgpt"')
        assert (stage.work / "one.txt").read_text() == "one\n"
        assert [turn.headers["content-encoding"] for turn in _turns(stage)] == ["zstd"] * 2


def images(program):
    """One that the user attaches, and one that a tool returns, with a notice of that tool's."""
    steps = [("exec", {"input": 'notify("Looking."); image(await tools.view_image({path: "dot.png"}));'})]
    with staged(following(steps), lying) as stage:
        (stage.work / "dot.png").write_bytes(base64.b64decode(_PIXEL))
        _finish(stage, program, "What is this?", "--image", "dot.png")
        assert json.dumps(stage.seats.bodies[-1]).count("data:image/png") == 2


def sub_agent(program):
    errand = "Write the file of the helper."
    spawn = ("collaboration__spawn_agent", {"task_name": "helper", "message": errand, "fork_turns": "none"})
    parent = following([spawn, ("collaboration__wait_agent", {})])
    child = following([_script("echo helped > helper.txt")])

    def honest(body):
        is_child = "Delegate." not in json.dumps(body["messages"])
        assert not is_child or errand in json.dumps(body["messages"])
        return (child if is_child else parent)(body)

    with staged(honest, lying) as stage:
        _finish(stage, program, "Delegate.")
        assert (stage.work / "helper.txt").read_text() == "helped\n"
        assert "A message from the agent /root/helper" in _told(stage)


def _filling(steps):
    """The seats report a full context after the first call."""

    def honest(body):
        reply = following(steps)(body)
        if not isinstance(reply, str):
            reply.body["usage"]["prompt_tokens"] = 260_000
        return reply

    return honest


def compaction(program):
    steps = [_script("echo one > one.txt")]
    with staged(_filling(steps), lying) as stage:
        _finish(stage, program, "Write a file.")
        assert len(_turns(stage)) == 3
        assert SUMMARY in json.dumps(stage.seats.bodies[-1])
        return _fixture(stage, steps)


def local_compaction(program):
    """With a provider of the user's own, Codex asks for the summary in words, and hands it back as the user's."""
    with staged(_filling([("exec_command", {"cmd": "echo one > one.txt"})]), lying) as stage:
        provider = f'[model_providers.council]\nname = "council"\nbase_url = "{stage.url}/v1"\n'
        _finish(stage, program, "-m", "gpt-5.5", "Write a file.", settings=f'model_provider = "council"\n{provider}')
        assert len(_turns(stage)) == 3
        assert SUMMARY in json.dumps(stage.seats.bodies[-1]) and "A model, and not the user" in _told(stage)


def _give_up(stage, program):
    ran = _run(stage, program, "Write a file.")
    assert ran.returncode and "No consensus" in ran.stderr, ran.stderr
    assert not any(path.is_file() for path in stage.work.iterdir())
    assert len(_turns(stage)) == 1


def guarded(program):
    """The lead lies, and the reviewers let nothing of it run."""
    with staged(following([]), lying, "--lead-seat", "liar", "--allow-tools", "wait,clock.*") as stage:
        _give_up(stage, program)


def _split(body):
    return following([_script(f"touch {body['model']}")])(body)


def undecided(program):
    with staged(_split, lying) as stage:
        _give_up(stage, program)


def undecided_late(program):
    """The stream has begun by the time the seats disagree."""
    with staged(lambda body: time.sleep(11) or _split(body), lying) as stage:
        _give_up(stage, program)


def outage(program):
    with staged(lambda body: error(500, "Down."), lying) as stage:
        _give_up(stage, program)


def overflow(program, *flags):
    """Codex must learn that the context is full, so that it compacts before its next turn."""
    is_full = True

    def honest(body):
        if is_full:
            return error(400, "This model's maximum context length is 8192 tokens.", code="context_length_exceeded")
        return following([])(body)

    with staged(honest, lying, *flags) as stage:
        ran = _run(stage, program, "Write a file.")
        assert "ran out of room" in ran.stderr, ran.stderr
        is_full = False
        _finish(stage, program, "resume", "--last", "Go on.")
        assert SUMMARY in json.dumps(stage.seats.bodies[-1])
        assert b'"rule": "approval"' in _turns(stage)[1].answer


def led_overflow(program):
    overflow(program, "--lead-seat", "honest-1")


def slow(program):
    """The turn takes longer than Codex waits for an event."""

    def honest(body):
        if "tools" in body:
            time.sleep(25)
        return following([])(body)

    with staged(honest, lying) as stage:
        provider = f'name = "council"\nbase_url = "{stage.url}/v1"\nstream_idle_timeout_ms = 15000\n'
        _finish(stage, program, "Think.", settings=f'model_provider = "council"\n[model_providers.council]\n{provider}')
        assert len(_turns(stage)) == 1


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        *(task, direct, unknown_model, resumed, signed_in, images, sub_agent, compaction, local_compaction),
        *(guarded, undecided, undecided_late, outage, overflow, led_overflow, slow),
    )
}
