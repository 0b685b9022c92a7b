"""Many small variants of one recording, held as their differences from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spikesieve.events import Events


@dataclass(frozen=True)
class Edits:
    """Variant n is the recording with the changes `offsets[n]` to `offsets[n + 1]`."""

    events: Events
    """The event that each change inserts or deletes."""
    sources: NDArray[np.int64]
    """For a deletion, the event's index in the recording. For an insertion, −1."""
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def variant(self, events: Events, n: int) -> Events:
        """Variant n, in time order. An inserted event follows those that have the same time."""
        own = slice(self.offsets[n], self.offsets[n + 1])
        sources = self.sources[own]
        merged = np.concatenate([events, self.events[own][sources < 0]], dtype=events.dtype)
        alive = np.delete(np.arange(len(merged)), sources[sources >= 0])
        return merged.take(alive[np.argsort(merged["t"][alive], kind="stable")])
