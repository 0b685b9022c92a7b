import numpy as np
from hypothesis import given

from spikesieve.edits import Edits
from spikesieve.events import make_events
from toys import multiset, random_edits, random_events, rngs


@given(rngs)
def test_a_variant_is_the_recording_with_its_own_changes(rng):
    events = random_events(rng, 30)
    edits = random_edits(rng, events, 5)
    for n in range(len(edits)):
        own = edits.take(np.array([n]))
        expected = multiset(events) + multiset(own.events[own.sources < 0])
        for gone in multiset(own.events[own.sources >= 0]):
            expected.remove(gone)
        variant = edits.variant(events, n)
        assert multiset(variant) == sorted(expected)
        assert (np.diff(variant["t"]) >= 0).all()


def test_an_insertion_follows_the_events_of_its_time():
    events = make_events(x=[5, 3, 9], y=0, t=[1, 1, 2], p=0)
    edits = Edits.inserting(make_events(x=[7, 0], y=0, t=1, p=0)).merged()
    assert edits.variant(events)["x"].tolist() == [5, 3, 7, 0, 9]


def test_prefixes_join_the_leading_variants():
    edits = Edits.grouped(make_events(x=range(4), y=0, t=0, p=0), np.full(4, -1), [1, 2, 1])
    prefixes = edits.prefixes(np.array([0, 2, 1]))
    assert prefixes.sizes.tolist() == [0, 3, 1]
    assert prefixes.events["x"].tolist() == [0, 1, 2, 0]


def test_disjoint_keeps_the_first_variant_to_make_each_change():
    events = make_events(x=[1, 1, 2, 1, 3], y=0, t=0, p=0)
    kept = Edits.grouped(events, np.full(5, -1), [2, 0, 2, 1]).disjoint()
    assert kept.events["x"].tolist() == [1, 1, 3]
