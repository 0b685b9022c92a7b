"""Labelled recordings that are read when they are needed."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from spikesieve.errors import InputError
from spikesieve.events import Events
from spikesieve.progress import track
from spikesieve.sensor import Sensor

Sample: TypeAlias = tuple[Events, int]

VALIDATION_SHARE = 0.1
VALIDATION_MOST = 200  # recordings of each class


class Split(Sequence[Sample]):
    """Pairs of an `EVENT` array, in time order and with its origin subtracted, and a label.

    `load` turns a key into events. Both must be picklable for the split to be.
    """

    def __init__(
        self,
        load: Callable[[Any], Events],
        keys: Iterable[Any],
        names: Iterable[str],
        labels: Iterable[int],
    ) -> None:
        self._load, self._keys = load, list(keys)
        self.names = list(names)
        """Each recording's path within the split, with no suffix."""
        self.labels: NDArray[np.int64] = np.fromiter(labels, np.int64)

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> "Split": ...
    def __getitem__(self, index: int | slice) -> "Sample | Split":
        if isinstance(index, slice):
            return self.take(range(len(self))[index])
        return self._load(self._keys[index]), int(self.labels[index])

    def __iter__(self) -> Iterator[Sample]:
        return (self[n] for n in range(len(self)))

    def take(self, indices: Iterable[int]) -> "Split":
        indices = list(indices)
        keys, names = [self._keys[n] for n in indices], [self.names[n] for n in indices]
        return Split(self._load, keys, names, self.labels[indices])

    def limit(self, count: int | None) -> "Split":
        """At most `count` recordings: the classes in turn, and each class in name order."""
        if count is None:
            return self
        if count < 1:
            raise InputError(f"the limit must be at least 1 recording, not {count}")
        turns = [(turn, n) for members in self._classes() for turn, n in enumerate(members)]
        return self.take(n for _, n in sorted(turns, key=lambda pair: pair[0])[:count])

    def hold_out(self, share: float, most: int | None = None) -> tuple["Split", "Split"]:
        """The rest, and a `share` of each class. No class is left empty.

        The share is spread evenly by name, since a data set's first and last writers may differ.
        """
        held: set[int] = set()
        for members in self._classes():
            count = min(max(round(share * len(members)), 1), most or len(self), len(members) - 1)
            held.update(members[(2 * k + 1) * len(members) // (2 * count)] for k in range(count))
        return self.take(n for n in range(len(self)) if n not in held), self.take(sorted(held))

    def _classes(self) -> list[list[int]]:
        members: dict[int, list[int]] = {}
        for n in sorted(range(len(self)), key=self.names.__getitem__):
            members.setdefault(int(self.labels[n]), []).append(n)
        return [members[label] for label in sorted(members)]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    sensor: Sensor
    class_names: tuple[str, ...]
    train: Split
    validation: Split
    test: Split
    emulated: bool = False
    has_split: bool = True
    """False if the data came as one set. All of it is then `test`, and the other two are empty."""

    @classmethod
    def of(cls, parts: Iterable[Split], **fields: Any) -> "Dataset":
        """From the parts that have recordings: test, or train and test, or all three in order."""
        *others, test = filter(None, parts)
        if len(others) < 2:
            others[:] = (others or [test[:0]])[0].hold_out(VALIDATION_SHARE, VALIDATION_MOST)
        train, validation = others
        return cls(train=train, validation=validation, test=test, has_split=bool(train), **fields)

    @property
    def classes(self) -> int:
        return len(self.class_names)

    def for_training(self) -> "Dataset":
        """Itself, or if it has no split, with a fifth of each class kept for testing."""
        if self.has_split:
            return self
        train, test = self.test.hold_out(0.2)
        if not test:
            raise InputError(f"{self.name} has too few recordings to train on: one in each class")
        train, validation = train.hold_out(VALIDATION_SHARE, VALIDATION_MOST)
        return replace(self, train=train, validation=validation, test=test, has_split=True)

    def __str__(self) -> str:
        return f"{self.name} (emulated)" if self.emulated else self.name


def from_origin(events: Events, origin: int | None) -> Events:
    """Subtract the origin in place from events in time order. None stands for the first event."""
    if len(events) and origin != 0:
        events["t"] -= events["t"][0] if origin is None else origin
    return events


def until(events: Events, end_us: int | None) -> Events:
    """Of events in time order, those before a time, if one is given."""
    return events if end_us is None else events[: bisect_left(events["t"], end_us)]


def extent(splits: Iterable[Split]) -> Sensor:
    """The smallest sensor that holds every event."""
    width = height = 1
    for split in splits:
        for events, _ in track(split, "Finding the sensor's size"):
            width = max(width, int(events["x"].max(initial=0)) + 1)
            height = max(height, int(events["y"].max(initial=0)) + 1)
    return Sensor(width, height)


def number_classes(
    found: Set[str], known: Sequence[str] | None, source: object
) -> tuple[dict[str, int], tuple[str, ...]]:
    """The number of each name in `found`, and the name of every number.

    A subset keeps its labels: names that are numbers stand for themselves, and the others for
    their place among a model's `known` names.
    """
    if known and found <= set(known):
        return {name: known.index(name) for name in found}, tuple(known)
    if all(re.fullmatch("[0-9]{1,3}", name) for name in found):
        numbers = {name: int(name) for name in found}
        return numbers, tuple(map(str, range(max(numbers.values()) + 1)))
    if known and not all(name.isdecimal() for name in known):
        raise InputError(
            f"{source} has a class {min(found - set(known))!r}; the model knows {', '.join(known)}"
        )
    return {name: number for number, name in enumerate(sorted(found))}, tuple(sorted(found))
