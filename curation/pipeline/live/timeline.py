"""Putting one connection's timestamps on this machine's clock."""

import math

MAX_STEP = 5  # seconds; timestamps that move this much more or less than the clock have jumped


class Timeline:
    """Frames keep their distances, also where they come faster than they play.

    Attributes:
        last: The moment of the last frame. A new start comes no earlier.
    """

    def __init__(self, last: float = -math.inf) -> None:
        self.last = last
        self._offset = 0.0
        self._delay = math.inf  # from the last frame's timestamp to its arrival

    def place(self, timestamp: float, now: float) -> float:
        """The moment of a frame that has this timestamp, in seconds, and is seen now."""
        delay = now - timestamp
        has_jumped = abs(delay - self._delay) > MAX_STEP
        has_fallen_behind = delay - self._offset > MAX_STEP
        if has_jumped or has_fallen_behind:
            self._offset = max(now, self.last) - timestamp
        self._delay = delay
        self.last = timestamp + self._offset
        return self.last
