"""Timing a command, with the peak memory of all its processes together."""

import compileall
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import curation  # it switches the libraries' telemetry off, for the peers too

compileall.compile_dir(curation.__path__[0], quiet=1)  # as pip has done for the peers


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s | {self.megabytes:,.0f} MB"


def measure(*command: object, cwd: Path | None = None) -> Cost:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=err, cwd=cwd)
        while True:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak,
                    sum(
                        each.memory_info().rss
                        for each in (process, *process.children(recursive=True))
                    ),
                )
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                status = process.wait(0.1)
                break
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read()[-2000:]}")
        return Cost(seconds, peak / 1e6, out.read())


def curate(workspace: Path, *arguments: object) -> Cost:
    return measure(sys.executable, "-m", "curation", *arguments, "--workspace", workspace)


def together(*costs: Cost) -> Cost:
    return Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
