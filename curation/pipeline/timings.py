"""Where the time goes: the thesis's Table 11."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PHASES = (
    "detection",
    "association",
    "filter_and_cut",
    "head_analysis",
    "body_analysis",
    "other",
    "codec",
)


class Timings:
    """Seconds in each phase, summed over threads."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self._mutex = threading.Lock()

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            with self._mutex:
                self.seconds[phase] += time.perf_counter() - started

    def table(self, in_networks: float, frames: int) -> dict[str, float]:
        """The milliseconds of work for one frame. Several frames are worked on at once."""
        total = sum(self.seconds.values())
        seconds = {**self.seconds, "total": total, "in_networks": in_networks}
        seconds["outside_networks_and_codec"] = total - in_networks - seconds["codec"]
        return {phase: round(1000 * value / frames, 3) for phase, value in seconds.items()}
