"""`consensus show` and `consensus replay`."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

import typer

from consensus.agent import text_of
from consensus.answers.finite import finite
from consensus.cli.catalogue import load_experiments
from consensus.cli.terminal import CHECK_FAILED, say
from consensus.errors import Forgotten, JournalError
from consensus.explain import cost_text, count, doubts, printable
from consensus.journal.additions import keeps_prompts, prompts_of
from consensus.journal.labels import labels_in
from consensus.journal.replay import differences, explain_stored
from consensus.journal.settlements import settlement_of
from consensus.journal.spending import cost_of
from consensus.journal.store import Journal, Stored, StoredEvent
from consensus.machine.cost import Cost, bound_or_none
from consensus.machine.events import Call, Failed, Voted
from consensus.machine.verdict import Winner
from consensus.outcome import outcome_of
from consensus.plugins.records import NotRestorable
from consensus.stored_setup import shown_question

JournalPath = Annotated[str, typer.Argument(metavar="JOURNAL", help="The SQLite file.")]
Id = Annotated[str | None, typer.Argument(metavar="[ID]", help="One decision. Without it, all of them.")]


def show(
    path: JournalPath,
    id: Id = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each outcome as a line of JSON.")] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="With an ID, also print the raw replies, and any stored prompts.")
    ] = False,
) -> None:
    journal = Journal(path, create=False)
    empty = True
    for decision in _chosen(journal, id):
        empty = False
        if as_json:
            say(json.dumps(finite({**_as_json(journal, decision), "generation": decision.generation})))
        elif id is None:
            when = _when(decision.started)
            say(f"{when}  {_name(decision):18}  {_status(decision):30}  {printable(_question(decision), 50)}")
        else:
            _show_one(journal, decision, raw)
    if empty and not as_json:
        say("The journal holds no decisions yet.")


def replay(path: JournalPath, id: Id = None) -> None:
    journal = Journal(path, create=False)
    if keeps_prompts(journal):  # Only an experiment's journal does.
        load_experiments()
    results = Counter(_replay_one(journal, decision) for decision in _chosen(journal, id))
    replayed = count(results.total() - results["skipped"], "decision")
    summary = f"Replayed {replayed}: {results['same']:,} the same, {results['different']:,} different"
    if results["older"]:
        summary += f", {results['older']:,} made under older rules"
    if results["skipped"]:
        summary += f". {results['skipped']:,} could not be replayed"
    say(f"{summary}.")
    if results["different"] or results["skipped"]:
        raise typer.Exit(CHECK_FAILED)


def _replay_one(journal: Journal, decision: Stored) -> Literal["same", "different", "older", "skipped"]:
    try:
        found = differences(journal, decision)
    except NotRestorable as error:
        say(f"{_name(decision)} was not replayed: {error}.")
        return "skipped"
    if not found:
        return "same"
    if decision.is_older:
        say("\n  ".join([f"{_name(decision)} was made under older rules:", *found]))
        return "older"
    say("\n  ".join([f"{_name(decision)} differs:", *found]))
    return "different"


def _chosen(journal: Journal, id: str | None) -> Iterable[Stored]:
    if id is None:
        return journal.decisions()
    decision = journal.latest(id)
    if decision is None and journal.is_forgotten(id):
        raise Forgotten(id)
    if decision is None:
        raise JournalError(f"The journal has no decision {id!r}. `consensus show` without an id lists them.")
    return [decision]


def _as_json(journal: Journal, decision: Stored) -> dict[str, Any]:
    if decision.verdict is not None:
        most = bound_or_none(cost_of(journal, decision).most)  # An older release's verdict alone cannot tell.
        data = outcome_of(decision.id, decision.verdict, ()).to_dict() | {"most_dollars": most}
        if "call" in decision.setup:
            settlement = settlement_of(journal, decision.id)
            data |= {"call": json.loads(decision.setup["call"]), "settled": settlement and settlement._asdict()}
        return data
    unfinished = {"id": decision.id, "decided": False, "value": None, "reason": "interrupted"}
    return unfinished | cost_of(journal, decision).to_dict()


def _show_costs(journal: Journal, decision: Stored) -> None:
    """What `explain` cannot know of. With no price at all, no amount is given."""
    costs = [cost_of(journal, one) for one in journal.generations(decision.id)]
    total = sum(costs, Cost())
    if not total.dollars and total.most in (0, math.inf):
        return
    if decision.verdict is None:
        say(f"Cost so far: {cost_text(cost_of(journal, decision))}.")
    if len(costs) > 1:
        say(f"Cost of all {len(costs):,} tries: {cost_text(total)}.")


def _show_one(journal: Journal, decision: Stored, raw: bool) -> None:
    say(f"{_name(decision)}: {printable(_question(decision), 1000)}")
    events = journal.events(decision)
    if decision.verdict is None:
        ballots = [event for event, _, _ in events if isinstance(event, Voted)]
        then = "begin afresh, since an older release began it" if decision.is_older else "resume"
        say(f"Unfinished, with {count(len(ballots), 'stored ballot')}. Decide it again under this id to {then}.")
        for ballot in ballots:
            say(f"  round {ballot.call.round}  {printable(ballot.call.seat)}  {printable(ballot.value)}")
    else:
        say(explain_stored(decision, decision.verdict))
    _show_costs(journal, decision)
    for label in labels_in(journal, decision.id).values():
        whose = f"{printable(label.by, 80)}'s" if label.by else "A person's"
        say(f"{whose} label ({label.chosen}): {printable(json.dumps(label.value, ensure_ascii=False), 1000)}")
    if settlement := settlement_of(journal, decision.id):
        say(f"{'Allowed' if settlement.allow else 'Denied'} by {printable(settlement.by)} on {_when(settlement.at)}.")
    if raw:
        _show_calls(events, prompts_of(journal, decision))


def _show_calls(events: list[StoredEvent], prompts: dict[Call, list[dict[str, Any]]]) -> None:
    replies = {event.call: text for event, _, text in events if text is not None and isinstance(event, Voted | Failed)}
    for call in prompts | replies:
        name = f"{printable(call.seat)}, round {call.round}, attempt {call.attempt}"
        if call in prompts:
            say(f"Prompt to {name} ({printable(call.phase)}): {json.dumps(prompts[call])}")
        if call in replies:
            say(f"{name}: {json.dumps(replies[call])}")


def _when(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")


def _name(decision: Stored) -> str:
    name = printable(decision.id)
    return f"{name} (try {decision.generation})" if decision.generation > 1 else name


def _status(decision: Stored) -> str:
    if decision.verdict is None:
        return "unfinished"
    result = decision.verdict.result
    if not isinstance(result, Winner):
        return f"undecided ({result})"
    decided = f"decided {printable(result.value, 22)}"
    return f"{decided} (has doubts)" if doubts(decision.verdict) else decided


def _question(decision: Stored) -> str:
    question = shown_question(decision.setup)
    return question if isinstance(question, str) else text_of(question[-1])
