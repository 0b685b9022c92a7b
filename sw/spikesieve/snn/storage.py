"""Model files: safetensors, with a description in JSON under the metadata key "spikesieve"."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from spikesieve.errors import InputError
from spikesieve.files import atomic
from spikesieve.filter.config import FilterConfig
from spikesieve.snn.architecture import Architecture
from spikesieve.snn.network import Network

VERSION = 1
KEY = "spikesieve"


def write_file(
    path: str | Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]
) -> None:
    """`metadata` is anything that JSON holds, and names the file's `kind`."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps({**metadata, "version": VERSION}, allow_nan=False)
    content = save(tensors, {KEY: text, "sha256": _digest(tensors, text)})
    with atomic(Path(path)) as partial:
        partial.write_bytes(content)


def read_file(path: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the metadata of an intact file."""
    Path(path).open("rb").close()  # the system's own message for a missing file or a folder
    with parsing(path), safe_open(path, "pt") as file:
        header = file.metadata() or {}
        if KEY not in header:
            raise InputError("it holds tensors, but no spikesieve model")
        metadata = json.loads(header[KEY])
        if metadata["version"] > VERSION:
            raise InputError(
                f"it has format version {metadata['version']}, and this spikesieve reads "
                f"up to {VERSION}: upgrade spikesieve"
            )
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _digest(tensors, header[KEY]):
            raise InputError("it is damaged: its checksum is wrong")
    return tensors, metadata


@contextmanager
def parsing(path: str | Path) -> Iterator[None]:
    """Turn what goes wrong in making sense of a file into an error that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"can't load {path}: {error}") from error
    except (SafetensorError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"can't load {path}: it is damaged, or no model file ({error})") from error


def _digest(tensors: Mapping[str, Tensor], text: str) -> str:
    digest = sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def describe(model: Network) -> dict[str, Any]:
    """The metadata of a network's file."""
    return {
        "kind": "network",
        "architecture": model.architecture.to_json(),
        "filter": model.filter and asdict(model.filter),
        "class_names": model.class_names,
    }


def rebuild(tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> Network:
    """The network that `describe` and `state_dict` came from. Call it within `parsing`."""
    architecture = Architecture.from_json(metadata["architecture"])
    shapes = {f"weights.{n}": stage.weight_shape for n, stage in enumerate(architecture.stages)}
    for name, shape in shapes.items():
        if tensors[name].shape != shape or not tensors[name].isfinite().all():
            raise InputError(f"{name} must hold finite numbers in the shape {shape}")
    config = metadata["filter"] and FilterConfig(**metadata["filter"])
    model = Network(architecture, filter=config, class_names=metadata["class_names"])
    model.load_state_dict({name: tensors[name] for name in shapes})
    return model.eval()


def check_writable(path: Path) -> None:
    """Refuse, before the work, a path where no model can go or where one would destroy data."""
    if path.exists() and (path.is_dir() or path.stat().st_size):
        ours = False
        with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
            ours = KEY in (file.metadata() or {})
        if not ours:
            raise InputError(f"{path} exists and is no spikesieve model: choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()


def save_model(model: Network, path: str | Path) -> None:
    write_file(path, model.state_dict(), describe(model))


def load_model(path: str | Path) -> Network:
    tensors, metadata = read_file(path)
    with parsing(path):
        if metadata["kind"] != "network":
            raise InputError(f"its kind is {metadata['kind']!r}, not a plain network")
        return rebuild(tensors, metadata)
