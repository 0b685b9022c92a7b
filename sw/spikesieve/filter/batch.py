"""The filter for a whole recording in memory, in any order."""

from dataclasses import dataclass

import numpy as np

from spikesieve.events import Events, Mask, canonical, check_layout
from spikesieve.filter.config import FilterConfig
from spikesieve.filter.kernel import TimeMap, compress, plain

# Maps are reused, since a new one for a large sensor costs more than a short recording does.
_spare_maps: list[TimeMap] = []
LARGEST_SPARE_BYTES = 16 << 20


def keep_mask(events: Events, config: FilterConfig) -> Mask:
    """One bool per event, in input order."""
    mask, order = _judge(events, config)
    if order is not None:
        mask[order] = mask.copy()
    return mask


def filter_events(events: Events, config: FilterConfig) -> Events:
    """The kept events, with the input's dtype, in time order."""
    mask, order = _judge(events, config)
    if order is not None:
        return events.take(order[mask])
    kept = np.empty(np.count_nonzero(mask), events.dtype)
    compress(events, mask, kept)
    return kept


@dataclass(frozen=True)
class Denoise:
    """`filter_events` as a transform, for tonic's `Compose` and DataLoader workers."""

    config: FilterConfig

    def __call__(self, events: Events) -> Events:
        return filter_events(events, self.config)


def _judge(events: Events, config: FilterConfig) -> tuple[Mask, np.ndarray | None]:
    check_layout(events)
    mask = np.empty(len(events), bool)
    if plain(events) and _scan(events, config, mask):
        return mask, None
    _scan(canonical(events, config.sensor), config, mask)
    return mask, np.argsort(events["t"], kind="stable")


def _scan(events: Events, config: FilterConfig, mask: Mask) -> bool:
    try:
        times = _spare_maps.pop()
    except IndexError:
        times = TimeMap()
    times.restart(config)
    done = times.judge(events, mask)
    if times.nbytes <= LARGEST_SPARE_BYTES:
        _spare_maps.append(times)
    return done == len(events)
