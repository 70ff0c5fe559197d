"""Follows a page of the manual as its reader would: saves its files, and runs its Python and its shell commands."""

import ast
import asyncio
import inspect
import io
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from consensus import Labels
from consensus.driver.case import Case
from support.cli import run
from support.startup import sitecustomize

BLOCK = re.compile(r"^(It prints:\n\n)?```(\w+)\n(.*?)^```$", re.S | re.M)
# A command, with its continued lines and its here-document.
COMMAND = re.compile(r"^[^\s#].*?(?:<<'END'\n(?s:.*?)^END|(?:\\\n.*?)*(?<!\\))$", re.M)
# These install or download. CI does that in its own way, and builds the wheel that they stand for.
SET_UP = ("pip install ", "ollama pull ", "make ")
# Each runs until it is stopped, and prints this once it is ready.
SERVERS = {"consensus serve ": "Serving", "consensus review ": "Review at", "consensus worker ": "Serving"}
DECIDED_OR_NOT = (0, 3)


def commands_in(block):
    return [command for command in COMMAND.findall(block) if not command.startswith(SET_UP)]


def words_of(command):
    return shlex.split(command.replace("\\\n", " "), comments=True)


def answer_as_a_person(journal):
    """Stands in for the clicks on the review page, which has tests of its own."""
    labels = Labels(journal)
    for outcome in map(json.loads, run("show", journal, "--json").stdout.splitlines()):
        for ballot in [ballot for ballot in outcome["ballots"] if ballot["phase"] in ("vote", "rank")][:1]:
            labels.add(outcome["id"], ballot["value"], chosen="contested")


def note_endings(log, monkeypatch):
    """From now on, each decision adds its ending to `log`, in this process and in any that it starts."""
    log.touch()
    monkeypatch.setattr(Case, "outcome", sitecustomize.noting_endings(log))
    monkeypatch.setenv(sitecustomize.LOG_VARIABLE, str(log))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep)
    return log


class Follower(ExitStack):
    """Works in the current folder. Unless `in_shell`, a plain `consensus` command runs in process, which is quicker."""

    def __init__(self, namespace, *, in_shell=False):
        super().__init__()
        self._namespace, self._in_shell = namespace, in_shell
        self._env = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}

    def follow(self, page):
        """A block after "It prints:" must match what the one before it printed."""
        printed = []
        for is_promised, language, block in BLOCK.findall(page):
            if is_promised:
                assert printed[-1].strip() == block.strip(), printed[-1]
            elif name := re.match(r"# (\w+\.(?:toml|py))\n", block):
                Path(name[1]).write_text(block)
            elif language == "python":
                printed.append(self.python(block))
            elif language == "sh":
                printed.append("".join(map(self.shell, commands_in(block))))
            else:
                assert language in ("text", "toml", "json", "console"), f"A block of {language} would not be run."

    def python(self, block):
        with redirect_stdout(io.StringIO()) as printed:
            result = eval(compile(block, "page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), self._namespace)
            if inspect.iscoroutine(result):
                asyncio.run(result)
        return printed.getvalue()

    def shell(self, command):
        if ready := next((ready for start, ready in SERVERS.items() if command.startswith(start)), None):
            return self._serve(command, ready)
        needs_process = self._in_shell or re.search(r"[<>|$]|--plugin|^consensus mcp", command)
        if command.startswith("consensus ") and not needs_process:
            done = run(*words_of(command)[1:])
            code = done.exit_code
        else:
            done = subprocess.run(["sh", "-c", command], env=self._env, input="", capture_output=True, text=True)
            code = done.returncode
        assert code in DECIDED_OR_NOT, f"{command}\n{done.stdout}{done.stderr}"
        assert "Every seat failed" not in done.stderr, f"{command}\n{done.stderr}"
        return done.stdout

    def _serve(self, command, ready):
        """It is left running, as in another terminal."""
        server = subprocess.Popen(words_of(command), env=self._env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.enter_context(server)
        self.callback(server.kill)
        printed = ""
        while ready not in printed:
            line = server.stdout.readline().decode()
            assert line, f"{command}\n{printed}"
            printed += line
        if command.startswith("consensus review "):
            answer_as_a_person(words_of(command)[2])
        return printed
