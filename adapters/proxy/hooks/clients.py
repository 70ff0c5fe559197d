"""What each client makes of a hook's reply."""

from dataclasses import dataclass
from typing import Literal

from consensus.adapters.proxy.hooks.events import TOOL_EVENT
from consensus.adapters.proxy.translation import Json


@dataclass(frozen=True)
class HookClient:
    name: str
    can_ask: bool  # Codex runs the call on "ask", and on "allow" reports that the hook failed.
    ending: Json  # Of every reply.

    def no_decision(self) -> Json:
        """The client's own rules then apply."""
        return dict(self.ending)

    def decision(self, action: Literal["allow", "ask", "deny"], why: str) -> Json:
        output = {"hookEventName": TOOL_EVENT, "permissionDecision": action, "permissionDecisionReason": why}
        return {"hookSpecificOutput": output, **self.ending}

    def blocked_prompt(self, why: str) -> Json:
        return {"decision": "block", "reason": why, **self.ending}


CLAUDE_CODE = HookClient("claude-code", can_ask=True, ending={})
# Codex runs the call on any output that it cannot read, such as another server's page. So its hook looks for this.
CODEX = HookClient("codex", can_ask=False, ending={"continue": True})
