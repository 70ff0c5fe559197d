"""The tools that Anthropic defines and the client runs. A request only names them, so seats are told the rest here.

The arguments are those of Anthropic's SDK and of its reference implementations.
"""

from consensus.adapters.proxy.translation import Json


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


def _whole(description: str) -> Json:
    return {"type": "integer", "description": description}


def _wholes(count: int, description: str) -> Json:
    items = {"type": "integer"}
    return {"type": "array", "items": items, "minItems": count, "maxItems": count, "description": description}


def _one_of(*choices: str) -> Json:
    return {"type": "string", "enum": list(choices)}


def _function(description: str, arguments: Json, *required: str) -> Json:
    schema = {"type": "object", "properties": arguments, "required": list(required), "additionalProperties": False}
    return {"description": description, "parameters": schema}


_BASH = _function(
    "Runs a command in a bash session, which keeps its state between calls.",
    {
        "command": _text("The command. Give it unless you restart."),
        "restart": {"type": "boolean", "description": "True starts a new session instead."},
    },
)

_EDITS = ("view", "create", "str_replace", "insert")
_OF_EDITS = {
    "path": _text("The file or folder."),
    "view_range": _wholes(2, "For view: the first and last line, counted from 1. A last line of -1 is the end."),
    "file_text": _text("For create: all of the file."),
    "old_str": _text("For str_replace: text that occurs exactly once in the file."),
    "new_str": _text("For str_replace: the text to put in its place."),
    "insert_line": _whole("For insert: the line after which to insert, or 0 for the start."),
}
_INSERT_TEXT = {"insert_text": _text("For insert: the text.")}
_INSERT_NEW_STR = {"new_str": _text("For str_replace: the text to put in its place. For insert: the text.")}


def _editor(commands: tuple[str, ...], for_insert: Json) -> Json:
    arguments = {"command": _one_of(*commands), **_OF_EDITS, **for_insert}
    return _function("Views, creates and edits text files, and lists folders.", arguments, "command", "path")


_MEMORY = _function(
    "Keeps notes in files under /memories, which outlast this conversation. View that folder before you begin a task.",
    {
        "command": _one_of(*_EDITS, "delete", "rename"),
        **_OF_EDITS,
        **_INSERT_TEXT,
        "old_path": _text("For rename, which takes no path: the file or folder."),
        "new_path": _text("For rename: where it goes."),
    },
    "command",
)

_FIRST_ACTIONS = (
    *("screenshot", "cursor_position", "key", "type", "mouse_move"),
    *("left_click", "right_click", "middle_click", "double_click", "left_click_drag"),
)
_OF_FIRST_ACTIONS = {
    "coordinate": _wholes(2, "Pixels from the left and from the top: where to move, or where a drag ends."),
    "text": _text("What to type, or the keys to press, as xdotool names them: ctrl+s."),
}
_LATER_ACTIONS = (*_FIRST_ACTIONS, "triple_click", "left_mouse_down", "left_mouse_up", "scroll", "hold_key", "wait")
_OF_LATER_ACTIONS = _OF_FIRST_ACTIONS | {
    "coordinate": _wholes(2, "Pixels from the left and from the top: where to move, click, scroll or end a drag."),
    "start_coordinate": _wholes(2, "Where a drag starts."),
    "scroll_direction": _one_of("up", "down", "left", "right"),
    "scroll_amount": _whole("Clicks of the wheel."),
    "duration": {"type": "number", "description": "Seconds, for hold_key and wait."},
}
_OF_ZOOM = {"region": _wholes(4, "For zoom: the left, top, right and bottom of what to show.")}


def _computer(tool: Json, actions: tuple[str, ...], arguments: Json) -> Json:
    screen = f"{tool.get('display_width_px')} by {tool.get('display_height_px')} pixels"
    description = f"Works a computer's mouse and keyboard, and shows its screen, which is {screen}."
    return _function(description, {"action": _one_of(*actions), **arguments}, "action")


def defined_function(tool: Json) -> Json | None:
    """The description and parameters of such a tool. `None` for any other."""
    match tool.get("type"):
        case "bash_20241022" | "bash_20250124":
            return _BASH
        case "text_editor_20241022" | "text_editor_20250124":
            return _editor((*_EDITS, "undo_edit"), _INSERT_NEW_STR)
        case "text_editor_20250429":
            return _editor(_EDITS, _INSERT_NEW_STR)
        case "text_editor_20250728":
            return _editor(_EDITS, _INSERT_TEXT)
        case "memory_20250818":
            return _MEMORY
        case "computer_20241022":
            return _computer(tool, _FIRST_ACTIONS, _OF_FIRST_ACTIONS)
        case "computer_20251124" if tool.get("enable_zoom"):
            return _computer(tool, (*_LATER_ACTIONS, "zoom"), _OF_LATER_ACTIONS | _OF_ZOOM)
        case "computer_20250124" | "computer_20251124":
            return _computer(tool, _LATER_ACTIONS, _OF_LATER_ACTIONS)
    return None
