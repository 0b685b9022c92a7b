"""What `--data` can name."""

from collections.abc import Sequence
from pathlib import Path

from spikesieve.datasets.emulated import emulated_digits
from spikesieve.datasets.folder import load_folder
from spikesieve.datasets.split import Dataset
from spikesieve.events import Sensor


def load_dataset(
    spec: str | Path | None = None,
    *,
    sensor: Sensor | None = None,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    if spec is None:
        return emulated_digits()
    return load_folder(Path(spec), sensor=sensor, class_names=class_names)
