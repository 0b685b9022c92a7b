"""The one setting that drives the reference, the kernel, the gateware and the attacker."""

from dataclasses import dataclass
from numbers import Integral

from spikesieve.errors import InputError
from spikesieve.sensor import MAX_SIDE, Sensor

MAX_RADIUS = 8
MAX_DURATION_US = 600_000_000


@dataclass(frozen=True, kw_only=True)
class FilterConfig:
    """An event is kept if enough cells around it fired recently, and its own cell did not."""

    width: int
    height: int
    radius: int = 1
    """How far away, in cells along x and along y, a neighbour may be."""
    window_us: int = 5000
    """How old a neighbour's latest event may be, at most."""
    min_support: int = 1
    """How many neighbours must have fired within the window."""
    refractory_us: int = 0
    """Drop an event if its own cell fired less than this long before."""
    tick_us: int = 1
    """The resolution of time, a power of two."""
    cell: int = 1
    """The side of the square of pixels that share one timestamp, a power of two."""
    open_start: bool = False
    """Treat every event up to time `window_us` as supported, as a map of zeros would."""

    def __post_init__(self) -> None:
        self._within("width", 1, MAX_SIDE)
        self._within("height", 1, MAX_SIDE)
        self._within("radius", 1, MAX_RADIUS)
        self._within("window_us", 0, MAX_DURATION_US)
        self._within("min_support", 1, (2 * self.radius + 1) ** 2 - 1)
        self._within("refractory_us", 0, MAX_DURATION_US)
        for name, most in (("tick_us", 2**30), ("cell", MAX_SIDE)):
            if self._within(name, 1, most).bit_count() != 1:
                raise InputError(f"{name} must be a power of two, not {getattr(self, name)}")
        if self.open_start not in (False, True):
            raise InputError(f"open_start must be true or false, not {self.open_start!r}")
        object.__setattr__(self, "open_start", bool(self.open_start))

    def _within(self, name: str, least: int, most: int) -> int:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise InputError(f"{name} must be an integer, not {value!r}")
        if not least <= int(value) <= most:
            raise InputError(f"{name} must be from {least} to {most:,}, not {value}")
        object.__setattr__(self, name, int(value))  # NumPy's narrow integers would overflow
        return int(value)

    @property
    def sensor(self) -> Sensor:
        return Sensor(self.width, self.height)

    @property
    def columns(self) -> int:
        return -(-self.width // self.cell)

    @property
    def rows(self) -> int:
        return -(-self.height // self.cell)

    @property
    def window_ticks(self) -> int:
        return self.window_us // self.tick_us

    @property
    def refractory_ticks(self) -> int:
        return self.refractory_us // self.tick_us

    def __str__(self) -> str:
        parts = [f"radius {self.radius}", f"window {duration_text(self.window_us)}"]
        if self.min_support > 1:
            parts.append(f"support {self.min_support}")
        if self.refractory_us:
            parts.append(f"refractory {duration_text(self.refractory_us)}")
        if self.tick_us > 1:
            parts.append(f"tick {duration_text(self.tick_us)}")
        if self.cell > 1:
            parts.append(f"cell {self.cell}")
        if self.open_start:
            parts.append("open start")
        return ", ".join(parts)


def duration_text(us: int) -> str:
    """A duration as the command line takes it, in the largest unit that keeps it whole."""
    for unit, size in (("s", 1_000_000), ("ms", 1000)):
        if us and us % size == 0:
            return f"{us // size}{unit}"
    return f"{us}us"
