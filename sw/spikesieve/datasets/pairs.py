"""Users' own sequences of (events, label), such as tonic's data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from spikesieve.datasets.split import (
    Dataset,
    Split,
    extent,
    from_origin,
    number_classes,
)
from spikesieve.errors import InputError
from spikesieve.events import Events, canonical
from spikesieve.progress import track
from spikesieve.sensor import Sensor

MAX_CLASSES = 1000


@dataclass(frozen=True)
class _Pairs:
    pairs: Any
    sensor: Sensor | None
    origin: int | None

    def __call__(self, index: int) -> Events:
        try:
            return from_origin(canonical(self.pairs[index][0], self.sensor), self.origin)
        except InputError as error:
            raise InputError(f"recording {index}: {error}") from None


def as_split(pairs: Any, *, sensor: Sensor | None = None) -> Split:
    """Wrap any sequence of (events, class number). A split is left as it is.

    Time counts from each recording's first event, but from 0 in tonic's N-MNIST and DVS Gesture,
    where 0 is the true start.
    """
    return pairs if isinstance(pairs, Split) else _wrap(pairs, _labels(pairs), sensor)


def as_dataset(
    source: Any,
    *,
    name: str,
    sensor: Sensor | None = None,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    """From one sequence of (events, label), or two: (train, test), or a mapping of the parts.

    Labels are class numbers or names.
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Mapping):
        if "test" not in source or ("validation" in source and "train" not in source):
            raise InputError(f'{name} needs the key "test", and "train" too if it has "validation"')
        parts = [source[key] for key in ("train", "validation", "test") if key in source]
    else:
        two = isinstance(source, tuple) and len(source) == 2 and not isinstance(source[0], tuple)
        parts = list(source) if two else [source]
    labels = [[str(label) for label in _labels(part, names=True)] for part in parts]
    numbers, names = number_classes({label for own in labels for label in own}, class_names, name)

    def splits(sensor: Sensor | None) -> list[Split]:
        return [
            part if isinstance(part, Split) else _wrap(part, [numbers[x] for x in own], sensor)
            for part, own in zip(parts, labels, strict=True)
        ]

    stated = getattr(parts[-1], "sensor_size", None)
    sensor = Sensor(*stated[:2]) if stated else sensor or extent(splits(None))
    return Dataset.of(splits(sensor), name=name, sensor=sensor, class_names=names)


def _wrap(pairs: Any, labels: Sequence[int], sensor: Sensor | None) -> Split:
    digits = max(5, len(str(len(labels))))
    names = (f"{label}/{n:0{digits}d}" for n, label in enumerate(labels))
    origin = 0 if type(pairs).__name__ in ("NMNIST", "DVSGesture") else None
    return Split(_Pairs(pairs, sensor, origin), range(len(labels)), names, labels)


def _labels(pairs: Any, *, names: bool = False) -> list[Any]:
    if not (hasattr(pairs, "__len__") and hasattr(pairs, "__getitem__")):
        raise InputError(f"expected a sequence of (events, label), not {type(pairs).__name__}")
    if not len(pairs):
        raise InputError("the data set has no recordings")
    # tonic lists its labels, which saves reading every file.
    labels = pairs.labels if isinstance(pairs, Split) else getattr(pairs, "targets", None)
    changed = getattr(pairs, "target_transform", None) or getattr(pairs, "transforms", None)
    if labels is None or len(labels) != len(pairs) or changed:
        labels = [_label(pairs[n], n) for n in track(range(len(pairs)), "Reading labels")]
    plain = [label.item() if getattr(label, "ndim", None) == 0 else label for label in labels]
    for n, label in enumerate(plain):
        number = isinstance(label, Integral) and 0 <= int(label) < MAX_CLASSES
        if not (number or (names and isinstance(label, str))):
            raise InputError(f"recording {n} has the label {label!r}: use numbers from 0 to 999")
    return [label if isinstance(label, str) else int(label) for label in plain]


def _label(pair: Any, index: int) -> Any:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"recording {index} is no pair of events and a label")
    return pair[1]
