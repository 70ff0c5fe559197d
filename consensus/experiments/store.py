"""The folder of a run: its settings, and one line of JSON for each finished trial."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from consensus.explain import printable
from consensus.journal.claims import release, try_claim
from consensus.paths import real_path

FORMAT_VERSION = 1
SETTINGS, RUNS, SUMMARY, REPORT = "settings.json", "runs.jsonl", "summary.csv", "report.html"
PLOTS = "plots"


class Store:
    """Opening it starts a run, or takes up the one that the folder holds."""

    def __init__(self, folder: Path, experiment: str, settings: Mapping[str, Any]) -> None:
        self._folder = folder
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
            stored = self._stored_settings()
            self._file = opening.enter_context((folder / RUNS).open("a+b"))
            self._file.seek(0)
            lines = self._file.readlines()
            torn = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
            if lines:
                self._check_settings(stored, {"experiment": experiment, **plain(settings)})
            else:
                header = {"version": FORMAT_VERSION, "experiment": experiment, "settings": plain(settings)}
                (folder / SETTINGS).write_text(json.dumps(header, indent=2) + "\n", "utf-8")
            self.rows = [self._parsed(line, number) for number, line in enumerate(lines, 1) if line.strip()]
            self._file.truncate(self._file.tell() - len(torn))  # What a kill left half-written is run again.
            self._opened = opening.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.close()

    def add(self, row: Mapping[str, Any]) -> None:
        stored = plain(row)
        self._file.write(json.dumps(stored).encode() + b"\n")
        self._file.flush()
        self.rows.append(stored)

    def _stored_settings(self) -> dict[str, Any]:
        """Empty for a new run. Files of a run's names that no run wrote are somebody's, and are left alone."""
        path = self._folder / SETTINGS
        found = [self._folder / name for name in (SETTINGS, RUNS, SUMMARY, REPORT)]
        if not (found := [file for file in found if file.exists() and file.stat().st_size]):
            return {}
        try:
            header = json.loads(path.read_bytes())
            if header["version"] <= FORMAT_VERSION:
                return {"experiment": header["experiment"], **header["settings"]}
        except (OSError, ValueError, KeyError, TypeError):
            raise ValueError(
                f"{found[0]} is in the way: it is not part of a readable run. Name another --out."
            ) from None
        raise ValueError(
            f"{path} has version {header['version']}, and this release reads {FORMAT_VERSION}. "
            "Upgrade agent-consensus, or name another --out."
        )

    def _check_settings(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        changes = [
            f"\n  {name} was {printable(json.dumps(stored.get(name)))}, and is now {printable(json.dumps(now))}"
            for name, now in {**dict.fromkeys(stored), **wanted}.items()
            if stored.get(name) != now
        ]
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
