"""Replies and errors in the form of Anthropic's Messages API."""

from support.server import Response


def message(said):
    """`said` is text, or a tool's name and its arguments."""
    if isinstance(said, str):
        block, ending = {"type": "text", "text": said}, "end_turn"
    else:
        block, ending = {"type": "tool_use", "id": "toolu_1", "name": said[0], "input": said[1]}, "tool_use"
    frame = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted"}
    usage = {"input_tokens": 10, "output_tokens": 5}
    return Response(frame | {"content": [block], "stop_reason": ending, "usage": usage})


def refusal(status, kind, said, headers=None):
    return Response({"type": "error", "error": {"type": kind, "message": said}}, status, headers or {})
