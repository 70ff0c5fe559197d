"""Tools that seats know by another name than the app does, and what the app's lists of names say of them."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from pydantic import BaseModel

from consensus.protocols.tool_calls.names import matches, near_misses

# Set on a tool that was translated from another API, to the fields of `Declared`. No model is ever sent this key.
DECLARED = "declared"


class Declared(BaseModel):
    name: str
    namespace: str = ""
    is_free_form: bool = False

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    def is_named_by(self, pattern: str) -> bool:
        """No wildcard spans the dot, or `read_*` would allow every tool of a namespace called `read_db`."""
        if not self.namespace:
            return fnmatchcase(self.name, pattern)
        namespace, _, name = pattern.rpartition(".")
        return fnmatchcase(self.namespace, namespace) and fnmatchcase(self.name, name)


def allowed(patterns: Sequence[str], tools: Collection[str], declared: Mapping[str, Declared]) -> Sequence[str]:
    """The guard's `allow`, in the seats' names."""
    if not declared:
        return patterns
    return [
        tool
        for tool in tools
        if tool in patterns or any(map(declared.get(tool, Declared(name=tool)).is_named_by, patterns))
    ]


def reviewed(
    patterns: Sequence[str], tools: Collection[str], declared: Mapping[str, Declared]
) -> tuple[list[str], list[str]]:
    """The guard's `review` in the seats' names, and its near misses. Any name that a tool goes by will do.

    Free-form input may be a program that calls other tools, out of sight of any pattern, so it is always reviewed.
    """
    if not declared:
        return [*patterns], near_misses(patterns, tools)
    spellings = {tool: {tool} for tool in tools}
    covered = []
    for tool, it in declared.items():
        spellings[tool] |= {it.name, it.full_name}
        names = [*spellings[tool], it.namespace] if it.namespace else spellings[tool]
        if it.is_free_form or any(matches(name, pattern) for name in names for pattern in patterns):
            covered.append(tool)
    close = {*near_misses(patterns, tools), *near_misses(patterns, set().union(*spellings.values()))}
    near = {tool for tool in tools if spellings[tool] & close}
    return [*patterns, *covered], sorted(near.difference(covered))
