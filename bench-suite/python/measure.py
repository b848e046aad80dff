"""The clock, the inputs and the report that the CPU and the GPU comparisons share."""

import math
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

Call = Callable[[], Any]

WARM_UP_RUNS = 2
LEAST_RUNS = 5
MOST_RUNS = 2001
BUDGET_SECONDS = 0.2
# A call that takes longer than this is timed once, warm or not.
SLOW_SECONDS = 2.0


@dataclass
class Row:
    name: str
    ms: float
    peer: str
    peer_ms: float | None
    checked: bool

    def __str__(self) -> str:
        peer = f"{self.peer_ms:11.3f} {self.peer_ms / self.ms:7.2f}" if self.peer_ms else " " * 19
        return f"{self.name:34} {self.ms:10.3f} {peer}  {'ok' if self.checked else 'WRONG':5}  {self.peer}"


HEAD = f"{'row':34} {'nearkin ms':>10} {'peer ms':>11} {'ratio':>7}  check  peer"


def timed(call: Call, wait: Call = lambda: None, slow: float = SLOW_SECONDS) -> tuple[float, Any]:
    """The median milliseconds of warm runs from an idle device to an idle device, and the last result."""
    times: list[float] = []
    spent = 0.0
    for run in range(-WARM_UP_RUNS, MOST_RUNS):
        result = None
        wait()
        start = time.perf_counter()
        result = call()
        wait()
        times.append(time.perf_counter() - start)
        if times[-1] > slow:
            return 1e3 * times[-1], result
        spent += times[-1] if run >= 0 else 0
        if run + 1 >= LEAST_RUNS and spent >= BUDGET_SECONDS:
            break
    return 1e3 * statistics.median(times[WARM_UP_RUNS:]), result


def fastest(calls: Iterable[Call]) -> tuple[float, Any]:
    """The best of a peer's settings."""
    return min(map(timed, calls), key=lambda run: run[0])


def uniform(count: int, neighbors: float) -> tuple[Any, float]:
    """Points in the unit cube, and the radius that holds so many of them."""
    return np.random.default_rng(count).random((count, 3)), (neighbors / (4 / 3 * math.pi * count)) ** (1 / 3)


def plummer(count: int) -> Any:
    """A Plummer sphere of scale radius 1, cut at 100."""
    rng = np.random.default_rng(count)
    radii = (rng.uniform(1e-12, (1 + 100.0**-2) ** -1.5, count) ** (-2 / 3) - 1) ** -0.5
    directions = rng.normal(size=(count, 3))
    return directions * (radii / np.linalg.norm(directions, axis=1))[:, None]


def fingerprint(i: Any, j: Any, shifts: Any = None) -> tuple[int, int]:
    """The number of pairs and a sum of their hashes, which does not depend on their order. The sum wraps."""
    mixed = i * 0x5851F42D4C957F2D + j
    for axis in range(0 if shifts is None else 3):
        mixed = mixed * 0x2545F4914F6CDD1D + shifts[:, axis]
    return len(i), int(((mixed ^ (mixed >> 29)) * (mixed | 1)).sum())
