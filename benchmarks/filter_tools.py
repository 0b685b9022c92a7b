"""What the benchmarks of the filter and of the files share."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

import spikesieve as ss
from spikesieve.chunks import join

STREAMS = {"128×128": "dvs128_gesture_a.aedat4", "1280×720": "gen41_evt3.raw"}


def data(name: str) -> Path:
    folder = os.environ.get("SPIKESIEVE_TEST_DATA")
    if not folder:
        raise SystemExit("Set SPIKESIEVE_TEST_DATA to the folder of real recordings.")
    return Path(folder, name)


def repeated(name: str, count: int) -> ss.Recording:
    """A real recording from time 0, repeated in time to `count` events."""
    recording = ss.read(data(f"recordings/{name}"))
    once = recording.events
    once["t"] -= once["t"][0]
    events = join([once] * -(-count // len(once)), once.dtype)[:count]
    events["t"] += np.arange(count) // len(once) * (once["t"][-1] + 1)
    return ss.Recording(events, recording.width, recording.height)


def fastest(calls: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each call's least wall time. They take turns, so that other load weighs on all alike."""
    times = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name] = min(times[name], time.perf_counter() - start)
    return times


def table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in (header, ["---"] + ["---:"] * (len(header) - 1), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
