"""Model files of every kind: plain networks, and voters."""

from dataclasses import asdict
from pathlib import Path

from spikesieve.defences.voter import Ballot, Voter
from spikesieve.errors import InputError
from spikesieve.filter.config import FilterConfig
from spikesieve.snn import storage
from spikesieve.snn.network import Network


def save_model(model: Network | Voter, path: str | Path) -> None:
    if isinstance(model, Network):
        storage.save_model(model, path)
        return
    metadata = {
        "kind": "voter",
        "ballot": asdict(model.ballot),
        "filter": model.filter and asdict(model.filter),
        "class_names": model.class_names,
    }
    storage.write_file(path, model.state_dict(), metadata)


def load_model(path: str | Path) -> Network | Voter:
    tensors, metadata = storage.read_file(path)
    with storage.parsing(path):
        if metadata["kind"] == "network":
            return storage.rebuild(tensors, metadata)
        if metadata["kind"] != "voter":
            raise InputError(f"it holds a {metadata['kind']}, not a classifier")
        config = metadata["filter"] and FilterConfig(**metadata["filter"])
        voter = Voter(
            Ballot(**metadata["ballot"]), filter=config, class_names=metadata["class_names"]
        )
        for name, blank in voter.state_dict().items():
            if tensors[name].shape != blank.shape or not tensors[name].isfinite().all():
                raise InputError(
                    f"{name} must hold finite numbers in the shape {tuple(blank.shape)}"
                )
            blank.copy_(tensors[name])
        return voter.eval()
