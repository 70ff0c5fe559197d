"""The tools of a Responses request, wherever it declares them, as one flat list of functions."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from consensus.adapters.proxy.responses_calls import function_for
from consensus.adapters.proxy.translation import Json, refused
from consensus.council.chat.parameters import MAX_TOOLS
from consensus.protocols.tool_calls.declared import DECLARED, Declared
from consensus.protocols.tools import ParameterError

_DEFAULT_NAMESPACE = "functions"  # OpenAI's name for having none.
_CURE = "Offer only tools that the client runs itself"

_CLIENTS_NAME = re.compile(r"[\w.:/-]+")
_MAX_CLIENTS_NAME_CHARS = 128
# OpenAI's rule for chat completions.
_SEATS_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_UNFIT_FOR_SEATS = re.compile(r"[^a-zA-Z0-9_-]")


def is_codex(request: Json) -> bool:
    metadata = request.get("client_metadata")
    return isinstance(metadata, dict) and any(name.startswith("x-codex-") for name in metadata)


class _Offered(NamedTuple):
    declared: Declared
    tool: Json  # As the client wrote it, with its namespace.
    function: Json


class OfferedTools:
    """The tools that may be called at the end of the conversation. A later declaration replaces an earlier one."""

    def __init__(self, request: Json, items: list[Any]) -> None:
        self._is_codex = is_codex(request)
        self._ever: dict[str, _Offered] = {}  # By full name.
        self._members: dict[str, set[str]] = {}  # By namespace.
        self._active: set[str] = set()
        self._declare(request.get("tools"))
        for item in items:
            match item:
                case {"type": "additional_tools" | "tool_search_output", "tools": tools}:
                    self._declare(tools)
                case {"type": "configuration_update", "tools": update} if update is not None:
                    self._update(update)
        self._uses = Counter(_joined(it.declared) for it in self._ever.values())
        self._by_seats_name = {
            self._seats_name(it.declared): it for name, it in self._ever.items() if name in self._active
        }

    def __getitem__(self, seats_name: str) -> Json:
        return self._by_seats_name[seats_name].tool

    def functions(self) -> list[Json]:
        return [_chat_tool(name, offered) for name, offered in self._by_seats_name.items()]

    def name_of(self, called: Json) -> str:
        """What seats call the tool of a past call. It may no longer be on offer, or be one that a model made up."""
        name, namespace = _name_and_namespace(called)
        return self._seats_name(Declared(name=name, namespace=str(namespace)))

    def names_in(self, tools: list[Any] | None) -> list[str]:
        return [self._seats_name(offered.declared) for tool in tools or () for offered in self._flattened(tool)]

    def choice(self, choice: object) -> Any:
        match choice:
            case None | str():
                return choice
            case {"type": "allowed_tools", "tools": list(tools), **more}:
                return _among(self._chosen(tools), more.get("mode", "auto"))
        chosen = self._chosen([choice])
        if not chosen:
            raise refused("tool_choice", "choice", choice, "Name a tool that is on offer, and that the client runs")
        return chosen[0] if len(chosen) == 1 else _among(chosen, "required")

    def _chosen(self, references: list[Any]) -> list[Json]:
        full_names = set[str]().union(*(self._referred_to(it, "tool_choice") for it in references))
        names = [name for name, it in self._by_seats_name.items() if it.declared.full_name in full_names]
        return [{"type": "function", "function": {"name": name}} for name in names]

    def _seats_name(self, declared: Declared) -> str:
        joined = _joined(declared)
        others = self._uses[joined] - 1 if declared.full_name in self._ever else self._uses[joined]
        if _SEATS_NAME.fullmatch(joined) and not (others and declared.namespace):
            return joined
        digest = sha256(declared.full_name.encode(errors="replace")).hexdigest()[:8]
        return _UNFIT_FOR_SEATS.sub("_", f"{declared.namespace[:14] or 'tool'}_{digest}_{declared.name[-40:]}")

    def _declare(self, tools: object) -> None:
        if not isinstance(tools, list | None):
            raise ParameterError("tools", "it must be a list, or left out.")
        seen = set()
        for offered in (offered for tool in tools or () for offered in self._flattened(tool)):
            name = offered.declared.full_name
            is_another = self._ever.get(name, offered).declared.name != offered.declared.name
            if name in seen or is_another:
                raise ParameterError("tools", f"two tools are called {name}. Rename one.")
            seen.add(name)
            self._ever[name] = offered
            if len(self._ever) > MAX_TOOLS:
                raise ParameterError("tools", f"a conversation may declare at most {MAX_TOOLS} tools. Offer fewer.")
            self._members.setdefault(offered.declared.namespace or _DEFAULT_NAMESPACE, set()).add(name)
        self._active |= seen

    def _flattened(self, tool: object) -> Iterator[_Offered]:
        match tool:
            case {"type": "namespace", "name": str(namespace), "tools": list(members), **more} if namespace:
                about = more.get("description")
                for member in members:
                    offered = _offered(member, namespace)
                    if about:  # Once, since an MCP server's may be long.
                        offered = _prefaced(offered, f"About all the tools of {namespace}: {about}")
                    about = None
                    yield offered
            case {"type": "tool_search", **more} if more.get("execution") != "client":
                pass  # Seats are shown the deferred tools too, so there is nothing to search for.
            case {"type": "web_search", **more} if self._is_codex or more.get("external_web_access") is False:
                pass  # Codex offers it unasked. An app that wants the live web is told that it cannot have it.
            case _:
                yield _offered(tool, None)

    def _update(self, update: object) -> None:
        match update:
            case {"replace": list(added)}:
                self._active.clear()
            case dict(changes) if changes.keys() <= {"add", "remove"} and all(map(_is_list, changes.values())):
                added = changes.get("add", [])
                for reference in changes.get("remove", []):
                    self._active -= self._referred_to(reference, "input")
            case _:
                raise refused("input", "update of the tools", update)
        for entry in added:
            match entry:
                case {"definition": tool}:
                    self._declare([tool])
                case {"reference": reference}:
                    self._active |= self._referred_to(reference, "input")
                case _:
                    raise refused("input", "update of the tools", entry)

    def _referred_to(self, reference: object, param: str) -> set[str]:
        match reference:
            case {"type": "namespace", "name": str(namespace)}:
                return self._members.get(namespace, set())
            case dict({"type": str()}):
                name = _declared(reference, param).full_name
                return {name} if name in self._ever else set()
        raise refused(param, "reference to a tool", reference)


def _is_list(value: object) -> bool:
    return isinstance(value, list)


def _offered(tool: object, namespace: str | None) -> _Offered:
    if not isinstance(tool, dict) or (function := function_for(tool)) is None:
        raise refused("tools", "tool", tool, _CURE)
    if namespace and tool["type"] not in ("function", "custom"):
        raise refused("tools", "tool in a namespace", tool, "A namespace holds functions and custom tools")
    if tool.get("allowed_callers") == ["programmatic"]:
        raise refused("tools", "tool that only OpenAI's programs may call", tool, "Add 'direct' to allowed_callers")
    placed = tool | {"namespace": namespace}
    return _Offered(_declared(placed, "tools"), placed, function)


def _declared(tool: Json, param: str) -> Declared:
    name, namespace = _name_and_namespace(tool)
    for part in (name, namespace or _DEFAULT_NAMESPACE):
        if not isinstance(part, str) or len(part) > _MAX_CLIENTS_NAME_CHARS or not _CLIENTS_NAME.fullmatch(part):
            cure = f"Use 1 to {_MAX_CLIENTS_NAME_CHARS} letters, digits, dashes and underscores."
            raise ParameterError(param, f"{part!r:.60} cannot name a tool or a namespace. {cure}")
    return Declared(name=name, namespace=namespace, is_free_form=tool["type"] == "custom")


def _name_and_namespace(tool: Json) -> tuple[Any, Any]:
    name = tool.get("name") if tool["type"] in ("function", "custom") else tool["type"]
    namespace = tool.get("namespace") or ""
    return name, "" if namespace == _DEFAULT_NAMESPACE else namespace


def _joined(declared: Declared) -> str:
    return f"{declared.namespace}__{declared.name}" if declared.namespace else declared.name


def _prefaced(offered: _Offered, preface: str) -> _Offered:
    description = f"{preface}\n\n{offered.function.get('description', '')}".rstrip()
    return offered._replace(function=offered.function | {"description": description})


def _chat_tool(name: str, offered: _Offered) -> Json:
    if name != _joined(offered.declared):
        offered = _prefaced(offered, f"This is the tool {offered.declared.full_name}.")
    tool = {"type": "function", "function": {"name": name, **offered.function}}
    return tool if offered.declared == Declared(name=name) else tool | {DECLARED: offered.declared.model_dump()}


def _among(tools: list[Json], mode: object) -> Json:
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}}
