"""Measures time and memory for the benchmarks. The memory figures need Linux."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scripts.support.project import Project


@dataclass
class Cost:
    """Elapsed time and peak memory."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 0.2 else 2}f} s, {self.megabytes:.0f} MB"


def measure(project: Project, command: list[str]) -> Cost:
    """Runs a command once, with its output discarded."""
    started = time.perf_counter()
    silence = subprocess.DEVNULL
    with subprocess.Popen(
        command,
        cwd=project.root,
        env=project.environment,
        stdin=silence,
        stdout=silence,
        stderr=silence,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def summarise(costs: tuple[Cost, ...]) -> Cost:
    """Returns the median time and the highest memory of several runs."""
    return Cost(
        statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
    )


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def engine_proc_folder(project: Project) -> Path:
    return Path("/proc") / str(project.cairn("serve", "--status")["pid"])


def engine_megabytes(project: Project) -> float:
    """Returns the peak memory of the project's background engine."""
    return peak_megabytes(int(engine_proc_folder(project).name))


def peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":") for line in lines)
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def report(job: str, seconds: list[float]) -> None:
    """Prints a Markdown table row with the median and the 95th percentile."""
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"| {job} | {median * 1000:.1f} ms | {slow * 1000:.1f} ms |", flush=True)
