"""Training by surrogate gradient. All chance comes from the seed and the step's number."""

import math
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from spikesieve.datasets import Dataset, Split
from spikesieve.errors import InputError
from spikesieve.events import Events
from spikesieve.filter.config import FilterConfig
from spikesieve.progress import LOG_EVERY_S, meter, note
from spikesieve.snn import checkpoint as checkpoints
from spikesieve.snn.architecture import Architecture
from spikesieve.snn.augment import distort
from spikesieve.snn.calibration import calibrate
from spikesieve.snn.checkpoint import Run
from spikesieve.snn.checks import check_range
from spikesieve.snn.curves import Epoch
from spikesieve.snn.evaluation import accuracy, check_fit, filtered
from spikesieve.snn.network import Network
from spikesieve.snn.presets import preset

#: Replaces a batch's recordings, given the model, the recordings, their labels, and the share of
#: the training that is done.
Perturb: TypeAlias = Callable[[Network, list[Events], NDArray[np.int64], float], Sequence[Events]]

CHECKPOINT_EVERY_S = 10.0
CALIBRATION_RECORDINGS = 8
WARM_UP = 0.1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    epochs: int | None = None
    """By default, fewer for a larger data set."""
    batch: int | None = None
    """By default 32, or 8 for a convolutional network."""
    rate: float = 0.1
    """Adam's highest learning rate, as a share of each layer's initial RMS weight."""
    augment: float = 1.0
    """The strength of the random shifts and warps. 0 turns them off."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch"):
            if getattr(self, name) is not None:
                check_range(self, name, 1, 10**6)
        check_range(self, "rate", 0.0, 100.0)
        check_range(self, "augment", 0.0, 10.0)
        check_range(self, "seed", 0, 2**63 - 1)

    def schedule(self, architecture: Architecture, recordings: int) -> tuple[int, int]:
        """The epochs and the batch size."""
        effort, batch = (800, 32) if architecture.dense else (100, 8)
        return self.epochs or min(math.ceil(effort / recordings**0.5), 60), self.batch or batch


@dataclass(frozen=True)
class Training:
    model: Network
    curves: list[Epoch]
    recordings_per_second: float
    """With reading, distorting and filtering, and without validation."""


def train(
    data: Dataset,
    model: Network | Architecture | None = None,
    *,
    filter: FilterConfig | None = None,
    recipe: Recipe = Recipe(),
    perturb: Perturb | None = None,
    checkpoint: Path | None = None,
    device: str = "cpu",
) -> Training:
    """Train a copy of a network, or a new one of this architecture, or the data's preset.

    Each batch is distorted, handed to `perturb`, and then filtered. A network's own filter serves
    unless another is given. The run is stored at `checkpoint` as it goes, and resumes from there;
    the caller deletes that file once the model is safe.
    """
    data = data.for_training()
    network = _starting_point(data, model, filter, recipe.seed)
    epochs, batch = recipe.schedule(network.architecture, len(data.train))
    per_epoch = math.ceil(len(data.train) / batch)
    steps = epochs * per_epoch
    course = network.fingerprint(), network.filter, recipe, data.train.names, perturb is None
    run = Run(sha256(repr(course).encode()).hexdigest())

    rates = [recipe.rate * _size(w, network) for w in network.weights if w.requires_grad]
    network.to(device).train()
    groups = [{"params": [weight]} for weight in network.weights if weight.requires_grad]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    if checkpoint:
        run = checkpoints.resume(checkpoint, run, network, optimiser)

    saved = noted = time.monotonic()
    with meter("Training", steps) as advance, torch.random.fork_rng([]), torch.enable_grad():
        advance(run.step)
        while run.step < steps:
            began, progress = time.monotonic(), run.step / steps
            epoch, place = divmod(run.step, per_epoch)
            order = np.random.default_rng([recipe.seed, epoch]).permutation(len(data.train))
            chosen = data.train.take(order[place * batch :][:batch])
            recordings = _prepare(chosen, network, recipe, run.step)
            if perturb:
                recordings = list(perturb(network, recordings, chosen.labels, progress))
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min((progress + 1 / steps) / WARM_UP, 1 - progress)
            _learn(network, optimiser, filtered(recordings, network.filter), chosen.labels, run)
            run.seconds += time.monotonic() - began
            advance(1)

            if run.step % per_epoch == 0:
                _end_epoch(network, data, run)
                if time.monotonic() > noted + LOG_EVERY_S:
                    note(f"Epoch {epoch + 1} of {epochs}: {run.curves[-1]}")
                    noted = time.monotonic()
            if checkpoint and (run.step == per_epoch or began > saved + CHECKPOINT_EVERY_S):
                checkpoints.save(checkpoint, run, network, optimiser)
                saved = time.monotonic()
    network.zero_grad()
    return Training(network.cpu().eval(), run.curves, epochs * len(data.train) / run.seconds)


def _starting_point(
    data: Dataset, model: Network | Architecture | None, filter: FilterConfig | None, seed: int
) -> Network:
    if isinstance(model, Network):
        network = deepcopy(model).cpu()
        network.filter = filter or model.filter
    else:
        architecture = model or preset(None, sensor=data.sensor, classes=data.classes)
        network = Network(architecture, filter=filter, class_names=data.class_names, seed=seed)
    check_fit(network, data)
    if network.filter and network.filter.sensor != data.sensor:
        raise InputError(f"the filter is for {network.filter.sensor}, and {data} is {data.sensor}")
    if not isinstance(model, Network):
        sample = [events for events, _ in data.train.limit(CALIBRATION_RECORDINGS)]
        calibrate(network, filtered(sample, network.filter))
    return network


def _size(weight: Tensor, network: Network) -> float:
    root_mean_square = float(weight.detach().square().mean().sqrt())
    return max(root_mean_square, network.architecture.neuron.weight_step / 2)


def _prepare(chosen: Split, network: Network, recipe: Recipe, step: int) -> list[Events]:
    rng = np.random.default_rng([recipe.seed, step, 1])
    torch.default_generator.manual_seed(int(rng.integers(2**63)))  # for dropout
    in_view = (events[: np.searchsorted(events["t"], network.duration_us)] for events, _ in chosen)
    return [distort(events, network.sensor, recipe.augment, rng) for events in in_view]


def count_loss(counts: Tensor, labels: Tensor, steps: int) -> Tensor:
    """The squared error of the counts, which aim at 60 and 10 spikes in 300 steps."""
    true = 60 * (steps / 300) ** 0.5
    targets = (1 + 5 * functional.one_hot(labels, counts.shape[1])) / 6
    return (counts / true - targets).square().sum(1).mean()


def _learn(
    network: Network,
    optimiser: torch.optim.Optimizer,
    recordings: Sequence[Events],
    labels: NDArray[np.int64],
    run: Run,
) -> None:
    counts = network(recordings)
    wanted = torch.from_numpy(labels).to(counts.device)
    loss = count_loss(counts, wanted, network.architecture.steps)
    optimiser.zero_grad()
    loss.backward()
    # Neurons far from their threshold pass almost no gradient, and Adam alone would leave them so.
    for group in optimiser.param_groups:
        gradient = group["params"][0].grad
        gradient /= gradient.norm() + 1e-30
    optimiser.step()
    run.step += 1
    run.loss += loss.item() * len(labels)
    run.correct += int((counts.argmax(1) == wanted).sum())


def _end_epoch(network: Network, data: Dataset, run: Run) -> None:
    held = accuracy(network, data.validation, filter=network.filter) if data.validation else None
    run.curves.append(Epoch(run.loss / len(data.train), run.correct / len(data.train), held))
    run.loss, run.correct = 0.0, 0
