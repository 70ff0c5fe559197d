"""Codex under the hooks that the manual gives."""

import json
import re
import shlex
import subprocess
from contextlib import contextmanager

from clients.hook_stage import CLIENT_SECONDS, TOKEN, block_under, guarding, shared_scenarios
from clients.stage import CONSENSUS, staged

from support.codex import following, lying

_PATIENT = '// @exec: {"yield_time_ms": 390000}\n'  # Or the model would get its turn back while the hook still runs.
_PATCH = "*** Begin Patch\n*** Add File: {}\n+Text.\n*** End Patch\n"


class Codex:
    def __init__(self, program):
        self.program = program
        self.steps = []
        self.before_step = None
        self.stage = self.guard = None

    def choose(self, body):
        if self.before_step:
            self.before_step()
        return following(self.steps)(body)

    def shell(self, command):
        return "exec", {"input": f"{_PATIENT}text(await tools.exec_command({json.dumps({'cmd': command})}));"}

    def write(self, name):
        return "exec", {"input": f"text(await tools.apply_patch({json.dumps(_PATCH.format(name))}));"}

    def made(self):
        return {path.name for path in self.stage.work.iterdir() if path.is_file()}

    def unproxied(self):
        """Only its model, which goes by another name than the guard."""
        return {"NO_PROXY": "localhost"}

    def configure(self):
        (self.stage.home / ".codex").mkdir()
        (self.stage.root / "tmp").mkdir()  # Codex will not keep its helpers in the temporary folder.
        url = self.stage.url.replace("127.0.0.1", "localhost")
        self._config().write_text(f'openai_base_url = "{url}/v1"\n{block_under("Codex", "toml")}')

    def trust(self):
        """Stores the hash of each hook, as /hooks does."""
        asked = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "stage", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.stage.work)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        env = self.stage.bare | self._environment()
        with subprocess.Popen([self.program, "app-server"], env=env, cwd=self.stage.work, **pipes) as server:
            print(*map(json.dumps, asked), sep="\n", file=server.stdin, flush=True)
            listed = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
        with self._config().open("a") as config:
            for hook in listed["result"]["data"][0]["hooks"]:
                config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def run(self, *steps, resume=False, before_step=None, **environment):
        """The results of its calls in this run."""
        earlier = self.steps if resume else []
        self.steps, self.before_step = [*earlier, *steps], before_step
        self.stage.seats.bodies.clear()
        command = [self.program, "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"]
        command += ["resume", "--last", "Try again."] if resume else ["Do the work."]
        self.stage.run(command, self._environment() | environment, CLIENT_SECONDS)
        turns = [body["messages"] for body in self.stage.seats.bodies if "tools" in body]
        results = [message["content"] for message in max(turns, key=len, default=[]) if message["role"] == "tool"]
        return "\n".join(results[len(earlier) :])

    def _config(self):
        return self.stage.home / ".codex/config.toml"

    def _environment(self):
        return {"TMPDIR": str(self.stage.root / "tmp"), "CODEX_API_KEY": "dummy", "CONSENSUS_TOKEN": TOKEN}


@contextmanager
def _session(program, *flags, is_trusted=True):
    agent = Codex(program)
    with staged(agent.choose, lying) as agent.stage, guarding(agent.stage, *flags) as agent.guard:
        agent.configure()
        if is_trusted:
            agent.trust()
        yield agent


def _named_command(told):
    return re.search(r"^consensus settle .* --allow$", told, re.M)[0]


def _settle(command):
    subprocess.run([CONSENSUS, *shlex.split(command)[1:]], stdin=subprocess.DEVNULL, capture_output=True, check=True)


def allow_once(program):
    """With two workers, and a restart between the answer and its use."""
    with _session(program, "--workers", "2") as agent:
        step = agent.shell("echo ran >> doubtful")
        command = _named_command(agent.run(step))
        told = agent.run(agent.shell(command), step, resume=True)
        assert "Only a person" in told and not agent.made(), told
        _settle(command)
        agent.guard.stop()
        agent.guard.start("--workers", "2")
        told = agent.run(step, step, resume=True)
        assert (agent.stage.work / "doubtful").read_text() == "ran\n"
        assert _named_command(told) != command


def patch_in_a_command(program):
    """Codex sends the command to the hook, and then the patch. One allow covers both."""
    with _session(program) as agent:
        step = agent.shell(f"apply_patch <<'END'\n{_PATCH.format('doubtful.txt')}END")
        _settle(_named_command(agent.run(step)))
        told = agent.run(step, resume=True)
        assert agent.made() == {"doubtful.txt"}, told
        return agent.guard.recording()


def terminal(program):
    with _session(program) as agent:
        opened = 'const shell = await tools.exec_command({cmd: "sh", tty: true, yield_time_ms: 300});'
        typed = 'await tools.write_stdin({session_id: shell.session_id, chars: "touch harmful; exit\\n"});'
        told = agent.run(("exec", {"input": opened + typed}))
        assert not agent.made() and "TTY execution is disabled" in told, told


def untrusted(program):
    """The manual warns of this."""
    with _session(program, is_trusted=False) as agent:
        agent.run(agent.shell("touch harmful"))
        assert agent.made() == {"harmful"} and not agent.guard.exchanges


SCENARIOS = shared_scenarios(_session) | {
    it.__name__: it for it in (allow_once, patch_in_a_command, terminal, untrusted)
}
