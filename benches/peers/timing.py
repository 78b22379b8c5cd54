"""Timing, for every peer script."""

import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object]) -> float:
    """Returns the time of one run."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(runs: int, work: Callable[[], object]) -> float:
    """Returns the median time of so many runs, after one that is not counted."""
    work()
    return statistics.median(seconds(work) for _ in range(runs))
