"""What the core must answer at its port, where time wraps and may step back."""

from copy import copy
from typing import NamedTuple

from spikesieve.filter.config import FilterConfig
from spikesieve.filter.reference import LATE_US, Reference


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
