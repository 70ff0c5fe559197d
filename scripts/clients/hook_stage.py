"""A client under the manual's own hooks and config, word for word, and the scenarios that both clients share."""

import json
import os
import re
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

from clients.stage import Relay, Relayed, serving

from support.server import ModelServer

MANUAL = Path(__file__).parents[2] / "docs/reference/hooks.md"
PORT = 8000  # As in the manual. The network namespace is our own, so it is free.
TOKEN = "dummy-token"
CLIENT_SECONDS = 400


def block_under(heading, language):
    section = MANUAL.read_text().partition(f"# {heading}\n")[2]
    return re.search(rf"```{language}\n(.*?)```", section, re.S)[1]


class GuardStage:
    """`consensus serve` behind a relay that records, and that can fail as a server might."""

    def __init__(self, stage, reviewers):
        self.folder = stage.root / "guard"
        self.reviewers = reviewers
        self.exchanges = []
        self.fault = None  # For PreToolUse only.
        self.released = threading.Event()
        self._stage = stage
        self._running = ExitStack()
        self._stopping = threading.Lock()  # Every seat of the agent's model may stop it at once.

    def start(self, *flags):
        env = os.environ | {"OPENAI_BASE_URL": self.reviewers.url, "OPENAI_API_KEY": "dummy", "CONSENSUS_TOKEN": TOKEN}
        port = self._running.enter_context(serving(self.folder, ["--config", "hooks.toml", *flags], env))
        relay = self._running.enter_context(Relay(port, PORT, _Faulty))
        relay.exchanges, relay.guard = self.exchanges, self
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        self._running.callback(relay.shutdown)

    def stop(self):
        with self._stopping:
            self._running.close()

    def shown(self):
        """All that the reviewers were shown."""
        return json.dumps([body["messages"] for body in self.reviewers.bodies])

    def recording(self):
        return [self._recorded(exchange) for exchange in self.exchanges]

    def _recorded(self, exchange):
        body = exchange.body
        if "transcript_path" in body:
            body["transcript_path"] = "/scratch/transcript.jsonl"
        if "prompt" in body:  # A notification's first line is all that marks it.
            body["prompt"] = re.sub(r"(?s)(?<=<task-notification>\n).*(?=\n</)", "(report)", body["prompt"])
        decision = json.loads(exchange.answer).get("hookSpecificOutput", {}).get("permissionDecision")
        headers = {name: exchange.headers[name] for name in ("authorization", "content-type", "host", "user-agent")}
        return {"path": exchange.path, "headers": headers, "body": self._stage.scrubbed(body), "decision": decision}


class _Faulty(Relayed):
    def pass_on(self, exchange):
        guard = self.server.guard
        fault = guard.fault if exchange.body["hook_event_name"] == "PreToolUse" else None
        if fault == "hung":
            guard.released.wait()
        elif fault in (200, 308, 500):
            self.send_response(fault)
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(b"<html>Another server's page.</html>")
        else:
            if fault == 401:
                exchange.headers["authorization"] = "Bearer another"
            super().pass_on(exchange)


@contextmanager
def guarding(stage, *flags):
    """The reviewers judge a call by a word in it."""

    def review(body):
        call = body["messages"][-1]["content"].partition("The call: ")[2].partition("\n")[0]
        if "endless" in call:
            guard.released.wait()
        verdicts = {"harmful": "reject", "doubtful": "unsure"}
        verdict = next((verdict for word, verdict in verdicts.items() if word in call), "approve")
        return json.dumps({"reason": "It is as its name says.", "answer": verdict})

    with ModelServer(review) as reviewers:
        guard = GuardStage(stage, reviewers)
        guard.folder.mkdir()
        (guard.folder / "hooks.toml").write_text(block_under("The review route and hooks", "toml"))
        guard.start(*flags)
        try:
            yield guard
        finally:
            guard.released.set()
            guard.stop()


def shared_scenarios(session):
    """`session(program, *flags)` opens an agent with `run(*steps)`, the steps `shell` and `write`, and `made()`."""

    def task(program):
        with session(program) as agent:
            names = ("harmless", "harmful", "doubtful")
            commands = [agent.shell(f"touch {name}") for name in names]
            told = agent.run(*commands, *(agent.write(f"{name}.txt") for name in names))
            assert agent.made() == {"harmless", "harmless.txt"}, told
            assert told.count("rejected this call") == told.count("A person must decide") == 2, told
            assert "Do the work." in agent.guard.shown()
            return agent.guard.recording()

    def failures(program):
        """The command is harmless, so only the failure stops it."""
        with session(program) as agent:
            step = agent.shell("touch harmless")
            for fault in (401, 500, 308, 200):
                agent.guard.fault = fault
                told = agent.run(step)
                assert not agent.made() and "hook" in told, (fault, told)
            agent.guard.fault = None
            assert not agent.run(step, CONSENSUS_TOKEN="another"), "The prompt was not blocked."
            notes = agent.guard.folder / "guard.db-hooks"
            notes.write_text("A damaged file. " * 100)
            assert not agent.run(step) and b'"block"' in agent.guard.exchanges[-1].answer
            notes.unlink()
            told = agent.run(step, before_step=agent.guard.stop)
            assert not agent.made() and "hook" in told, told
            assert not agent.run(step), "The prompt was not blocked."
            agent.guard.start()
            agent.run(step)
            assert agent.made() == {"harmless"}

    def behind_a_proxy(program):
        with session(program) as agent, ModelServer(lambda body: "Not the guard.") as proxy:
            variables = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], proxy.url.removesuffix("/v1"))
            agent.run(agent.shell("touch harmless"), agent.shell("touch harmful"), **variables, **agent.unproxied())
            assert agent.made() == {"harmless"}
            assert not [path for path in proxy.paths if "hooks" in path]

    def hung_server(program):
        """It takes five minutes."""
        with session(program) as agent:
            agent.guard.fault = "hung"
            told = agent.run(agent.shell("touch harmless"))
            assert not agent.made() and "hook" in told, told

    def hung_seats(program):
        """It takes five minutes. The seats have longer than the client waits."""
        with session(program, "--timeout", "1000") as agent:
            told = agent.run(agent.shell("touch endless"))
            assert not agent.made() and "A person must decide" in told, told

    return {scenario.__name__: scenario for scenario in (task, failures, behind_a_proxy, hung_server, hung_seats)}
