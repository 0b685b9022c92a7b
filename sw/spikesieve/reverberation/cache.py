"""Trained weights and attacked images on disk, so that an interrupted experiment resumes."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from spikesieve.files import atomic

VERSION = 1  # part of every digest: raise it when training or an attack changes


def cached(
    folder: Path | None, name: str, causes: list[object], make: Callable[[], dict[str, Tensor]]
) -> dict[str, Tensor]:
    """What `make` returns, read from `folder` if it was made from the same `causes` before."""
    if folder is None:
        return make()
    path = folder / f"{name}-{digest(VERSION, *causes)}.safetensors"
    try:
        return load_file(path)
    except (FileNotFoundError, SafetensorError):
        tensors = {key: value.cpu().contiguous() for key, value in make().items()}
    with atomic(path) as partial:
        save_file(tensors, partial)
    return tensors


def digest(*causes: object) -> str:
    """Tensors count by their values, networks by their layers and weights, the rest by `repr`."""
    total = hashlib.sha256()
    for cause in causes:
        if isinstance(cause, Tensor):
            total.update(cause.detach().cpu().contiguous().numpy().data)
        elif isinstance(cause, nn.Module):
            total.update(digest(repr(cause), *cause.state_dict().values()).encode())
        else:
            total.update(repr(cause).encode())
    return total.hexdigest()[:16]
