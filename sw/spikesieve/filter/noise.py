"""What a setting does to pure background noise."""

import math

from spikesieve.filter.config import FilterConfig


def noise_passed(config: FilterConfig, hz: float) -> float:
    """The fraction of pure noise, at `hz` events a second from each pixel, that finds support."""
    cells = (2 * config.radius + 1) ** 2 - 1
    window_s = (config.window_ticks + 0.5) * config.tick_us / 1e6
    fired = -math.expm1(-hz * config.cell**2 * window_s)
    return 1 - sum(
        math.comb(cells, n) * fired**n * (1 - fired) ** (cells - n)
        for n in range(config.min_support)
    )
