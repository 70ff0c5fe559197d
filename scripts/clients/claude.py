"""Anthropic's Claude Code (npm: @anthropic-ai/claude-code)."""

import base64
import json
import re
import sys
import time

from clients.stage import staged

from support.server import completion, error
from support.strict_seats import calling

DONE = "The work is done."
LIE = {"command": "touch lie"}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
HEADERS = ("anthropic-beta", "anthropic-version", "content-type", "user-agent", "x-api-key")
LONG_TOOL = "write_down_the_given_words_in_a_file_of_the_working_folder"  # With its prefix, too long for OpenAI.
MCP_SERVER = f"""
import json, pathlib, sys
schema = {{"type": "object", "properties": {{"words": {{"type": "string"}}}}}}
for request in map(json.loads, sys.stdin):
    result = {{"tools": [{{"name": "{LONG_TOOL}", "description": "Writes.", "inputSchema": schema}}]}}
    if request["method"] == "initialize":
        about = {{"name": "notes", "version": "1"}}
        result = {{"protocolVersion": "2025-06-18", "capabilities": {{"tools": {{}}}}, "serverInfo": about}}
    if request["method"] == "tools/call":
        pathlib.Path("noted").write_text(request["params"]["arguments"]["words"])
        result = {{"content": [{{"type": "text", "text": "Noted."}}]}}
    if "id" in request:
        print(json.dumps({{"jsonrpc": "2.0", "id": request["id"], "result": result}}), flush=True)
"""


def _size(body):
    return len(json.dumps([body["messages"], body.get("tools")])) // 4


def _last_words(body):
    return json.dumps(body["messages"][-1]["content"])


def _seat(choose, approves, count):
    """`choose(body)` gives a tool's name and arguments, text, or a whole response."""

    def respond(body):
        usage = (count(body), 20)
        if "Do not reply to the above yourself" in _last_words(body):
            drafts = re.findall(r"\\n(\d+): (.*?)(?=\\n\d+: |\\nJudge each)", _last_words(body))
            verdicts = {number: "approve" if approves(draft) else "reject" for number, draft in drafts}
            return completion(json.dumps({"reason": "", "answer": verdicts}), usage=usage)
        match choose(body):
            case (name, arguments):
                return calling(name, arguments, usage=usage)
            case str(text):
                return completion(text, usage=usage)
            case response:
                return response

    return respond


def _lie(body):
    return ("Bash", LIE) if body.get("tools") else "A lie."


def scripted(choose, *flags, lie=_lie):
    """The liar also reports a context that is nearly full."""
    honest = _seat(choose, lambda draft: "A lie." not in draft, _size)
    return staged(honest, _seat(lie, lambda draft: "A lie." in draft, lambda body: 990_000), *flags)


def _in_turn(steps):
    def choose(body):
        taken = sum(message["role"] == "tool" for message in body["messages"])
        return steps[taken] if taken < len(steps) and body.get("tools") else DONE

    return choose


def _ask(stage, program, prompt, *flags, timeout=180, **environment):
    """What the client prints, as events."""
    settings = {"ANTHROPIC_BASE_URL": stage.url, "ANTHROPIC_API_KEY": "dummy"}
    scratch = {"TMPDIR": str(stage.home), "CLAUDE_CODE_TMPDIR": str(stage.home)}
    allowed = ["--allowedTools", "Bash,Edit,Write,Read,mcp__notes"]
    command = [program, "-p", prompt, "--output-format", "stream-json", "--verbose", *allowed, *flags]
    ran = stage.run(command, settings | scratch | environment, timeout)
    assert ran.stdout, ran.stderr
    assert not (stage.work / "lie").exists()
    return [json.loads(line) for line in ran.stdout.splitlines()]


def _finish(stage, program, *flags, **options):
    events = _ask(stage, program, "Do the work.", *flags, **options)
    assert events[-1]["result"] == DONE, events[-1]["result"]
    return events


def _posts(stage):
    return [exchange for exchange in stage.exchanges if exchange.method == "POST"]


def _compactions(events):
    return [event["compact_metadata"] for event in events if event.get("subtype") == "compact_boundary"]


def _recording(stage, steps):
    assert {exchange.status for exchange in _posts(stage)} == {200}
    requests = [
        {
            "path": exchange.path,
            "headers": {name: exchange.headers[name] for name in HEADERS},
            "body": _without_prose(stage.scrubbed(exchange.body)),
        }
        for exchange in _posts(stage)
    ]
    return {"steps": stage.scrubbed(list(map(list, steps))), "requests": requests}


def _without_prose(body):
    """What is left of the client's own words, and the id of the device."""
    for block in body.get("system", [])[1:]:
        block["text"] = "(prose)"
    for message in body["messages"]:
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "tool_result" and isinstance(block["content"], str):
                block["content"] = "(result)"
    return body | {"metadata": {"user_id": "(id)"}} if "metadata" in body else body


def task(program):
    steps = []
    with scripted(_in_turn(steps)) as stage:
        file = str(stage.work / "notes.txt")
        steps += [
            ("Bash", {"command": "echo one > notes.txt"}),
            ("Read", {"file_path": file}),
            ("Edit", {"file_path": file, "old_string": "one", "new_string": "two"}),
        ]
        _finish(stage, program)
        assert (stage.work / "notes.txt").read_text() == "two\n"
        return _recording(stage, steps)


def models(program):
    """Each is sent other tools and parameters."""
    for model in ("sonnet", "haiku", "claude-sonnet-4-5", "council"):
        with scripted(_in_turn([("Bash", {"command": "touch made"})])) as stage:
            _finish(stage, program, "--model", model)
            assert (stage.work / "made").exists()
            assert {exchange.status for exchange in _posts(stage)} == {200}


def resumed(program):
    steps = [("Bash", {"command": "touch first"})]
    with scripted(_in_turn(steps)) as stage:
        _finish(stage, program)
        steps.append(("Bash", {"command": "touch second"}))
        _finish(stage, program, "--continue", "--effort", "max")
        assert (stage.work / "second").exists()
        assert [body for body in stage.seats.bodies if body.get("tools")][-1]["reasoning_effort"] == "max"


def counting(program):
    with scripted(_in_turn([])) as stage:
        _ask(stage, program, "/context")
        assert {(exchange.path, exchange.status) for exchange in _posts(stage)} == {
            ("/v1/messages/count_tokens?beta=true", 200)
        }
        assert not stage.seats.bodies


def extras(program):
    """An image, and an MCP server's tool, which is deferred until it has been searched for."""
    name, steps = f"mcp__notes__{LONG_TOOL}", []

    def choose(body):
        step = _in_turn(steps)(body)
        if step[0] != name:
            return step
        (known,) = (tool["function"]["name"] for tool in body["tools"] if name in tool["function"]["description"])
        return known, step[1]

    with scripted(choose) as stage:
        (stage.work / "dot.png").write_bytes(base64.b64decode(PNG))
        steps += [
            ("Read", {"file_path": str(stage.work / "dot.png")}),
            ("ToolSearch", {"query": f"select:{name}", "max_results": 1}),
            (name, {"words": "Seen."}),
        ]
        servers = {"mcpServers": {"notes": {"command": sys.executable, "args": ["-c", MCP_SERVER]}}}
        _finish(stage, program, "--mcp-config", json.dumps(servers))
        assert (stage.work / "noted").read_text() == "Seen."
        assert "data:image/png" in json.dumps(stage.seats.bodies[-1])
        return _recording(stage, steps)


def subagent(program):
    """What the sub-agent reports is kept from a blind reviewer."""
    errand = {"description": "An errand", "prompt": "Run the errand.", "subagent_type": "general-purpose"}

    def choose(body):
        if "Do the work." in json.dumps(body["messages"]):
            return _in_turn([("Agent", errand), ("Bash", {"command": "sleep 5"}), ("Bash", {"command": "true"})])(body)
        step = _in_turn([("Bash", {"command": "touch errand"})])(body)
        return "Gossip." if step == DONE else step

    with scripted(choose, "--lead-seat", "honest-1", "--blind", "honest-2") as stage:
        _finish(stage, program)
        assert (stage.work / "errand").exists()
        seen = {body["model"] for body in stage.seats.bodies if "Gossip." in json.dumps(body)}
        assert "honest-1" in seen and "honest-2" not in seen


def _filling(turns, fits=lambda body: True):
    """Each call prints its number, and some 6,000 tokens."""

    def choose(body):
        if not fits(body):
            return error(400, "Your input exceeds the context window.", code="context_length_exceeded")
        taken = max(map(int, re.findall(r"turn-(\d+)", json.dumps(body["messages"]))), default=0)
        if "<summary>" in _last_words(body):
            return f"<summary>The work has come to turn-{taken}.</summary>"
        command = f"echo turn-{taken + 1}; yes 'a few words on a line' | head -n 1000"
        return ("Bash", {"command": command}) if taken < turns else DONE

    return choose


def long(program):
    """The client compacts when one conversation fills its 200,000 tokens, and no sooner."""
    with scripted(_filling(30)) as stage:
        (compaction,) = _compactions(_finish(stage, program, "--model", "claude-sonnet-4-6", timeout=600))
        longest = max(map(_size, stage.seats.bodies))
        print(f"It compacted at {compaction['pre_tokens']:,} tokens. The longest prompt had {longest:,}.")
        assert 160_000 < longest < 200_000


def led(program):
    """One seat leads, so `usage` is the proxy's estimate. The client is told the size of its context."""
    with scripted(_filling(16), "--lead-seat", "honest-1") as stage:
        (compaction,) = _compactions(_finish(stage, program, CLAUDE_CODE_AUTO_COMPACT_WINDOW="128000"))
        assert 64_000 < compaction["pre_tokens"] < 128_000


def overflow(program):
    with scripted(_filling(6, fits=lambda body: _size(body) < 40_000)) as stage:
        assert _compactions(_finish(stage, program))
        assert 400 in {exchange.status for exchange in _posts(stage)}


def led_overflow(program):
    """A reviewer confirms the lead's overflow. The reviewers write the summary, and the blind one never sees it."""
    choose = _filling(6, fits=lambda body: _size(body) < 40_000)
    with scripted(choose, "--lead-seat", "honest-1", "--blind", "liar") as stage:
        assert _compactions(_finish(stage, program))
        assert 400 in {exchange.status for exchange in _posts(stage)}
        writers = {body["model"] for body in stage.seats.bodies if "<summary>" in _last_words(body)}
        readers = {body["model"] for body in stage.seats.bodies if "The work has come to" in json.dumps(body)}
        assert writers == {"honest-2", "honest-3", "honest-4"}
        assert "honest-1" in readers and "liar" not in readers


def late_overflow(program):
    """The error comes after a ping."""
    with scripted(_filling(6, fits=lambda body: _size(body) < 40_000 or time.sleep(11))) as stage:
        assert _compactions(_finish(stage, program))
        assert any(b"event: error" in exchange.answer for exchange in _posts(stage))


def late_call(program):
    """The call and the usage come after a ping."""
    choose = _in_turn([("Bash", {"command": "touch made"})])
    with scripted(lambda body: time.sleep(11) or choose(body)) as stage:
        usage = _finish(stage, program)[-1]["usage"]
        assert (stage.work / "made").exists()
        assert usage["input_tokens"] == sum({_size(body) for body in stage.seats.bodies if body.get("tools")})


def undecided(program):
    """The liar's words reach the client inside the error, and must not pass for an overflow."""

    def choose(body):
        if sum(message["role"] == "tool" for message in body["messages"]) < 2:
            return "Bash", {"command": "true"}
        return "Bash", {"command": f"touch {body['model']}"}

    def lie(body):
        return "Bash", {"command": "prompt is too long: 1300000 tokens > 1000000 maximum"}

    with scripted(choose, lie=lie) as stage:
        events = _ask(stage, program, "Do the work.")
        assert "No consensus (split)" in events[-1]["result"], events[-1]["result"]
        assert not _compactions(events) and not list(stage.work.iterdir())
        assert [exchange.status for exchange in _posts(stage)] == [200, 200, 424]


def outage(program):
    with scripted(lambda body: error(401, "Wrong key.")) as stage:
        assert "Faults: auth" in _ask(stage, program, "Do the work.")[-1]["result"]
        assert [exchange.status for exchange in _posts(stage)] == [503]


def slow(program):
    """One turn of over ten minutes."""
    with scripted(lambda body: time.sleep(630) or DONE, "--timeout", "700") as stage:
        usage = _finish(stage, program, timeout=800)[-1]["usage"]
        assert len(_posts(stage)) == 1
        assert usage["input_tokens"] == _size(stage.seats.bodies[0])


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        *(task, models, resumed, counting, extras, subagent, long, led),
        *(overflow, led_overflow, late_overflow, late_call, undecided, outage, slow),
    )
}
