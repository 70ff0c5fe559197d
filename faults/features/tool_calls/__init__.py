"""A turn with tools in the simulator."""

from consensus.faults.features.tool_calls.subject import ToolsSubject

__all__ = ["ToolsSubject"]
