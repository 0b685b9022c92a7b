"""The reference against the contract's own words, and against three other implementations."""

from datetime import timedelta

import dv_processing as dv
import eventcv
import numpy as np
import pytest
from evlab.filters import background_activity_mask
from evlab.formats import from_arrays

from spikesieve import FilterConfig, read
from spikesieve.filter.reference import reference_mask
from sw.filter.streams import listed, scatter


@pytest.mark.parametrize(
    ("fields", "rows", "kept"),
    [
        ({}, [(0, 0, 0), (100, 1, 1), (201, 2, 2)], [0, 1, 0]),  # the window includes its end
        ({}, [(0, 1, 1), (1, 1, 1)], [0, 0]),  # a pixel doesn't support itself
        ({}, [(0, 7, 0), (0, 0, 1)], [0, 0]),  # rows don't wrap
        ({}, [(5, 1, 1), (5, 2, 1), (4, 7, 7)], [0, 1, 0]),  # ties keep their order
        ({"min_support": 2}, [(0, 0, 0), (1, 0, 0), (2, 1, 0), (3, 1, 1)], [0, 0, 0, 1]),
        ({"refractory_us": 9}, [(0, 0, 0), (1, 1, 0), (9, 1, 0), (18, 1, 0)], [0, 1, 0, 1]),
        ({"open_start": True}, [(100, 0, 0), (101, 5, 5)], [1, 0]),
        ({"cell": 2}, [(0, 0, 0), (1, 1, 1), (2, 3, 3)], [0, 0, 1]),
        ({"tick_us": 64}, [(0, 0, 0), (127, 1, 0), (192, 2, 0)], [0, 1, 0]),
    ],
)
def test_the_contract(fields, rows, kept):
    config = FilterConfig(width=8, height=8, window_us=100, **fields)
    assert reference_mask(listed(*rows), config).tolist() == kept


def check_against_oracles(events, sensor, window_us):
    def ours(**fields):
        config = FilterConfig(width=sensor[0], height=sensor[1], window_us=window_us, **fields)
        return reference_mask(events, config)

    store = dv.EventStore()
    for t, x, y, p in events.tolist():
        store.push_back(t, x, y, bool(p))
    vendor = dv.noise.BackgroundActivityNoiseFilter(sensor, timedelta(microseconds=window_us + 1))
    vendor.accept(store)
    kept = vendor.generateEvents()
    assert [(e.timestamp(), e.x(), e.y(), e.polarity()) for e in kept] == events[
        ours(open_start=True)
    ].tolist()

    rows = np.stack([events[name] for name in "xytp"], axis=1)
    stream = eventcv.from_numpy(rows, sensor_size=sensor, time_unit="us")
    assert stream.background_activity_filter(window_us).numpy().tolist() == rows[ours()].tolist()

    data = from_arrays(*(events[name] for name in "xytp"), *sensor)
    for radius in (1, 2, 3, 4):
        assert (background_activity_mask(data, window_us, radius) == ours(radius=radius)).all()


@pytest.mark.parametrize("seed", range(20))
def test_oracles_on_random_streams(seed):
    sensor = (5 + seed, 17 - seed // 2)
    check_against_oracles(scatter(300, sensor, span=200 + 40 * seed, seed=seed), sensor, 1 + seed)


@pytest.mark.parametrize("name", ["dvs128_walking.aedat", "davis346_with_frames.aedat4"])
def test_oracles_on_recordings(real_data, name):
    recording = read(real_data / "recordings" / name)
    check_against_oracles(recording.events[:5000], tuple(recording.sensor), 2000)
