"""What a guard keeps in an Agents SDK run, so that it is stored and restored with the `RunState`.

The SDK gives a run no id and a library no place for state. It does store the message of each rejection. So the notes
are the message of one rejection, of a call that no model made and no model is shown.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

import agents

_NAME = "consensus_guard_notes"
_CALL = {"type": "custom_tool_call", "name": _NAME, "call_id": _NAME, "input": ""}


class CallNote(TypedDict):
    place: str  # Random, since two runs can be alike in all else.
    tool: str
    review: dict[str, str]
    is_paused: bool
    instructions: str | None  # As they were at the call. A function that writes them may tell the time.


class RunNotes(TypedDict):
    is_subagent: bool
    calls: dict[str, CallNote]  # By the id of the call, which the SDK keeps unique within a run.


def notes_in(context: agents.RunContextWrapper[Any]) -> RunNotes:
    text = context.get_rejection_message(_NAME, _NAME)
    notes: RunNotes = json.loads(text) if text else {"is_subagent": False, "calls": {}}
    return notes


@contextmanager
def changing_notes(context: agents.RunContextWrapper[Any], agent: agents.Agent[Any]) -> Iterator[RunNotes]:
    """Await nothing in the block, or a parallel call's change may be lost."""
    notes = notes_in(context)
    yield notes
    item = agents.ToolApprovalItem(agent=agent, raw_item=dict(_CALL))
    context.reject_tool(item, rejection_message=json.dumps(notes))


def note_on(item: agents.ToolApprovalItem, state: agents.RunState[Any, Any]) -> CallNote | None:
    """An agent that runs as a tool has a state of its own, to which the SDK has no public way."""
    while nested := state._find_nested_approval_state(item):  # noqa: SLF001
        state, item = nested
    context = state._context  # noqa: SLF001
    if context is None or item.call_id is None:
        return None
    return notes_in(context)["calls"].get(item.call_id)
