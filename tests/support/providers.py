"""Servers that each enforce one provider's rules, before one scripted model that looks up an order and refunds it."""

import json
import re
from itertools import pairwise

from support.server import Response, completion, error

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": fields}}}
    for name, fields in {"look_up": {"order": {"type": "string"}}, "refund": {"amount": {"type": "number"}}}.items()
]
STEPS = [("look_up", {"order": "A1"}), ("refund", {"amount": 40})]
DONE = "Refunded 40."


def calling(name, arguments):
    call = {
        "id": "call_of_the_seat",
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }
    return completion(None, tool_calls=[call], finish_reason="tool_calls")


def model(body):
    if review := re.search(r"for each of the keys (.*)\.", str(body["messages"][-1]["content"])):
        return json.dumps({"answer": dict.fromkeys(re.findall(r"\d+", review[1]), "approve")})
    results = str(body["messages"]).count("RESULT")
    return calling(*STEPS[results]) if results < len(STEPS) else DONE


def _calls(body):
    return [call for message in body["messages"] for call in message.get("tool_calls", ())]


def gemini(body):
    if "seed" in body:
        return Response([{"error": {"code": 400, "message": 'Unknown name "seed": Cannot find field.'}}], 400)
    for call in _calls(body):
        if (
            call.get("extra_content", {}).get("google", {}).get("thought_signature")
            != "skip_thought_signature_validator"
        ):
            return Response([{"error": {"code": 400, "message": "Function call is missing a thought_signature."}}], 400)


def deepseek(body):
    if any(message.get("tool_calls") and "reasoning_content" not in message for message in body["messages"]):
        return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    if body.get("response_format", {}).get("type") == "json_schema":
        return error(400, "This response_format type is unavailable now")


def mistral(body):
    messages = body["messages"]
    for name in {name for message in messages for name in message} - {"role", "content", "tool_calls", "tool_call_id"}:
        problem = {
            "type": "extra_forbidden",
            "loc": ["body", "messages", name],
            "msg": "Extra inputs are not permitted",
        }
        return Response({"object": "error", "message": {"detail": [problem]}}, 422)
    ids = [call["id"] for call in _calls(body)]
    assert ids == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    for id in ids:
        if not re.fullmatch("[a-zA-Z0-9]{9}", id):
            return Response({"message": f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."}, 400)
    if ("tool", "user") in pairwise(message["role"] for message in messages):
        return Response({"object": "error", "message": "Unexpected role 'user' after role 'tool'"}, 400)


def templates(body):
    """Qwen's and Ministral's, as llama.cpp reports them."""
    roles = [
        message["role"] for message in body["messages"] if message["role"] != "tool" and "tool_calls" not in message
    ]
    if "system" in roles[1:] or "developer" in roles:
        return error(500, "Jinja Exception: System message must be at the beginning.")
    if any(one == other for one, other in pairwise(roles)):
        return error(500, "Conversation roles must alternate user and assistant roles except for tool calls.")


def bedrock(body):
    if _calls(body) and not body.get("tools"):
        return Response(
            {"detail": "The toolConfig field must be defined when using toolUse and toolResult blocks."}, 400
        )


def gpt(body):
    if body.get("temperature", 1) != 1:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.", param="temperature")
    if body.get("tools") and body.get("reasoning_effort") != "none":
        return error(400, "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions.")


RULES = {rule.__name__: rule for rule in (gemini, deepseek, mistral, templates, bedrock, gpt)}


def respond(body):
    """The model's name picks the rules."""
    return RULES[body["model"]](body) or model(body)
