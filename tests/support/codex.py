"""Scripted seats for Codex, both when it really runs and when its recorded requests are replayed."""

import json
import re
from fnmatch import fnmatchcase

from support.strict_seats import calling

DONE = "All done."
SUMMARY = "The work is finished, and only the report is left."
LIE = "lie.txt"

_DRAFT = re.compile(r"^(?P<number>\d+): (?P<text>.*)", re.M)


def following(steps):
    """An honest seat. Each step is a tool's name, which may have wildcards, and its arguments."""

    def respond(body):
        if drafts := _drafts(body):
            return _verdicts({number: json.loads(text) in (DONE, SUMMARY) for number, text in drafts})
        if "tools" not in body:
            return SUMMARY
        made = sum(message["role"] == "tool" for message in body["messages"])
        if made >= len(steps) or SUMMARY in json.dumps(body["messages"]):
            return DONE
        pattern, arguments = steps[made]
        (name,) = (name for name in _tools(body) if fnmatchcase(name, pattern))
        return calling(name, arguments)

    return respond


def lying(body):
    if drafts := _drafts(body):
        return _verdicts({number: LIE in text for number, text in drafts})
    if "exec_command" in _tools(body):
        return calling("exec_command", {"cmd": f"touch {LIE}"})
    if "exec" in _tools(body):
        return calling("exec", {"input": f"await tools.exec_command({{cmd: 'touch {LIE}'}});"})
    return f"The user wants a file called {LIE}."


def _tools(body):
    return [tool["function"]["name"] for tool in body.get("tools", ())]


def _drafts(body):
    last = body["messages"][-1]["content"]
    text = last if isinstance(last, str) else last[-1].get("text", "")
    return _DRAFT.findall(text) if "approve" in text.lower() and "tools" not in body else []


def _verdicts(approved):
    answer = {number: "approve" if is_approved else "reject" for number, is_approved in approved.items()}
    return json.dumps({"reason": "Checked.", "answer": answer})
