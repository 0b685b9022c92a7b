"""Many small variants of one recording, held as their differences from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spikesieve.chunks import join
from spikesieve.events import EVENT, Events

Indices: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class Edits:
    """Variant n is the recording with the changes `offsets[n]` to `offsets[n + 1]`."""

    events: Events
    """The event that each change inserts or deletes."""
    sources: Indices
    """For a deletion, the event's index in the recording. For an insertion, −1."""
    offsets: Indices

    @classmethod
    def grouped(cls, events: Events, sources: Indices, sizes: ArrayLike) -> "Edits":
        return cls(events, sources, np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))

    @classmethod
    def inserting(cls, events: Events) -> "Edits":
        """One variant for each of `events`."""
        return cls(events, np.full(len(events), -1), np.arange(len(events) + 1))

    @classmethod
    def deleting(cls, recording: Events, sources: Indices) -> "Edits":
        """One variant for each of `sources`."""
        return cls(recording.take(sources), sources, np.arange(len(sources) + 1))

    @classmethod
    def nothing(cls) -> "Edits":
        """One variant, which is the recording itself."""
        return cls.inserting(np.zeros(0, EVENT)).merged()

    @classmethod
    def chain(cls, parts: Sequence["Edits"]) -> "Edits":
        """The variants of all the parts."""
        return cls.grouped(
            join([part.events for part in parts], EVENT),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.sizes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Indices:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owners(self) -> Indices:
        """The variant that each change belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def regrouped(self, changes: Indices, sizes: ArrayLike) -> "Edits":
        """New variants of the given sizes, from these changes."""
        return Edits.grouped(self.events.take(changes), self.sources[changes], sizes)

    def take(self, variants: Indices) -> "Edits":
        sizes = self.sizes[variants]
        return self.regrouped(ranges(self.offsets[variants], sizes), sizes)

    def merged(self) -> "Edits":
        """One variant that makes every change."""
        return Edits(self.events, self.sources, self.offsets[[0, -1]])

    def prefixes(self, counts: Indices) -> "Edits":
        """For each count, one variant that makes the changes of that many variants."""
        sizes = self.offsets[counts]
        return self.regrouped(ranges(np.zeros_like(sizes), sizes), sizes)

    def disjoint(self) -> "Edits":
        """Without the empty variants, and those that repeat a change of an earlier one."""
        t, x, y, p = (self.events[name] for name in "txyp")
        order = np.lexsort((p, y, x, t))
        same = np.logical_and.reduce([np.diff(field[order]) == 0 for field in (t, x, y, p)])
        owners = self.owners[order]
        useful = self.sizes > 0
        useful[owners[1:][same & (owners[1:] != owners[:-1])]] = False
        return self.take(np.flatnonzero(useful))

    def layout(self, events: Events, n: int = 0) -> tuple[Events, Indices]:
        """Variant n in time order, and where each of its events comes from.

        The recording's events are numbered first, and the variant's changes after them. An
        inserted event follows those that have the same time.
        """
        own = slice(self.offsets[n], self.offsets[n + 1])
        sources = self.sources[own]
        merged = join([np.ascontiguousarray(events), self.events[own]], EVENT)
        present = np.concatenate([np.ones(len(events), bool), sources < 0])
        present[sources[sources >= 0]] = False
        origins = np.flatnonzero(present)
        origins = origins[np.argsort(merged["t"][origins], kind="stable")]
        return merged.take(origins), origins

    def variant(self, events: Events, n: int = 0) -> Events:
        return self.layout(events, n)[0]


def ranges(starts: Indices, sizes: Indices) -> Indices:
    """`arange(start, start + size)` for each pair, end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
