"""The pace at which one model on one key may be asked, learnt from the server's refusals."""

import math
from collections import deque

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 8.0  # For refusals that name none.
MEMORY_SECONDS = 60.0  # Providers state their limits by the minute.
TIMER_SLACK_SECONDS = 0.003  # A request that left this late does not delay the next.
BACK_OFF = 0.88
# After backing off, the old rate is regained over this many pauses, so that pauses take a small part of the time.
PAUSES_TO_REGAIN = 8
LEAST_SENDS_PER_PAUSE = 4  # However short the pauses, or refusals would be a large part of the requests.


class Pace:
    """Unlimited until the first refusal. The rate then doubles until the next, and later creeps up and backs off.

    It reads no clock. Requests sent between two pauses are one `spell`, and only its first refusal slows the pace.
    """

    def __init__(self) -> None:
        self.paused_until = -math.inf
        self._rate = math.inf  # Requests a second.
        self._sent: deque[float] = deque()  # When, in this spell.
        self._refused = self._spell = self._fruitless = 0
        self._next = -math.inf
        self._pause = self._climbed = 0.0
        self._is_searching = self._must_adjust = False

    def wait(self, now: float) -> float:
        """Seconds until the next request may go."""
        return max(self._next, self.paused_until) - now

    def send(self, now: float) -> int:
        """Note a request, and return its spell."""
        if self._must_adjust:
            self._adjust(now)
        self._sent.append(now)
        while self._sent[0] < now - MEMORY_SECONDS:
            self._sent.popleft()
        gap = 1 / self._rate
        self._next = now + gap - min(now - self._next, gap / 2, TIMER_SLACK_SECONDS)
        if gap:
            self._climb(min(gap / self._pause, 1 / LEAST_SENDS_PER_PAUSE))
        return self._spell

    def refused(self, spell: int, now: float, pause: float | None) -> None:
        """`pause` is the one that the server asks for, if any."""
        self._refused += spell == self._spell
        if spell == self._spell and not self._must_adjust:
            if pause is None:
                pause = min(FIRST_PAUSE_SECONDS * 2 ** min(self._fruitless, 10), LONGEST_PAUSE_SECONDS)
            self._must_adjust, self._pause = True, min(max(pause, 0.05), 1.0)
        self.paused_until = max(self.paused_until, now + (pause or 0))

    def _adjust(self, now: float) -> None:
        """Once the pause is over, since only then is it known how many of the spell's requests got through."""
        accepted = len(self._sent) - self._refused
        if accepted <= 0:  # An outage, which says nothing about the limit.
            self._fruitless += 1
            self._rate, self._is_searching = min(self._rate, 2.0), True
        else:
            measured = accepted / max(min(now, self.paused_until) - self._sent[0], 0.05)
            if self._rate == math.inf:
                self._rate, self._is_searching = measured, True
            else:
                self._rate = max(measured, min(self._rate * (0.65 if self._is_searching else BACK_OFF), 3 * measured))
                self._is_searching = False
            self._fruitless = 0
        self._sent.clear()
        self._spell, self._refused, self._climbed, self._must_adjust = self._spell + 1, 0, 0.0, False

    def _climb(self, pauses: float) -> None:
        """Time counts only while requests are sent, and in units of the last pause, up to a second."""
        self._climbed += pauses
        self._is_searching = self._is_searching or self._climbed > 2 * PAUSES_TO_REGAIN  # The limit has risen.
        self._rate *= 2**pauses if self._is_searching else BACK_OFF ** (-pauses / PAUSES_TO_REGAIN)
