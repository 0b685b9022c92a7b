"""A folder with one subfolder of recordings for each class, as N-MNIST has."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spikesieve.datasets.split import Dataset, Split, extent, from_origin, number_classes
from spikesieve.errors import InputError
from spikesieve.events import Events, in_time_order
from spikesieve.formats import SUFFIXES, read
from spikesieve.sensor import Sensor

NMNIST_SENSOR = Sensor(34, 34)
DIGITS = tuple("0123456789")
PARTS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class _Files:
    root: str
    sensor: Sensor | None

    def __call__(self, name: str) -> Events:
        path = f"{self.root}/{name}"
        recording = read(path, sensor=self.sensor)
        # Each file of N-MNIST's format was cut so that it starts at 0.
        origin = 0 if recording.format == "nmnist" else None
        return from_origin(in_time_order(recording.events), origin)


def visible(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries in name order, without those that file managers and archivers add."""
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith((".", "__"))]
    return sorted(kept, key=lambda entry: entry.name)


def load_folder(
    root: Path, *, sensor: Sensor | None = None, class_names: Sequence[str] | None = None
) -> Dataset:
    """`root` holds the class folders, or folders such as Train and Test that hold them."""
    folders = _parts(root)
    listings = {part: _list_classes(folder) for part, folder in folders.items()}
    found = {name for listing in listings.values() for name in listing}
    labels, names = number_classes(found, class_names, root)

    def split(part: str, sensor: Sensor | None) -> Split:
        files = [(labels[name], file) for name, own in listings[part].items() for file in own]
        files.sort()
        keys = [file for _, file in files]
        load = _Files(str(folders[part].absolute()), sensor)
        return Split(load, keys, _names(keys), (label for label, _ in files))

    part, listing = next(iter(listings.items()))
    first = read(folders[part] / next(iter(listing.values()))[0])
    nmnist = first.format == "nmnist" and found <= set(DIGITS)
    if nmnist and max(first.events[axis].max(initial=0) for axis in "xy") < NMNIST_SENSOR.width:
        sensor, names = NMNIST_SENSOR, max(names, DIGITS, key=len)
    sensor = first.sensor or sensor or extent(split(part, None) for part in listings)

    # Without training recordings, a validation set has no use.
    used = listings if "train" in listings else list(listings)[-1:]
    parts = (split(part, sensor) for part in used)
    return Dataset.of(parts, name=root.resolve().name, sensor=sensor, class_names=names)


def _parts(root: Path) -> dict[str, Path]:
    folders = {entry.name.lower(): Path(entry) for entry in visible(root) if entry.is_dir()}
    parts = {
        part: folders[name] for part, names in PARTS.items() for name in names if name in folders
    }
    # Unpacking Train.zip into a folder of its name leaves Train/Train.
    parts = {part: f / f.name if (f / f.name).is_dir() else f for part, f in parts.items()}
    return parts or {"test": root}


def _list_classes(folder: Path) -> dict[str, list[str]]:
    listing = {e.name: _list_files(Path(e), e.name) for e in visible(folder) if e.is_dir()}
    if not listing:
        raise InputError(f"{folder} has no class folders: put each class's recordings in its own")
    for name, files in listing.items():
        if not files:
            raise InputError(
                f"the class folder {folder / name} is empty: it has no recording "
                f"({', '.join(sorted(SUFFIXES))})"
            )
    return listing


def _list_files(folder: Path, prefix: str) -> list[str]:
    files = []
    for entry in visible(folder):
        if entry.is_dir():
            files += _list_files(Path(entry), f"{prefix}/{entry.name}")
        elif _is_recording(entry.name.lower()):
            files.append(f"{prefix}/{entry.name}")
    return files


def _is_recording(name: str) -> bool:
    stem, _, suffix = name.rpartition(".")
    return f".{suffix}" in SUFFIXES and stem not in ("readme", "license", "licence")


def _names(files: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for file in files:
        other = names.setdefault(file.rpartition(".")[0], file)
        if other != file:
            raise InputError(f"{other} and {file} differ only in their suffix: keep one")
    return list(names)
