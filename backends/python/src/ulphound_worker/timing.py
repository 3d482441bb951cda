"""Repeats a prepared model under a clock, with the caches warm or cold."""

import functools
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import numpy.typing as npt

from .wire import Reader

PROGRESS_INTERVAL = 0.1


@dataclass(frozen=True)
class TimingSettings:
    samples: int
    sample_seconds: float
    cold: bool


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    creation_seconds: float = 0
    includes_setup: bool = False
    executions: int = 0


def read_settings(fields: Reader) -> TimingSettings | None:
    """None for a job that is not timed."""
    samples = fields.integer()
    return TimingSettings(samples, fields.real(), bool(fields.integer())) if samples > 0 else None


@functools.cache
def _filler() -> npt.NDArray[np.int64]:
    """Twice the last-level cache, or a generous guess at that."""
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    largest = max((int(file.read_text().strip("K\n")) << 10 for file in files), default=128 << 20)
    return np.ones(min(2 * largest, 1 << 30) // 8, np.int64)


def take_samples(
    execute: Callable[[], object],
    settings: TimingSettings,
    report_progress: Callable[[float], None],
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[list[float], int]:
    """The seconds of one execution in each sample, and the executions in all.

    `report_progress` restarts the harness's time limit, and adds the seconds given to it.
    """
    timer = timeit.Timer(execute, timer=clock)
    least = 0 if settings.cold else settings.sample_seconds
    batch, reported = 1, -PROGRESS_INTERVAL

    def sample() -> tuple[float, int]:
        nonlocal batch, reported
        taken, count = 0.0, 0
        while count == 0 or taken < least:
            if clock() - reported >= PROGRESS_INTERVAL:
                report_progress(PROGRESS_INTERVAL + (5 if settings.cold else least))
                reported = clock()
            if settings.cold:
                _filler().sum()
            seconds = timer.timeit(batch)
            taken, count = taken + seconds, count + batch
            if seconds < least / 8:
                batch *= 2
        return taken, count

    # The first sample finds the batch size, and lets the caches settle.
    if least > 0:
        sample()
    samples = [sample() for _ in range(settings.samples)]
    return [taken / count for taken, count in samples], sum(count for _, count in samples)
