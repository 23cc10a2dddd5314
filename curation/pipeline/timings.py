"""Where the time goes: the thesis's Table 11."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STAGES = (
    "detection",
    "association",
    "filter_and_cut",
    "head_analysis",
    "body_analysis",
    "other",
    "codec",
)


class Timings:
    """Seconds in each stage, summed over threads."""

    def __init__(self) -> None:
        self.seconds, self._lock = dict.fromkeys(STAGES, 0.0), threading.Lock()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            with self._lock:
                self.seconds[stage] += time.perf_counter() - started

    def table(self, in_networks: float, frames: int) -> dict[str, float]:
        """The milliseconds that one frame takes. Several are under way at once, so more than one ends in that time."""
        total = sum(self.seconds.values())
        seconds = {**self.seconds, "total": total, "in_networks": in_networks}
        seconds["outside_networks_and_codec"] = total - in_networks - seconds["codec"]
        return {stage: round(1000 * value / frames, 3) for stage, value in seconds.items()}
