"""Write the pins of the release that is imported into the folder that is named."""

import json
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import consensus
from consensus import Labels
from released import interface
from support.journals import decide_tickets, sorters, truth

MANUAL = Path(consensus.__file__).parent.parent
PAGES = [MANUAL / "README.md", *MANUAL.glob("docs/*/*.md"), *MANUAL.glob("examples/**/*.py")]
NAMED_IN_PROSE = """
    experiments.training:Training experiments.training:train faults:INJECTORS faults:SAFETY faults:LIVENESS
    faults.simulator.subject:Subject faults.simulator.invariants:GENERIC faults.simulator.vote_invariants:VOTE
    machine:Job machine:Ruling machine:quoted_size
"""
LABELS = {
    "split": "b",
    "median": 4,
    "string": "aB3x",
    "schema": {"due": "2026-02-30", "note": "N/A"},
    "disputed": {"vendor": "A", "total": 6, "number": "N/A"},
    "pair": ["old"],
    "text": "We are sorry.",
}


def documented():
    """What the examples import, what the API page lists, and what the prose names."""
    paths = {f"consensus.{path}" for path in NAMED_IN_PROSE.split()}
    for page in PAGES:
        for module, names in re.findall(r"^from (consensus\S*) import (.+)$", page.read_text(), re.M):
            paths |= {f"{module}:{name}" for name in names.split(", ")}
    for section in (MANUAL / "docs/reference/api.md").read_text().split("\n## ")[1:]:
        paths |= {f"{section.split()[0]}:{name}" for name in re.findall(r"^### (\w+)$", section, re.M)}
    return sorted(paths - {"consensus:faults"})


def pin_interface(folder):
    shown = {"", "__init__", *re.findall(r"\w+", " ".join(page.read_text() for page in PAGES))}
    pinned = {"python": {}}
    for path in documented():
        pinned["python"][path] = {name: taken for name, taken in interface.signatures(path).items() if name in shown}
    pinned["commands"] = interface.commands()
    lines = [
        f" {json.dumps(part)}: {{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "}"
        for part, found in pinned.items()
    ]
    (folder / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def keep(journal, path):
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(journal)) as source:
        source.execute("VACUUM INTO ?", [str(path)])


def pin_journals(folder, scratch):
    from released import councils  # Only now, since its own rules would add flags to the interface.

    stored = {}
    for group, names in (("built-in", councils.BUILT_IN), ("own", councils.OWN)):
        finished, interrupted = scratch / f"{group}-finished", scratch / f"{group}-interrupted"
        for name in names:
            outcome, _ = councils.decide(name, finished)
            stored[name] = {"outcome": outcome.to_dict(), "explained": outcome.explain()}
            if outcome.decided:
                stored[name]["value"] = repr(outcome.value)
            if name in LABELS:
                stored[name]["label"] = Labels(finished).add(name, LABELS[name]).value
            assert councils.decide(name, interrupted, interrupt_after=2)[0] is None
        for journal in (finished, interrupted):
            keep(journal, folder / f"{journal.name}.sqlite")
    (folder / "outcomes.json").write_text(json.dumps(stored) + "\n")


def pin_profiles(folder, scratch):
    examples = [(f"Ticket {number}", truth(number)) for number in range(12)]
    sorters(scratch / "survey").calibrate_sync(examples).save(folder / "survey.json")
    council = sorters(scratch / "labelled", priced=True)
    for outcome in decide_tickets(council, range(12)):
        Labels(scratch / "labelled").add(outcome.id, truth(outcome.id), chosen="contested")
    council.calibrate_from_journal_sync().save(folder / "labelled.json")
    for name in ("survey", "labelled"):
        keep(scratch / name, folder / f"{name}.sqlite")


def main(folder):
    folder.mkdir(exist_ok=True)
    pin_interface(folder)
    for part, pin in (("journals", pin_journals), ("profiles", pin_profiles)):
        (folder / part).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            pin(folder / part, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
