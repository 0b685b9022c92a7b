"""Which file goes where, and the rule that no input, and nothing unasked, is replaced."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from spikesieve.errors import InputError
from spikesieve.formats import SUFFIXES, registry

# For a format that is only read, the nearest one that is written.
SUBSTITUTES = {
    ".aedat": ".aedat4",
    ".aedat2": ".aedat4",
    ".aedat3": ".aedat4",
    ".es": ".aedat4",
    ".dat": ".raw",
    ".npz": ".npy",
    ".tsv": ".csv",
}


def pair_folder(source: Path, target: Path, format: str | None) -> dict[Path, Path]:
    """Each recording under `source`, and its place under `target` if written in `format`."""
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file, and {source} is a folder: name a folder to write to")
    if target.exists() and target.samefile(source):
        raise InputError(f"{target} is the input, which is never replaced: name another folder")
    suffix = format and registry.for_output("", format, None).suffixes[0]
    inputs, outputs = [], target.resolve()
    for folder, folders, names in os.walk(source):
        here = Path(folder)
        folders[:] = sorted(n for n in folders if n[0] != "." and (here / n).resolve() != outputs)
        paths = (here / name for name in sorted(names) if name[0] != ".")
        inputs += [path for path in paths if path.suffix.lower() in SUFFIXES]
    if not inputs:
        raise InputError(
            f"{source} holds no recording: no name ends in {', '.join(sorted(SUFFIXES))}"
        )

    def place(path: Path) -> Path:
        new = suffix or SUBSTITUTES.get(path.suffix.lower(), path.suffix)
        return target / path.relative_to(source).with_suffix(new)

    # Where walk.aedat and walk.aedat4 would meet, the first becomes walk.aedat.aedat4.
    places = {path: place(path) for path in inputs}
    shared = {new for new, count in Counter(places.values()).items() if count > 1}
    for path, new in places.items():
        if new in shared and new.name != path.name:
            places[path] = new.with_name(path.name + new.suffix)
    if len(set(places.values())) < len(places):
        raise InputError(f"two recordings in {source} would get the same name: rename one")
    return places


def check_plot(path: Path | None) -> list[Path]:
    """The plot as a list of outputs, if one is wanted."""
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    return [path] if path else []


def check_outputs(inputs: Iterable[Path], outputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse before any work is done."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    protected = set(map(identity, inputs))
    for path in filter(Path.exists, outputs):
        if identity(path) in protected:
            raise InputError(f"{path} is the input, which is never replaced: name another file")
        if path.is_dir():
            raise InputError(f"{path} is a folder: name a file to write to")
        if not path.is_file():
            raise InputError(f"{path} is a device or a pipe: name a file to write to")
        if not overwrite:
            raise InputError(f"{path} exists: pass --overwrite to replace it")
