"""The pace at which one model on one key may be asked, learnt from the server's refusals."""

import math
from collections import deque

FIRST_PAUSE_SECONDS, PAUSE_GROWTH, LONGEST_PAUSE_SECONDS = 0.5, 1.5, 8.0  # For refusals that name none.
MEMORY_SECONDS = 60.0  # Providers state their limits by the minute.
TIMER_SLACK_SECONDS = 0.003  # A request that left this late does not delay the next.
BACK_OFF = 0.88
# After backing off, the old rate is regained over this many pauses, so that pauses take a small part of the time.
PAUSES_TO_REGAIN = 8
LEAST_SENDS_PER_PAUSE = 4  # However short the pauses, or refusals would be a large part of the requests.
# Requests a second, while the limit is unknown: after a refusal, and after an outage that has lasted.
TRIAL_RATE, OUTAGE_RATE = 10.0, 2.0
BRIEF_SECONDS = 2.0  # An outage, or a lull in the requests, counts only if it is longer.


class Pace:
    """Unlimited until the first refusal. The rate then doubles until the next, and later creeps up and backs off.

    It reads no clock. Requests sent between two pauses are one spell, and only its first refusal slows the pace.
    What got through in a spell measures the limit only if requests were waiting. Otherwise it measures the demand.
    """

    def __init__(self) -> None:
        self.paused_until = -math.inf
        self._rate = math.inf  # Requests a second.
        self._next = -math.inf
        self._number = 0  # Of the next request.
        self._pause = self._climbed = 0.0
        self._is_searching = self._must_adjust = False
        self._is_guessed = False  # The rate is the trial's, and was not measured.
        # Of this spell:
        self._first = 0  # The number of its first request.
        self._sent: deque[float] = deque()  # When.
        self._refused = 0
        self._idle = 0.0  # Seconds for which a request could have gone, and there was none.
        self._began_refused = False
        # Of the spells in a row that began with a refusal:
        self._fruitless = 0
        self._outage_began = math.inf

    def wait(self, now: float) -> float:
        """Seconds until the next request may go."""
        return max(self._next, self.paused_until) - now

    def send(self, now: float) -> int:
        """Note a request, and return its number."""
        if self._must_adjust:
            self._adjust(now)
        elif self._sent:
            self._idle += max(-self.wait(now), 0)
        self._sent.append(now)
        while self._sent[0] < now - MEMORY_SECONDS:
            self._sent.popleft()
        gap = 1 / self._rate
        self._next = now + gap - min(now - self._next, gap / 2, TIMER_SLACK_SECONDS)
        if gap:
            self._climb(min(gap / self._pause, 1 / LEAST_SENDS_PER_PAUSE))
        self._number += 1
        return self._number - 1

    def refused(self, number: int, now: float, pause: float | None) -> None:
        """`pause` is the one that the server asks for, if any."""
        if number == self._first:
            self._began_refused = True
        if number >= self._first:
            self._refused += 1
        if number >= self._first and not self._must_adjust:
            if pause is None:
                pause = min(FIRST_PAUSE_SECONDS * PAUSE_GROWTH ** min(self._fruitless, 10), LONGEST_PAUSE_SECONDS)
            self._must_adjust, self._pause = True, min(max(pause, 0.05), 1.0)
        self.paused_until = max(self.paused_until, now + (pause or 0))

    def _adjust(self, now: float) -> None:
        """Once the pause is over, since only then is it known how many of the spell's requests got through."""
        accepted, ended = len(self._sent) - self._refused, min(now, self.paused_until)
        if accepted <= 0 or (self._began_refused and accepted <= self._refused):
            self._after_outage(ended)
        else:
            # Under a low limit, several pauses may pass before a request gets through.
            began = max(self._outage_began, self._sent[0] - LONGEST_PAUSE_SECONDS) if self._fruitless else self._sent[0]
            self._after_limit(accepted / max(ended - began, 0.05))
        self._sent.clear()
        self._first, self._refused, self._idle, self._climbed = self._number, 0, 0.0, 0.0
        self._must_adjust = self._began_refused = False

    def _after_outage(self, ended: float) -> None:
        """It says nothing about the limit."""
        if self._idle > BRIEF_SECONDS or not self._fruitless:
            self._outage_began, self._fruitless = self._sent[-1], 0
        self._fruitless += 1
        is_brief = ended - self._outage_began <= BRIEF_SECONDS
        self._rate, self._is_searching = min(self._rate, TRIAL_RATE if is_brief else OUTAGE_RATE), True

    def _after_limit(self, measured: float) -> None:
        was_guessed, self._is_guessed = self._is_guessed, self._rate == math.inf and measured < TRIAL_RATE
        self._fruitless = 0
        if self._rate == math.inf:
            self._rate, self._is_searching = max(measured, TRIAL_RATE), True
        elif self._idle > BRIEF_SECONDS:  # The demand was low, which the limit need not be.
            self._rate = max(measured, min(self._rate * BACK_OFF, max(3 * measured, TRIAL_RATE)))
        else:
            slower = self._rate * (0.65 if self._is_searching else BACK_OFF)
            self._rate = max(measured, min(slower, 3 * measured))
            self._is_searching = was_guessed and self._rate < slower  # The guess was far off, and the fall may be too.

    def _climb(self, pauses: float) -> None:
        """Time counts only while requests are sent, and in units of the last pause, up to a second."""
        self._climbed += pauses
        self._is_searching = self._is_searching or self._climbed > 2 * PAUSES_TO_REGAIN  # The limit has risen.
        self._rate *= 2**pauses if self._is_searching else BACK_OFF ** (-pauses / PAUSES_TO_REGAIN)
