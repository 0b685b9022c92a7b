"""The filter as an attacker plans with it."""

from typing import NamedTuple

from spikesieve.filter.config import FilterConfig
from spikesieve.sensor import Sensor

NEVER = -(1 << 60)  # the tick of a cell that has not fired


class Rules(NamedTuple):
    """A `FilterConfig` in the form that compiled code can read. Durations are in ticks."""

    columns: int
    rows: int
    cell_bits: int = 0
    tick_bits: int = 0
    radius: int = 0
    window: int = 0
    refractory: int = 0
    min_support: int = 0
    open_until: int = -1
    memory_us: int = 0
    """No event affects one that comes this much later, or more."""

    @classmethod
    def of(cls, config: FilterConfig) -> "Rules":
        return cls(
            columns=config.columns,
            rows=config.rows,
            cell_bits=config.cell.bit_length() - 1,
            tick_bits=config.tick_us.bit_length() - 1,
            radius=config.radius,
            window=config.window_ticks,
            refractory=config.refractory_ticks,
            min_support=config.min_support,
            open_until=config.window_ticks if config.open_start else -1,
            memory_us=(max(config.window_ticks, config.refractory_ticks) + 1) * config.tick_us,
        )

    @classmethod
    def facing(cls, config: FilterConfig | None, sensor: Sensor) -> "Rules":
        """Without a filter, no event needs support."""
        return cls(*sensor) if config is None else cls.of(config)
