"""Model files of every kind: plain networks, adversarially trained ones, and voters."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from torch import Tensor

from spikesieve.defences.readout import Readout
from spikesieve.defences.voter import Ballot, Voter
from spikesieve.errors import InputError
from spikesieve.filter.config import FilterConfig
from spikesieve.snn import storage
from spikesieve.snn.network import Network

Model: TypeAlias = Network | Readout | Voter


def save_model(model: Model, path: str | Path) -> None:
    if isinstance(model, Network):
        storage.save_model(model, path)
    elif isinstance(model, Readout):
        tensors = model.body.state_dict() | {"weight": model.weight}
        storage.write_file(path, tensors, storage.describe(model.body) | {"kind": "readout"})
    else:
        metadata = {
            "kind": "voter",
            "ballot": asdict(model.ballot),
            "filter": model.filter and asdict(model.filter),
            "class_names": model.class_names,
        }
        storage.write_file(path, model.state_dict(), metadata)


def load_model(path: str | Path) -> Model:
    tensors, metadata = storage.read_file(path)
    with storage.parsing(path):
        return _rebuild(tensors, metadata).eval()


def _rebuild(tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> Model:
    match metadata["kind"]:
        case "network":
            return storage.rebuild(tensors, metadata)
        case "readout":
            model = Readout(storage.rebuild(tensors, metadata), tensors["weight"].shape[-1])
            _fill({"weight": model.weight.detach()}, tensors)
            return model
        case "voter":
            config = metadata["filter"] and FilterConfig(**metadata["filter"])
            ballot = Ballot(**metadata["ballot"])
            voter = Voter(ballot, filter=config, class_names=metadata["class_names"])
            _fill(voter.state_dict(), tensors)
            return voter
    raise InputError(f"it holds a {metadata['kind']}, not a classifier")


def _fill(blanks: Mapping[str, Tensor], tensors: Mapping[str, Tensor]) -> None:
    for name, blank in blanks.items():
        if tensors[name].shape != blank.shape or not tensors[name].isfinite().all():
            raise InputError(f"{name} must hold finite numbers in the shape {tuple(blank.shape)}")
        blank.copy_(tensors[name])
