from pathlib import Path
from typing import Literal

from spikesieve.cli.options import Json
from spikesieve.cli.output import emit


def command(
    folder: Path,
    /,
    *,
    out: Path,
    neuron: Literal["loihi", "srm"] | None = None,
    json: Json = False,
) -> None:
    """Convert slayerPytorch weights to a model file.

    Parameters
    ----------
    folder
        A folder with a .txt or .npy file for each layer, or a state dict (.pt).
    out
        The model file to write.
    neuron
        The neuron that the weights are for (default: loihi, or what a state dict shows).
    """
    from spikesieve.snn.neurons import NEURONS
    from spikesieve.snn.slayer import import_slayer
    from spikesieve.snn.storage import check_writable, save_model

    check_writable(out)
    model = import_slayer(folder, neuron=NEURONS[neuron]() if neuron else None)
    save_model(model, out)
    emit({"network": str(model), "model": out}, f"Wrote {out}: {model}", as_json=json)
