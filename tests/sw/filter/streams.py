"""Random settings, and streams that sit on the edges of the contract."""

import numpy as np
from hypothesis import strategies as st

from spikesieve.events import make_events
from spikesieve.filter.config import MAX_DURATION_US, FilterConfig

DURATIONS = st.sampled_from([0, 1, 7, 100, 5000, 10_000_000, MAX_DURATION_US])


@st.composite
def configs(draw, radii=(1, 2, 3, 4, 8)):
    radius = draw(st.sampled_from(radii))
    return FilterConfig(
        width=draw(st.integers(1, 12)),
        height=draw(st.integers(1, 12)),
        radius=radius,
        window_us=draw(DURATIONS),
        min_support=draw(st.sampled_from([1, 1, 1, 2, 3, (2 * radius + 1) ** 2 - 1])),
        refractory_us=draw(st.just(0) | DURATIONS),
        tick_us=draw(st.sampled_from([1, 1, 4, 1024])),
        cell=draw(st.sampled_from([1, 1, 2, 4])),
        open_start=draw(st.booleans()),
    )


@st.composite
def cases(draw, radii=(1, 2, 3, 4, 8)):
    """A setting, and sorted events with ties, gaps around the window, and gaps around 2³¹."""
    config = draw(configs(radii))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.sampled_from([0, 1, 2, 30, 120]))
    edges = [config.window_us, config.refractory_us, config.window_us // 3]
    edges += draw(st.sampled_from([[], [2**30], [2**31 * config.tick_us], [2**32, 2**50]]))
    gaps = [0] * 12 + [max(edge + step, 0) for edge in edges for step in (-1, 0, 1)]
    t = np.cumsum(random.choice(gaps, count))
    t += draw(st.sampled_from([0, 0, 1_700_000_000_000_000, 2**63 - 1 - int(t.max(initial=0))]))
    x, y, p = (random.integers(end, size=count) for end in (*config.sensor, 2))
    return config, make_events(x=x, y=y, t=t, p=p)


def scatter(count, sensor=(32, 24), *, span=200_000, start=0, seed=0):
    """Uniform events in time order."""
    random = np.random.default_rng(seed)
    x, y, p = (random.integers(end, size=count) for end in (*sensor, 2))
    return make_events(x=x, y=y, p=p, t=start + np.sort(random.integers(span, size=count)))


def listed(*rows):
    """Events from rows of (t, x, y) or (t, x, y, p)."""
    t, x, y, p = zip(*((*row, 1)[:4] for row in rows), strict=True)
    return make_events(x=x, y=y, t=t, p=p)


def converted(events, dtype):
    result = np.zeros(len(events), dtype)
    for name in "xytp":
        result[name] = events[name]
    return result


def same(a, b):
    return len(a) == len(b) and all(np.array_equal(a[name], b[name]) for name in "xytp")
