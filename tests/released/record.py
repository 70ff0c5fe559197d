"""Write the pins of the release that is imported into the folder that is named."""

import json
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import consensus
import consensus.faults
from released import councils, interface

NAMED_IN_PROSE = """
    adapters.local:LocalAgent adapters.tables:Table adapters.temporal:run_worker experiments.training:Training
    faults.subject:Subject faults.invariants:GENERIC faults.vote_invariants:VOTE protocol.steps:Job
    protocol.verdict:Ruling protocol.settings:Settings experiments.training:train
"""


def documented(folder):
    paths = {f"consensus.{path}" for path in NAMED_IN_PROSE.split()}
    paths |= {f"{module.__name__}:{name}" for module in (consensus, consensus.faults) for name in module.__all__}
    for page in folder.glob("manual/*"):
        for module, names in re.findall(r"^from (consensus\S*) import (.+)$", page.read_text(), re.M):
            paths |= {f"{module}:{name}" for name in names.split(", ")}
    return sorted(paths)


def journal(path, names, **how):
    with tempfile.TemporaryDirectory() as scratch:
        written = Path(scratch, "journal.db")
        outcomes = {name: councils.decide(name, written, **how)[0] for name in names}
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(written)) as source:
            source.execute("VACUUM INTO ?", [str(path)])
    return outcomes


def main(folder):
    pinned = {"python": {path: interface.signatures(path) for path in documented(folder)}}
    pinned["commands"] = interface.commands()
    lines = [
        f" {json.dumps(part)}: {{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "}"
        for part, found in pinned.items()
    ]
    (folder / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    outcomes = {}
    for group, names in (("built-in", councils.BUILT_IN), ("own", councils.OWN)):
        outcomes |= journal(folder / f"journals/{group}-finished.sqlite", names)
        assert not any(journal(folder / f"journals/{group}-interrupted.sqlite", names, interrupt_after=2).values())
    stored = {name: {"outcome": made.to_dict(), "explained": made.explain()} for name, made in outcomes.items()}
    (folder / "journals/outcomes.json").write_text(json.dumps(stored) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
