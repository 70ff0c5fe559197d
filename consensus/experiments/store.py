"""The folder of a run: its settings, and one line of JSON for each finished trial."""

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from consensus.experiments.inputs import Inputs, refuse_changes
from consensus.explain import printable
from consensus.journal.claims import release, try_claim
from consensus.output import explaining_a_full_disk, write_file
from consensus.paths import PathName, real_path

FORMAT_VERSION = 1
SETTINGS = "settings.json"
RUNS = "runs.jsonl"
SUMMARY = "summary.csv"
REPORT = "report.html"
PLOTS = "plots"


class Store:
    """Opening it starts a run, or takes up the one that the folder holds.

    The settings may change until the folder `has_results`, which is asked of its rows.
    """

    def __init__(
        self,
        folder: Path,
        experiment: str,
        settings: Mapping[str, Any],
        inputs: Inputs,
        made_from: Collection[PathName],
        *,
        has_results: Callable[[list[dict[str, Any]]], bool] = bool,
    ) -> None:
        self._folder = folder
        self.sources = [*made_from, folder / RUNS]  # The run's other files are no more readable than these.
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file. Name a folder with --out.")
        if (folder / PLOTS).is_file():
            raise ValueError(f"{folder / PLOTS} is in the way of the run's plots. Name another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        lock = real_path(folder) / ".run"
        with ExitStack() as opening:
            if not try_claim(lock, RUNS):
                raise ValueError(f"Another run is writing to {folder}. Wait for it, or name another --out.")
            opening.callback(release, lock, RUNS)
            stored, stored_inputs = self._stored_header()
            lines = self._whole_lines()
            self.rows = [self._parsed(line, number) for number, line in enumerate(lines, 1) if line.strip()]
            is_resumed = bool(stored) and has_results(self.rows)
            if is_resumed:
                self._check_settings(stored, {"experiment": experiment, **plain(settings)})
                refuse_changes(folder, inputs.changes_since(stored_inputs))
            if not (folder / RUNS).exists():
                write_file(folder / RUNS, b"", made_from)
            if not is_resumed or inputs != stored_inputs:
                self._write_header(experiment, settings, inputs)
            opening.enter_context(explaining_a_full_disk(folder / RUNS))
            self._file = opening.enter_context((folder / RUNS).open("ab"))
            self._file.truncate(sum(map(len, lines)))  # What a kill left half-written is run again.
            self._opened = opening.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._opened.__exit__(*error)

    def add(self, row: Mapping[str, Any]) -> None:
        stored = plain(row)
        self._file.write(json.dumps(stored).encode() + b"\n")
        self._file.flush()
        self.rows.append(stored)

    def _whole_lines(self) -> list[bytes]:
        if not (self._folder / RUNS).exists():
            return []
        with (self._folder / RUNS).open("rb") as file:
            return [line for line in file if line.endswith(b"\n")]

    def _write_header(self, experiment: str, settings: Mapping[str, Any], inputs: Inputs) -> None:
        header = {"version": FORMAT_VERSION, "experiment": experiment, "settings": plain(settings)}
        text = json.dumps({**header, "inputs": asdict(inputs)}, indent=2)
        write_file(self._folder / SETTINGS, f"{text}\n".encode(), self.sources)

    def _stored_header(self) -> tuple[dict[str, Any], Inputs]:
        """Empty for a new run. Files of a run's names that no run wrote are somebody's, and are left alone."""
        path = self._folder / SETTINGS
        files = [self._folder / name for name in (SETTINGS, RUNS, SUMMARY, REPORT)]
        found = [file for file in files if file.exists() and file.stat().st_size]
        if not found:
            return {}, Inputs()
        try:
            header = json.loads(path.read_bytes())
            if header["version"] <= FORMAT_VERSION:
                inputs = Inputs(**header.get("inputs", {}))
                return {"experiment": header["experiment"], **header["settings"]}, inputs
        except (OSError, ValueError, KeyError, TypeError):
            raise ValueError(
                f"{found[0]} is in the way: it is not part of a readable run. Name another --out."
            ) from None
        raise ValueError(
            f"{path} has version {header['version']}, and this release reads {FORMAT_VERSION}. "
            "Upgrade agent-consensus, or name another --out."
        )

    def _check_settings(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        if "rounds" not in stored:  # A sweep's hash covers them, and an older one ran with another default.
            wanted = {name: value for name, value in wanted.items() if name != "rounds"}
        changes = []
        for name in {**stored, **wanted}:
            was, now = stored.get(name), wanted.get(name)
            if was != now:
                changes.append(f"\n  {name} was {printable(json.dumps(was))}, and is now {printable(json.dumps(now))}")
        if changes:
            shown = changes[:1] if stored["experiment"] != wanted["experiment"] else changes
            raise ValueError(
                f"{self._folder} holds a run with other settings:{''.join(shown)}\n"
                "Repeat its settings to resume it, or name another --out."
            )

    def _parsed(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise ValueError(f"Line {number} of {self._folder / RUNS} is damaged. Delete it, and it will be run again.")
        return row


def plain(data: Mapping[str, Any]) -> dict[str, Any]:
    """`data` as it will be read back, so that a resumed run sees what a fresh one does. NaN becomes null."""
    text = json.dumps(dict(data), default=lambda array: array.tolist())
    read: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
    return read
