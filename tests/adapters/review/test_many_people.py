"""People edit, undo and reload at random beside a running batch, while their servers are killed.

The checker reads the journal with SQL, and shares no code with the page. CONSENSUS_TEST_KILLS makes it longer.
"""

import http.client
import itertools
import json
import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from consensus import Council, Fields, Labels
from consensus.tasks import run_sync

KILLS = int(os.environ.get("CONSENSUS_TEST_KILLS", 2))
STEPS_BETWEEN_KILLS = 70
CELLS = ["a", "b", "c"]
SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in CELLS}}


class Servers:
    """Two on one journal. Each kill is followed by a new one."""

    def __init__(self, journal):
        self._command = [sys.executable, "-m", "consensus.cli", "review", journal]
        self.errors = journal.with_name("errors.txt")
        self._running = [self._start(), self._start()]
        self.urls = [process.stdout.readline().split()[-1] for process in self._running]

    def _start(self):
        with self.errors.open("a") as errors:
            return subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=errors, text=True)

    def kill(self, number, *, for_good=False):
        with self._running[number] as process:
            process.kill()
        if not for_good:
            self._running[number] = self._start()
            self.urls[number] = self._running[number].stdout.readline().split()[-1]


class Person:
    def __init__(self, name, servers, steps):
        self.name, self._servers, self._steps = name, servers, steps
        self._draw = random.Random(name)
        self._shown, self._done = None, []
        self.sent = []  # Each change, and the version that it made: `None` if it was refused, "lost" with no reply.

    def _send(self, route, **fields):
        url = self._draw.choice(self._servers.urls).replace("/?", f"/{route}?")
        try:
            with urllib.request.urlopen(
                url, json.dumps({"tab": self.name, "by": self.name, **fields}).encode()
            ) as reply:
                answer = json.load(reply)
        except (OSError, http.client.HTTPException) as error:
            assert getattr(error, "code", 403) == 403, error.read()
            time.sleep(0.02)
            return None
        if "id" in answer:
            self._shown = answer["id"], answer["stamp"]
        return answer

    def _try(self, route, **fields):
        answer = self._send(route, **fields)
        made = "lost" if answer is None else None if answer.get("problem") else int(answer["stamp"].split(".")[1])
        self.sent.append({"route": route, "made": made, **fields})
        return answer and answer.get("undo")

    def work(self, is_over):
        while not is_over.is_set():
            move = self._draw.choices(["type", "undo", "clear", "next", "open", "reload"], [10, 3, 1, 1, 3, 1])[0]
            if self._shown is None or move == "open":
                self._send("open", id=str(self._draw.randrange(3)))  # So few that people meet.
            elif move in ("next", "reload"):
                self._send("next" if move == "next" else "open", id=self._shown[0])
            elif move == "undo" and self._done:
                self._try("undo", **self._done.pop())
            else:
                self._change("clear" if move == "clear" else "type")

    def _change(self, action):
        (id, stamp), cell = self._shown, self._draw.choice(CELLS)
        text = f"{self.name} gives {id} {cell} {next(self._steps)}"
        if version := self._try("change", id=id, stamp=stamp, action=action, address=cell, text=text):
            self._done.append({"id": id, "number": version})


def keep_deciding(council, is_over):
    """New records, and the first three again and again."""

    async def batch(new):
        items = [{"question": f"Page {id}", "id": id} for id in (new % 3, new)]
        return [outcome async for outcome in council.decide_many(items, retry_undecided=True)]

    for new in itertools.count(3):
        run_sync(batch(new))
        if is_over.wait(0.1):
            return


def states_in(journal):
    """By id, the list of each version's tab and cells."""
    states = {}
    with closing(sqlite3.connect(journal)) as db:
        for id, version, origin, layer in db.execute("SELECT id, version, origin, layer FROM edits ORDER BY number"):
            cells = json.loads(layer or '{"cells": {}}')["cells"]
            history = states.setdefault(id, [("", {})])
            assert version == len(history)
            history.append((origin.removeprefix("tab "), {cell: (text, by) for cell, (text, by, _) in cells.items()}))
    return states


def explains(sent, name, history, version):
    """Whether that request, and nothing else, leads to that version from the one before."""
    cells = history[version][1]
    if sent["route"] == "undo":
        is_own = all(tab == name for tab, _ in history[sent["number"] : version])
        return sent["number"] < version and is_own and cells == history[sent["number"] - 1][1]
    wanted = {} if sent["action"] == "clear" else history[version - 1][1] | {sent["address"]: (sent["text"], name)}
    return sent["stamp"].endswith(f".{version - 1}") and cells == wanted


def test_every_stored_answer_was_given_for_its_record_and_none_that_was_confirmed_is_lost(tmp_path):
    journal, is_over, steps = tmp_path / "j.db", threading.Event(), itertools.count()
    seats = {name: lambda request: dict.fromkeys(CELLS, request.seat) for name in "xyz"}
    council = Council(seats, answer=Fields(SCHEMA), journal=journal, rounds=1)
    for id in range(3):
        council.decide_sync(f"Page {id}", id=id)
    servers = Servers(journal)
    people = {name: Person(name, servers, steps) for name in ("Ann", "Bob", "Cy")}
    with ThreadPoolExecutor() as pool:
        running = [
            pool.submit(keep_deciding, council, is_over),
            *(pool.submit(one.work, is_over) for one in people.values()),
        ]
        try:
            for kill in range(KILLS):
                goal = next(steps) + STEPS_BETWEEN_KILLS
                while sum(len(one.sent) for one in people.values()) < goal and not any(one.done() for one in running):
                    time.sleep(0.01)
                servers.kill(kill % 2, for_good=kill == KILLS - 1)
        finally:
            servers.kill(0, for_good=True)
            servers.kill(1, for_good=True)
            is_over.set()
    for one in running:
        one.result()
    assert servers.errors.read_text() == ""

    states = states_in(journal)
    for name, person in people.items():
        for sent in person.sent:
            if isinstance(sent["made"], int):
                history = states[sent["id"]]
                assert history[sent["made"]][0] == name and explains(sent, name, history, sent["made"])
    for id, history in states.items():
        for version, (name, _) in enumerate(history[1:], 1):
            causes = [sent for sent in people[name].sent if sent["id"] == id and sent["made"] in (version, "lost")]
            assert any(explains(sent, name, history, version) for sent in causes)
    finished = {id: history[-1][1] for id, history in states.items() if len(history[-1][1]) == len(CELLS)}
    labels = {
        id: {cell: (label.value[cell], label.cells[cell].by) for cell in CELLS} for id, label in Labels(journal).items()
    }
    assert labels == finished
    outcomes = [(sent["route"], type(sent["made"])) for one in people.values() for sent in one.sent]
    assert {("change", int), ("change", type(None)), ("undo", int)} <= set(outcomes)
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})
