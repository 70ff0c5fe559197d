"""How many tokens a seat lets its model write. A budget rests on this, so every request has a cap."""

from consensus.agent import AgentError, Request


class _Default(int):
    """A cap that nobody chose, and that may therefore rise and fall."""


DEFAULT_MAX_TOKENS: int = _Default(2048)
# The steps down from the highest cap, for a server that has no room for it.
_CAPS = (16_384, 12_288, 8192, 6144, 4096, 3072, 2048, 1024, 512)


class TokenCap:
    def __init__(self, usual: int) -> None:
        self.usual = self._current = self.highest = int(usual)
        self._is_chosen = not isinstance(usual, _Default)

    def of(self, request: Request) -> int:
        """A client may only lower it, and under a budget it never rises."""
        own = self.usual if request.is_budgeted else self._current
        return min(own, int(request.parameters.get("max_tokens", own)))

    def below(self, cap: int) -> list[int]:
        """The caps to try, from the highest, if a server refuses this one."""
        return [] if self._is_chosen else [lower for lower in _CAPS if lower < cap]

    def lowered(self, accepted: int) -> None:
        """That may have been the doing of one long prompt, so the next is not held below the usual cap."""
        self._current = max(self.usual, accepted)

    def failed(self, cap: int) -> None:
        """A gateway may pass on the refusal of a raised cap as an outage, so the next request goes without it."""
        if cap > self.usual:
            self._current = self.usual

    def filled(self, request: Request, cap: int, *, by: str, was_lowered: bool) -> AgentError:
        """The fault for a reply that could not have been shorter. It is retried only if there is now more room."""
        if was_lowered:
            detail = f"{by} filled the {cap} tokens that the server had room for. Raise its context length, or ask less"
            return AgentError("cut_off", detail, permanent=True)
        if not (self._is_chosen or request.is_budgeted or cap < self.usual):
            # Decisions under way keep the lower ceiling, so their `most_dollars` can be too low.
            self._current = self.highest = _CAPS[0]
        detail = f"{by} filled the cap of {cap} tokens; it must be shorter, or max_tokens higher"
        return AgentError("cut_off", detail, permanent=self.of(request) <= cap)
