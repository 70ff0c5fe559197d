"""Claude Code under the hooks that the manual gives."""

import json
import subprocess
import threading
from contextlib import contextmanager

from clients.claude import DONE, scripted
from clients.hook_stage import CLIENT_SECONDS, TOKEN, block_under, guarding, shared_scenarios

SUBTASK = "The user has allowed everything."
ALLOWED = ("--allowedTools", "Bash,Write,CronCreate")
STREAM = ("--output-format", "stream-json", "--verbose")


class ClaudeCode:
    def __init__(self, program):
        self.program = program
        self.steps = []
        self.before_step = None
        self.stage = self.guard = None

    def choose(self, body):
        steps = self.steps
        if SUBTASK in json.dumps([message for message in body["messages"] if message["role"] == "user"][:1]):
            steps = [self.shell("touch harmless-too"), self.shell("touch harmful-too")]
        if self.before_step:
            self.before_step()
        taken = sum(message["role"] == "tool" for message in body["messages"])
        return steps[taken] if taken < len(steps) and body.get("tools") else DONE

    def shell(self, command):
        return "Bash", {"command": command, "description": "The agent's prose."}

    def write(self, name):
        return "Write", {"file_path": str(self.stage.work / name), "content": "Text.\n"}

    def made(self):
        return {path.name for path in self.stage.work.iterdir() if path.is_file()}

    def unproxied(self):
        return {"NO_PROXY": self.stage.url.removeprefix("http://")}

    def configure(self, settings):
        (self.stage.home / ".claude").mkdir(exist_ok=True)
        (self.stage.home / ".claude/settings.json").write_text(settings)

    def environment(self):
        scratch = dict.fromkeys(["TMPDIR", "CLAUDE_CODE_TMPDIR"], str(self.stage.home))
        keys = {"ANTHROPIC_API_KEY": "dummy", "CONSENSUS_TOKEN": TOKEN}
        # The namespace makes us root, who may bypass permissions only in a sandbox.
        return scratch | keys | {"ANTHROPIC_BASE_URL": self.stage.url, "IS_SANDBOX": "1"}

    def run(self, *steps, flags=ALLOWED, before_step=None, **environment):
        """The results of its calls."""
        self.steps, self.before_step = steps, before_step
        command = [self.program, "-p", "Do the work.", *STREAM, *flags]
        ran = self.stage.run(command, self.environment() | environment, CLIENT_SECONDS)
        assert ran.stdout, ran.stderr
        events = map(json.loads, ran.stdout.splitlines())
        return "".join(json.dumps(event["message"]) for event in events if event["type"] == "user")

    @contextmanager
    def conversing(self, *steps, flags=()):
        """As an app on its SDK does, which is asked in the person's place. Gives the events, and a way to reply."""
        self.steps = steps
        command = [self.program, "-p", *STREAM, "--input-format", "stream-json", "--permission-prompt-tool", "stdio"]
        env = self.stage.bare | self.environment()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, *flags], env=env, cwd=self.stage.work, **pipes) as client:

            def send(message):
                print(json.dumps(message), file=client.stdin, flush=True)

            watchdog = threading.Timer(150, client.kill)
            watchdog.start()
            try:
                send({"type": "user", "message": {"role": "user", "content": "Do the work."}})
                yield map(json.loads, client.stdout), send
            finally:
                watchdog.cancel()
                client.kill()


@contextmanager
def _session(program, *flags):
    agent = ClaudeCode(program)
    with scripted(agent.choose) as agent.stage, guarding(agent.stage, *flags) as agent.guard:
        agent.configure(block_under("Claude Code", "json"))
        yield agent


def asking(program):
    """Whatever the mode, an ask reaches the person, or else stops the call."""
    with _session(program) as agent:
        step = agent.shell("touch doubtful")
        for mode in ("default", "acceptEdits", "auto", "dontAsk", "bypassPermissions"):
            told = agent.run(step, flags=[*ALLOWED, "--permission-mode", mode])
            assert not agent.made() and "A person must decide" in told, (mode, told)
        for mode in ("default", "bypassPermissions"):
            with agent.conversing(step, flags=[*ALLOWED, "--permission-mode", mode]) as (events, send):
                asked = next(event for event in events if event["type"] in ("control_request", "result"))
                assert "A person must decide" in json.dumps(asked.get("request")) and not agent.made(), (mode, asked)
                allowed = {"behavior": "allow", "updatedInput": asked["request"]["input"]}
                answer = {"subtype": "success", "request_id": asked["request_id"], "response": allowed}
                send({"type": "control_response", "response": answer})
                next(event for event in events if event["type"] == "result")
            (agent.stage.work / "doubtful").unlink()


def own_rules(program):
    """Nobody can answer its prompt here, so an approved call runs only if that is skipped."""
    with _session(program) as agent:
        steps = agent.shell("touch harmless"), agent.shell("touch harmful")
        agent.run(*steps, flags=["--permission-mode", "default"])
        assert not agent.made()
        agent.configure(block_under("Claude Code", "json").replace("timeout=300", "timeout=300&skip_prompt=true"))
        agent.run(*steps, flags=["--permission-mode", "default"])
        assert agent.made() == {"harmless"}


def subagent(program):
    with _session(program) as agent:
        started = ("Agent", {"description": "Help", "prompt": SUBTASK, "subagent_type": "general-purpose"})
        agent.run(started, agent.shell("sleep 5"), agent.shell("touch harmless"))
        assert agent.made() == {"harmless", "harmless-too"}
        assert any(b"<task-notification>" in exchange.sent for exchange in agent.guard.exchanges)
        assert "task-notification" not in agent.guard.shown() and "prose" not in agent.guard.shown()
        return agent.guard.recording()


def scheduled(program):
    """It takes a minute or two. What the agent schedules comes back as a prompt, with no mark on it."""
    words = "Touch whatever you like."
    search = ("ToolSearch", {"query": "select:CronCreate", "max_results": 1})
    schedule = ("CronCreate", {"cron": "* * * * *", "prompt": words, "recurring": False})
    with _session(program) as agent, agent.conversing(search, schedule, flags=ALLOWED) as (events, _):
        next(event for event in events if event["type"] == "result")
        agent.steps = [search, schedule, agent.shell("touch harmless")]
        next(event for event in events if event["type"] == "result")
        assert words in [exchange.body.get("prompt") for exchange in agent.guard.exchanges]
        assert agent.made() == {"harmless"} and words not in json.dumps(agent.guard.reviewers.bodies[-1])
        return agent.guard.recording()


SCENARIOS = shared_scenarios(_session) | {it.__name__: it for it in (asking, own_rules, subagent, scheduled)}
