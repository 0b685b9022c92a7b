import numpy as np
import pytest

from spikesieve.chunks import extent, join
from spikesieve.errors import InputError
from spikesieve.events import EVENT, canonical, check_events, check_layout, in_time_order
from spikesieve.sensor import Sensor
from sw.filter.streams import converted, listed

WIDE = [(name, "i8") for name in "xytp"]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([1, 2, 3], "a plain list"),
        (np.zeros((3, 4)), "a plain ndarray"),
        (np.zeros(3, WIDE[:3]), "got fields x, y, t"),
        (np.zeros((2, 2), WIDE), "one-dimensional"),
        (np.zeros(1, [*WIDE[:2], ("t", "f8"), WIDE[3]]), "t must hold integer microseconds"),
        (np.zeros(1, [("x", "?"), *WIDE[1:]]), "x must hold integers"),
    ],
)
def test_only_event_arrays_pass(events, message):
    with pytest.raises(InputError, match=message):
        check_layout(events)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("x", 4, "4×3 sensor"), ("y", -1, "4×3 sensor"), ("t", -1, "time"), ("p", 2, "polarity")],
)
def test_a_bad_event_is_named(field, value, message):
    events = np.zeros(3, WIDE)
    events[field][2] = value
    with pytest.raises(InputError, match=f"event 12 .*{field}={value}.*{message}"):
        check_events(events, Sensor(4, 3), first=10)


def test_sorting_keeps_ties_in_order_and_spares_sorted_arrays():
    events = in_time_order(listed((5, 0, 0), (3, 1, 0), (5, 2, 0), (3, 3, 0)))
    assert events["x"].tolist() == [1, 3, 0, 2]
    assert in_time_order(events) is events


def test_canonical_events_are_sorted_with_polarity_zero_or_one():
    events = converted(listed((9, 1, 2), (3, 4, 5)), WIDE)
    events["p"][0] = -1
    assert canonical(events).dtype == EVENT
    assert canonical(events).tolist() == [(3, 4, 5, 1), (9, 1, 2, 0)]


def test_joining_keeps_the_layout_and_copies():
    events = listed((1, 7, 2), (2, 3, 9))
    assert join([events, events[:1]], EVENT).tolist() == [*events.tolist(), events[0].item()]
    assert join([], EVENT).dtype == EVENT
    assert not np.shares_memory(join([events], EVENT), events)
    assert extent(events, Sensor(20, 1)) == (20, 10)
