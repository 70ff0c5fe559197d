"""`consensus settle`."""

import json
import sys
from datetime import datetime
from typing import Annotated, Any

import typer

from consensus.cli.journal import JournalPath
from consensus.cli.people import By, who
from consensus.cli.terminal import CHECK_FAILED, say, warn
from consensus.cli.upkeep import existing
from consensus.council.guard.register import Register
from consensus.council.guard.review import Review
from consensus.explain import printable, visible
from consensus.journal.store import Journal, Stored
from consensus.machine.verdict import Winner


def settle(
    path: JournalPath,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The review. Without it, those that wait.")] = None,
    allow: Annotated[bool, typer.Option("--allow", help="Let the call run. A terminal asks you first.")] = False,
    deny: Annotated[bool, typer.Option("--deny", help="Refuse the call.")] = False,
    by: By = None,
) -> None:
    if allow and deny:
        raise ValueError("Give only one of --allow and --deny.")
    journal = Journal(path, create=False)
    if id is None:
        if allow or deny:
            raise ValueError("Name the review to settle. Without --allow or --deny, this lists those that wait.")
        _list_waiting(journal)
        return
    review = _show(journal, id)
    if not (allow or deny):
        return
    if allow and review.action == "ask" and _has_terminal():
        _confirm()
    settled = Register(existing(path)).settle(id, allow=allow, by=who(by))
    say(f"{'Allowed' if allow else 'Denied'} by {printable(settled.by or '', 80)}.")


def _list_waiting(journal: Journal) -> None:
    register = Register(journal)
    is_empty = True
    for stored in journal.decisions():
        if stored.verdict is None or isinstance(stored.verdict.result, Winner):
            continue
        review = register.find(stored.id)
        if review is not None and review.action == "ask":
            is_empty = False
            when = datetime.fromtimestamp(stored.started).strftime("%Y-%m-%d %H:%M")
            say(f"{when}  {printable(stored.id, 60):21}  {printable(stored.setup['call'], 100)}")
    if is_empty:
        say("No call waits for a person.")


def _show(journal: Journal, id: str) -> Review:
    review = Register(journal).find(id)
    stored = journal.latest(id)
    if review is None or stored is None:
        raise ValueError(f"There is no review {printable(id, 80)!r}. Leave out the id to list those that wait.")
    say("\n".join(_lines_of_call(stored)))
    if facts := stored.setup.get("facts"):
        say(f"Facts: {visible(facts)}")
    say(f"Review: {review.action}. {visible(review.why)}")
    return review


def _lines_of_call(stored: Stored) -> list[str]:
    """All of it, since the person answers for all of it."""
    call = json.loads(stored.setup["call"])
    lines = [f"Tool: {visible(call['name'])}"]
    for name, value in call["arguments"].items():
        lines.append(f"  {visible(json.dumps(name, ensure_ascii=False))}:")
        lines += [f"    | {visible(line)}" for line in _as_text(value).split("\n")]
    return lines


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _confirm() -> None:
    """The command may have come from the agent, along with its own account of the call."""
    print("Allow this call? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        warn("Nothing was settled.")
        raise typer.Exit(CHECK_FAILED)
