"""What `--data` can name."""

import inspect
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from spikesieve.datasets.dvs_gesture import find_gestures
from spikesieve.datasets.emulated import emulated_digits, emulated_gestures
from spikesieve.datasets.factory import call_factory, is_factory
from spikesieve.datasets.folder import load_folder, visible
from spikesieve.datasets.pairs import as_dataset
from spikesieve.datasets.split import Dataset
from spikesieve.errors import InputError, require
from spikesieve.files import cache_folder
from spikesieve.sensor import Sensor

BUILT_IN = {"digits": emulated_digits, "gestures": emulated_gestures}
#: tonic's classes that hold labelled recordings of a camera, by their name without punctuation.
TONIC = {
    name.lower(): name
    for name in (
        "NMNIST",
        "DVSGesture",
        "ASLDVS",
        "CIFAR10DVS",
        "DVSLip",
        "NCALTECH101",
        "POKERDVS",
    )
}
_OWN_LAYOUT = ("nmnist", "dvsgesture")


def load_dataset(
    spec: str | Path | None = None,
    *,
    sensor: Sensor | None = None,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    """A folder, `FILE.py:FUNCTION`, a built-in set (by default the digits), or one of tonic's.

    A model's `sensor` serves where the files state none, and its `class_names` number the classes.
    """
    if spec is None:
        return emulated_digits()
    path, text = Path(spec).expanduser(), str(spec)
    if path.is_dir():
        return _from_folder(path, sensor, class_names)
    if text in BUILT_IN:
        return BUILT_IN[text]()
    if is_factory(text):
        source, text = call_factory(text), path.name
    elif _plain(text) in TONIC and path.name == text:
        source = _download(TONIC[_plain(text)])
        if _plain(text) in _OWN_LAYOUT:
            source = Path(source[0].location_on_system)
    else:
        found = "is a file" if path.exists() else "is no folder and no data set's name"
        raise InputError(
            f"{text} {found}: give a folder with a subfolder for each class, FILE.py:FUNCTION, "
            f"or one of {', '.join([*BUILT_IN, *TONIC])}"
        )
    if isinstance(source, str | Path):
        return _from_folder(Path(source), sensor, class_names)
    return as_dataset(source, name=text, sensor=sensor, class_names=class_names)


def _from_folder(root: Path, sensor: Sensor | None, class_names: Sequence[str] | None) -> Dataset:
    inner = [Path(entry) for entry in visible(root) if entry.is_dir()]
    if len(inner) == 1 and _plain(inner[0].name) in _OWN_LAYOUT:  # as unpacked, or as tonic saves
        root = inner[0]
    return find_gestures(root) or load_folder(root, sensor=sensor, class_names=class_names)


def _plain(name: str) -> str:
    return re.sub(r"[-_]|128", "", name.lower())


def _download(name: str) -> Any:
    """tonic's (train, test), or its one set if it has no split."""
    kind, folder = getattr(require("tonic", extra="datasets").datasets, name), cache_folder("data")
    try:
        with redirect_stdout(sys.stderr):
            if "train" in inspect.signature(kind).parameters:
                return kind(str(folder), train=True), kind(str(folder), train=False)
            return kind(str(folder))
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"tonic could not download {name} to {folder} ({error}): if you have the files, "
            "give their folder"
        ) from error
