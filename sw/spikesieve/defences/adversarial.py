"""Adversarial training behind the filter."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spikesieve.datasets import Dataset
from spikesieve.defences.sparring import Sparring
from spikesieve.events import Sensor
from spikesieve.filter.config import FilterConfig
from spikesieve.snn.architecture import Architecture
from spikesieve.snn.calibration import calibrate
from spikesieve.snn.evaluation import filtered
from spikesieve.snn.layers import Dense
from spikesieve.snn.network import Network
from spikesieve.snn.neurons import Loihi
from spikesieve.snn.presets import preset
from spikesieve.snn.training import Recipe, Training, count_loss, train

STEP_US = 10_000
BUDGET_SHARE = 1 / 18  # of the median recording's events
# Random weights answer to forged events and to nothing else, so a dense network starts with little.
DENSE_START = 0.2


def guard_filter(sensor: Sensor) -> FilterConfig:
    width, height = sensor
    return FilterConfig(width=width, height=height, radius=3, window_us=STEP_US, min_support=2)


def sturdy_architecture(data: Dataset) -> Architecture:
    """Long steps cap what one pixel can add. A high threshold gives small weights many levels."""
    plain = preset(None, sensor=data.sensor, classes=data.classes)
    return replace(
        plain,
        layers=(Dense(256), Dense(data.classes)) if plain.dense else plain.layers,
        neuron=Loihi(current_decay=4096, voltage_decay=600, threshold=1024, pool_weight=1026),
        steps=plain.steps * plain.step_us // STEP_US + len(plain.stages) + 2,
        step_us=STEP_US,
    )


def train_adversarially(
    data: Dataset,
    architecture: Architecture | None = None,
    *,
    filter: FilterConfig | None = None,
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    checkpoint: Path | None = None,
    device: str = "cpu",
) -> Training[Network]:
    data = data.for_training()
    architecture = architecture or sturdy_architecture(data)
    filter = filter or guard_filter(data.sensor)
    network = Network(architecture, filter=filter, class_names=data.class_names, seed=recipe.seed)
    sample = [events for events, _ in data.train.limit(2 * data.classes)]
    calibrate(network, filtered(sample, filter))

    start = DENSE_START if architecture.dense else 1
    weights = [weight for weight in network.weights if weight.requires_grad]
    with torch.no_grad():
        cap = weights[0].square().mean().sqrt().item() if architecture.dense else math.inf
        for weight in weights:
            weight *= start
    budget = round(BUDGET_SHARE * np.median([len(events) for events in sample]))
    epochs = recipe.epochs or math.ceil(
        (60 if architecture.dense else 30) / len(data.train) ** 0.22
    )
    return train(
        data,
        network,
        recipe=replace(recipe, epochs=epochs, rate=recipe.rate / start),
        loss=_loss,
        perturb=Sparring(budget=budget, cap=cap),
        checkpoint=checkpoint,
        device=device,
    )


def _loss(counts: Tensor, labels: Tensor, steps: int) -> Tensor:
    """Cross-entropy widens the narrowest margins, and the count error keeps all outputs firing."""
    margins = functional.cross_entropy(counts / (0.5 * steps**0.5), labels)
    return margins + 0.7 * count_loss(counts, labels, steps)
