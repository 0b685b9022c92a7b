from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spikesieve import FilterConfig, InputError, filter_events, keep_mask
from spikesieve.filter import batch
from spikesieve.filter.reference import reference_mask
from sw.filter.streams import cases, converted, listed, same, scatter

CONFIG = FilterConfig(width=32, height=24)
SIGNED = [("x", "i2"), ("y", "i2"), ("p", "i1"), ("t", "i8")]


@settings(max_examples=600)
@given(cases())
def test_the_kernel_equals_the_reference(case):
    config, events = case
    expected = reference_mask(events, config)
    assert keep_mask(events, config).tolist() == expected.tolist()
    assert same(filter_events(events, config), events[expected])


@given(cases(radii=[1, 2]), st.integers(0, 99))
def test_any_order(case, seed):
    config, events = case
    events = np.random.default_rng(seed).permutation(events)
    expected = reference_mask(events, config)
    assert keep_mask(events, config).tolist() == expected.tolist()
    assert filter_events(events, config).tolist() == sorted(
        events[expected].tolist(), key=lambda event: event[0]
    )


@given(cases(radii=[1, 2]), st.none() | st.integers(1, 119))
def test_threads_stay_exact(case, swap):
    config, events = case
    if swap and swap < len(events):
        events[[swap - 1, swap]] = events[[swap, swap - 1]]
    with (
        patch.object(batch, "THREAD_EVENTS", 4),
        patch.object(numba.config, "NUMBA_NUM_THREADS", 5),
    ):
        mask, kept = keep_mask(events, config), filter_events(events, config)
    assert mask.tolist() == reference_mask(events, config).tolist()
    assert same(kept, filter_events(events, config))


def test_calls_from_several_threads_share_no_map():
    events = scatter(50_000)
    expected = keep_mask(events, CONFIG)
    with ThreadPoolExecutor(4) as pool:
        masks = pool.map(lambda _: keep_mask(events, CONFIG), range(40))
        assert all((mask == expected).all() for mask in masks)


@pytest.mark.parametrize("fields", [{}, {"refractory_us": 2000}])
def test_hours_without_a_pause_move_the_map(fields):
    config = replace(CONFIG, width=6, height=6, window_us=10_000_000, **fields)
    events = scatter(8000, config.sensor, span=3 * 2**32)
    assert (keep_mask(events, config) == reference_mask(events, config)).all()


@pytest.mark.parametrize(
    "dtype",
    [
        SIGNED,
        [(name, "i8") for name in "xytp"],
        [("p", "?"), ("t", "i4"), ("y", "u1"), ("x", "i1")],
        [("t", "u8"), ("label", "S3"), ("x", "u4"), ("y", "u8"), ("p", "u2")],
        [("t", ">i8"), ("x", ">u2"), ("y", ">u2"), ("p", "u1")],
        [*SIGNED, ("note", "O")],
    ],
    ids=["tonic", "wide", "narrow", "extra field", "big-endian", "objects"],
)
def test_any_layout_gives_the_same_events_in_its_own_dtype(dtype):
    plain = scatter(2000)
    events = converted(plain, dtype)
    events.flags.writeable = False
    kept = filter_events(events, CONFIG)
    assert kept.dtype == events.dtype
    assert kept.tolist() == events[keep_mask(plain, CONFIG)].tolist()
    assert 0 < len(kept) < len(events)


def test_strided_views():
    events = scatter(2000)[::2]
    assert same(filter_events(events, CONFIG), events[reference_mask(events, CONFIG)])


def test_polarity_plays_no_part_and_is_left_unchanged():
    events = converted(scatter(2000), SIGNED)
    mask = keep_mask(events, CONFIG)
    events["p"] = 2 * events["p"] - 1
    assert filter_events(events, CONFIG).tolist() == events[mask].tolist()


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("x", 32, "32×24 sensor"),
        ("x", -1, "32×24 sensor"),
        ("y", 30_000, "32×24 sensor"),
        ("t", -5, "time"),
        ("p", 2, "polarity"),
        ("p", -2, "polarity"),
    ],
)
def test_a_bad_event_is_named(field, value, message):
    events = converted(scatter(100), SIGNED)
    events[field][77] = value
    with pytest.raises(InputError, match=f"event 77 .*{message}"):
        filter_events(events, CONFIG)


def test_unsigned_values_past_the_signed_range_are_refused():
    dtype = [("t", "u8"), ("label", "S3"), ("x", "u4"), ("y", "u8"), ("p", "u2")]
    for field in "typ":
        events = converted(listed((1, 1, 1)), dtype)
        events[field] = np.iinfo(events.dtype[field]).max
        with pytest.raises(InputError, match="event 0"):
            keep_mask(events, CONFIG)


def test_the_corners_of_the_largest_sensor():
    config = FilterConfig(width=8192, height=8192, radius=8)
    events = listed((0, 8191, 8191), (1, 0, 0), (2, 8183, 8183), (3, 8191, 0), (4, 0, 8191))
    for setting in (config, replace(config, refractory_us=1)):
        assert keep_mask(events, setting).tolist() == [0, 0, 1, 0, 0]
