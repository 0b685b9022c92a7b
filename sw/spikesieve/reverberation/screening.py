"""A saved detector, asked about the files that a user brings."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from spikesieve.datasets.folder import visible
from spikesieve.datasets.images import read_cifar, read_idx
from spikesieve.errors import InputError
from spikesieve.events import Events
from spikesieve.formats import NO_HINTS, SUFFIXES, Hints, reading
from spikesieve.progress import note, track
from spikesieve.reverberation.detector import BATCH, Detector
from spikesieve.reverberation.events import EventDetector

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Verdict:
    input: str
    """The file, followed by `[n]` if it holds several images."""
    score: float
    adversarial: bool


def screen(
    guard: Detector | EventDetector, paths: Sequence[Path], hints: Hints = NO_HINTS
) -> list[Verdict]:
    """A verdict on each image or recording in these files, and in the files under these folders."""
    suffixes = SUFFIXES if isinstance(guard, EventDetector) else (*PICTURES, ".npy")
    files = [file for path in paths for file in _files(path, suffixes)]
    if not files:
        raise InputError(f"found nothing to screen: no file ends in {', '.join(sorted(suffixes))}")
    if isinstance(guard, EventDetector):
        names = list(map(str, files))
        scores = guard.scores(_recording(guard, file, hints) for file in track(files, "Screening"))
    else:
        names, found = [], []
        images = (pair for file in track(files, "Screening") for pair in _images(guard, file))
        while batch := list(islice(images, BATCH)):
            names += [name for name, _ in batch]
            found.append(guard.scores(torch.stack([image for _, image in batch])))
        scores = np.concatenate(found) if found else np.empty(0)
    limit = guard.threshold
    return [
        Verdict(name, score, score > limit)
        for name, score in zip(names, scores.tolist(), strict=True)
    ]


def _files(path: Path, suffixes: Collection[str]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in map(Path, visible(path)):
        if entry.is_dir() or entry.suffix.lower() in suffixes:
            yield from _files(entry, suffixes)


def _recording(guard: EventDetector, path: Path, hints: Hints) -> Events:
    with reading(path, hints) as reader:
        events = reader.whole()
    for remark in reader.notes:
        note(f"{path}: {remark}")
    sensor = guard.framing.sensor
    if reader.sensor not in (None, sensor):
        raise InputError(f"{path} is from a {reader.sensor} sensor; the detector is for {sensor}")
    try:
        return guard.aligned(events)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _images(detector: Detector, path: Path) -> Iterator[tuple[str, torch.Tensor]]:
    path.open("rb").close()  # the system's own message for a missing file
    suffix = path.suffix.lower()
    try:
        if suffix in PICTURES:
            array = _picture(path, detector.autoencoder.design.shape)
        elif suffix == ".npy":
            array = np.load(path, mmap_mode="r")
        else:
            array = read_cifar(path).pixels if suffix == ".bin" else read_idx(path)
        batch = detector.checked(array)
    except (ValueError, OSError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    for n, image in enumerate(batch):
        yield f"{path}[{n}]" if len(batch) > 1 else str(path), image


def _picture(path: Path, shape: tuple[int, int, int]) -> NDArray[Any]:
    """Nothing is resized or blended: either would hide the perturbation that we look for."""
    channels, height, width = shape
    with Image.open(path) as opened:
        if sorted(opened.size) != sorted((width, height)):
            size = "×".join(map(str, opened.size))
            raise InputError(f"it is {size}, and the detector takes {width}×{height}")
        if getattr(opened, "n_frames", 1) > 1 or opened.mode == "F":
            raise InputError("save pictures with several frames, or of floats, as .npy")
        picture = ImageOps.exif_transpose(opened)
    if picture.mode.startswith("I"):  # 16-bit grey
        return np.repeat(np.asarray(picture)[None] / 65535, channels, axis=0)
    rgba = np.moveaxis(np.asarray(picture.convert("RGBA")), -1, 0)
    if rgba[3].min() < 255:
        raise InputError("it has transparent pixels: flatten it as the classifier would see it")
    if channels == 1 and (rgba[:3] != rgba[0]).any():
        raise InputError("it is in colour, and the detector takes grey images")
    return rgba[:channels]
