"""The core's port, where time wraps and may step back: its model, and a recording's view of it."""

from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikesieve.errors import InputError
from spikesieve.filter.config import FilterConfig
from spikesieve.filter.reference import LATE_US, Reference
from spikesieve_hw.core.parameters import CoreParameters


class Verdict(NamedTuple):
    keep: bool
    late: bool = False
    restart: bool = False
    outside: bool = False


class Port:
    """The plain reference, behind the port's rules for time."""

    def __init__(self, config: FilterConfig, *, time_bits: int = 32) -> None:
        self.bypass = False
        self._range = 1 << time_bits
        self._reference = Reference(config)
        self._latest: int | None = None

    def clear(self) -> None:
        self._reference.latest.clear()
        self._latest = None

    def configure(self, **settings: int) -> None:
        """Change `window_us`, `refractory_us`, `radius` or `min_support`, and keep the map."""
        # Registers are written one at a time, so they can hold a support that the radius can't
        # give. The reference then keeps nothing, as the core does, but `FilterConfig` would refuse.
        config = copy(self._reference.config)
        vars(config).update(settings)
        self._reference.config = config

    def judge(self, x: int, y: int, t: int) -> Verdict:
        config = self._reference.config
        if x >= config.width or y >= config.height:
            return Verdict(keep=self.bypass, outside=True)

        late = restart = False
        if self._latest is not None:
            half = self._range // 2
            step = (t - self._latest + half) % self._range - half
            late, restart = -LATE_US <= step < 0, step < -LATE_US
            self._latest += max(step, 0)
        if restart:
            self.clear()
        if self._latest is None:
            self._latest = t % self._range
        keep = self._reference.keeps(x, y, self._latest)
        return Verdict(keep or self.bypass, late, restart)


class PortClock:
    """A recording's times as the port must see them: it takes half its range for a step back.

    Only gaps that long are shortened, by whole ticks, and they stay longer than any window.
    """

    def __init__(self, parameters: CoreParameters) -> None:
        self._shift = parameters.tick_shift
        self._bits = parameters.time_width
        self._latest = 0
        self._skipped = 0

    def follow(self, times: NDArray[np.integer], *, first: int = 0) -> NDArray[np.int64]:
        """The port's times for the next events. A refusal counts them from `first`."""
        t = np.concatenate(([self._latest], times.astype(np.int64)))
        if (back := t[1:] < t[:-1]).any():
            n = int(back.argmax())
            raise InputError(f"event {first + n} goes back in time, from {t[n]} to {t[n + 1]} µs")
        longest = (1 << self._bits - 1 - self._shift) - 1
        excess = np.maximum(np.diff(t >> self._shift, prepend=t[0] >> self._shift) - longest, 0)
        skipped = self._skipped + (excess.cumsum() << self._shift)
        self._latest, self._skipped = int(t[-1]), int(skipped[-1])
        return (t - skipped)[1:] & (1 << self._bits) - 1
