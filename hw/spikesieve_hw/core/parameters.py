"""What a core is built for, and what follows from that."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from amaranth.utils import ceil_log2, exact_log2

from spikesieve.errors import InputError
from spikesieve.filter.config import FilterConfig
from spikesieve.filter.reference import LATE_US
from spikesieve_hw.core.layout import MapLayout
from spikesieve_hw.core.ram import INFERRED, Ram

MAX_RADIUS = 4
MAX_CELLS = 2048 * 2048

#: Stamps are made wide enough to leave each sweep at least this much of the sensor's time.
SWEEP_US = 2048

#: From a beat's handshake to the stage at which it waits for its turn at the map.
FRONT_CLOCKS = 9


class Limits(NamedTuple):
    """The largest settings that a core accepts."""

    window_us: int
    radius: int
    refractory_us: int


@dataclass(frozen=True)
class CoreParameters:
    config: FilterConfig
    limits: Limits | None = None
    """With limits, the window, radius, support and refractory time are inputs of the core."""
    time_bits: int | None = None
    """The port takes microseconds modulo 2 to this power: 32, unless the window needs more."""
    coordinate_bits: int | None = None
    """The width of x and y at the port, if more than the sensor needs."""
    ram: Ram = INFERRED
    stamp_bits: int | None = None
    """The stored width, if not the cheapest that leaves a sweep `SWEEP_US`."""
    late_us: int = LATE_US
    """The largest step back in time that is not a restart of the sensor's clock."""

    def __post_init__(self) -> None:
        config, reach = self.config, self.reach
        replace(config, min_support=1, **reach._asdict())  # limits obey the ranges of a setting
        if reach.radius > MAX_RADIUS:
            raise InputError(
                f"the gateware takes a radius of 1 to {MAX_RADIUS}, not {reach.radius}"
            )
        if config.columns * config.rows > MAX_CELLS:
            raise InputError(
                f"the gateware takes a map of up to {MAX_CELLS:,} cells, not "
                f"{config.columns}×{config.rows}: give a larger --cell"
            )
        for name, most in reach._asdict().items():
            if getattr(config, name) > most:
                raise InputError(f"{name} is {getattr(config, name)}, above its limit of {most}")
        needs = {
            "time_bits": self._least_time_bits,
            "coordinate_bits": ceil_log2(max(config.sensor)),
            "stamp_bits": self.span_ticks.bit_length() + 2,
        }
        for name, least in needs.items():
            if (given := getattr(self, name)) is not None and given < least:
                raise InputError(f"{name} must be at least {least} for this setting, not {given}")

    @property
    def reach(self) -> Limits:
        """The limits, which for a fixed core are its setting."""
        config = self.config
        return self.limits or Limits(config.window_us, config.radius, config.refractory_us)

    @property
    def span_ticks(self) -> int:
        """The greatest age that can matter to a verdict."""
        return max(self.reach.window_us, self.reach.refractory_us) // self.config.tick_us

    @property
    def tick_shift(self) -> int:
        return exact_log2(self.config.tick_us)

    @property
    def has_refractory(self) -> bool:
        return self.reach.refractory_us >= self.config.tick_us

    @property
    def counts_support(self) -> bool:
        return self.limits is not None or self.config.min_support > 1

    @property
    def _least_time_bits(self) -> int:
        longest_step = max((self.span_ticks + 2) * self.config.tick_us, 2 * self.late_us)
        return longest_step.bit_length() + 1

    @property
    def time_width(self) -> int:
        return self.time_bits or max(32, self._least_time_bits)

    @property
    def x_width(self) -> int:
        return self.coordinate_bits or max(1, ceil_log2(self.config.width))

    @property
    def y_width(self) -> int:
        return self.coordinate_bits or max(1, ceil_log2(self.config.height))

    @cached_property
    def layout(self) -> MapLayout:
        """The fewest blocks; then the fewest banks, the rarest sweeps and the least logic."""
        config, reach = self.config, 2 * self.reach.radius + 1
        least = ceil_log2(self.span_ticks + -(-SWEEP_US // config.tick_us)) + 2
        lane = max(self.ram.shapes)[0] // 2
        widths = [self.stamp_bits] if self.stamp_bits else range(least, least + -least % lane + 1)
        layouts = (
            MapLayout(
                columns=config.columns,
                rows=config.rows,
                side=side,
                padded=padded,
                stamp_bits=bits,
                ram=self.ram,
            )
            for side, padded, bits in product((reach, reach + 1), (True, False), widths)
        )
        return min(layouts, key=lambda m: (m.blocks, m.side, m.paged, -m.stamp_bits, -m.padded))

    @property
    def block_rams(self) -> int:
        return self.layout.blocks

    @property
    def epoch_ticks(self) -> int:
        """The map is swept once in this many ticks: a quarter of a stamp's range."""
        return 1 << self.layout.stamp_bits - 2

    @property
    def probe_clocks(self) -> int:
        """From the scrubber's read of a word to the first clock at which it can rewrite it."""
        return self.layout.read_clocks + 3

    @property
    def sweep_clocks(self) -> int:
        """The longest that a sweep can hold the input back."""
        return 2 * self.layout.depth + self.probe_clocks + 2

    @property
    def map_clocks(self) -> int:
        """Two for addresses, the read, the comparison and the mask."""
        return self.layout.read_clocks + 4

    @property
    def tally_groups(self) -> tuple[int, ...]:
        """How many terms each stage of the support count joins."""
        groups: list[int] = []
        terms = self.layout.banks
        while terms > 1:
            if not self.counts_support:
                groups.append(16)
            elif self.layout.paged:  # its clock is slower anyway, and its reads take longer
                groups.append(self.layout.side)
            else:
                groups.append(3 if groups else 4)
            terms = -(-terms // groups[-1])
        return tuple(groups)

    @property
    def latency(self) -> int:
        """Clocks from a beat's handshake to the first at which its verdict is valid."""
        arbiter, verdict, buffer = 1, 1, 2
        return FRONT_CLOCKS + arbiter + self.map_clocks + len(self.tally_groups) + verdict + buffer
