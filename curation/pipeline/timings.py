"""Where the time goes: the thesis's Table 11."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

STAGES = ("detection", "association", "filter_and_cut", "head_analysis", "body_analysis", "other", "codec")


class Timings:
    def __init__(self) -> None:
        self.seconds = dict.fromkeys(STAGES, 0.0)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - started

    def table(self, total: float, in_networks: float, frames: int) -> dict[str, float]:
        """Milliseconds a frame. `other` is all that no stage claims, drawing and tracking among it."""
        seconds = {**self.seconds, "other": total - sum(self.seconds.values()), "total": total}
        seconds |= {"in_networks": in_networks, "outside_networks_and_codec": total - in_networks - seconds["codec"]}
        return {stage: round(1000 * value / max(frames, 1), 3) for stage, value in seconds.items()}
