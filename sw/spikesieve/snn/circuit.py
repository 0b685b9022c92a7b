"""A network with its weights rounded, run on the CPU one recording at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spikesieve.snn import kernels
from spikesieve.snn.architecture import Architecture, Stage
from spikesieve.snn.kernels import Raster
from spikesieve.snn.layers import Pool, Wiring
from spikesieve.snn.neurons import Dynamics, Slope
from spikesieve.snn.surrogate import Surrogate

MAX_LEVEL = 2**15 - 1


def levels(weight: Tensor, step: float) -> Tensor:
    """Weights as whole multiples of the neuron's `weight_step`."""
    return (weight.detach() / step).round_().clamp_(-MAX_LEVEL, MAX_LEVEL)


@dataclass
class Trace:
    """One layer's work on one recording."""

    inputs: Raster
    outputs: Raster
    potentials: NDArray[np.float32]
    drives: NDArray[np.int32]
    checkpoints: NDArray[np.float64]
    kept: NDArray[np.bool_] | None = None
    """The inputs that dropout left."""


class Bank:
    """One layer's synapses and neurons."""

    def __init__(self, stage: Stage, wiring: Wiring, levels: Tensor, dynamics: Dynamics) -> None:
        self.stage, self.wiring, self.levels, self.dynamics = stage, wiring, levels, dynamics
        self.neurons = stage.output.size
        self.weights = stage.synapses.flatten(levels).to(torch.int16).numpy()

    def scratch(self) -> tuple[NDArray, NDArray, NDArray]:
        """The drive, the state and the spike flags of neurons at rest."""
        return (
            np.zeros(self.neurons, np.int32),
            np.zeros((kernels.STATES, self.neurons)),
            np.zeros(-(-self.neurons // 64) * 64, np.uint8),
        )

    def run(self, inputs: Raster, *, potentials: bool = False, history: bool = False) -> Trace:
        """`potentials` keeps what the gradient needs, and `history` what variants resume from."""
        steps, states = len(inputs), 2 if self.dynamics.integer else kernels.STATES
        trace = Trace(
            inputs,
            kernels.empty_raster(steps, self.neurons),
            np.empty((steps, self.neurons * potentials), np.float32),
            np.empty((steps, self.neurons * history), np.int32),
            np.empty((steps // kernels.CHECKPOINT_STEPS + 1, states, self.neurons * history)),
        )
        results = trace.outputs, trace.potentials, trace.drives, trace.checkpoints
        kernels.scan(inputs, self.wiring, self.weights, self.dynamics, *self.scratch(), *results)
        return trace

    def drive_gradient(self, trace: Trace, gradient: NDArray, surrogate: Surrogate) -> NDArray:
        """From the gradient of the output spikes. Uses up the trace's potentials."""
        # Running again costs about as much as storing, and a batch then needs little memory.
        if not trace.potentials.size:
            trace = self.run(trace.inputs, potentials=True)
        result, trace.potentials = trace.potentials, np.empty((0, 0), np.float32)
        state = np.zeros((2, self.neurons), np.float32)
        slope = Slope.of(surrogate, self.dynamics)
        kernels.scan_back(result, gradient, self.dynamics, slope, state)
        return result

    def as_tensor(self, values: NDArray) -> Tensor:
        """A view of (step, neuron) values as (step, channel, y, x)."""
        channels, height, width = self.stage.output
        return torch.from_numpy(values).view(-1, height, width, channels).permute(0, 3, 1, 2)

    def input_gradient(self, gradient: NDArray, *, rough: bool = False) -> Tensor:
        """From the gradient of the drive, as (step, channel, y, x). `rough` allows bfloat16."""
        weight = self._rough_levels if rough else self.levels
        tensor = self.as_tensor(gradient).to(weight.dtype)
        return self.stage.synapses.transpose(tensor, weight, self.stage.source).float()

    @cached_property
    def _rough_levels(self) -> Tensor:
        native = torch.cpu._is_avx512_bf16_supported() and self.neurons >= 64
        pooling = isinstance(self.stage.synapses, Pool)
        return self.levels.bfloat16() if native and not pooling else self.levels


class Circuit:
    """`dropout` scales each layer's input to make up for the inputs that `run` will drop."""

    def __init__(
        self, architecture: Architecture, weights: Sequence[Tensor], *, dropout: bool = False
    ) -> None:
        neuron, self.architecture = architecture.neuron, architecture
        self.banks = [
            Bank(
                stage,
                wiring,
                levels(weight, neuron.weight_step).float().cpu(),
                neuron.dynamics(1 / (1 - stage.dropout * dropout)),
            )
            for stage, wiring, weight in zip(
                architecture.stages, architecture.wirings, weights, strict=True
            )
        ]

    def run(
        self, raster: Raster, kept: Sequence[NDArray | None] | None = None, **records: bool
    ) -> list[Trace]:
        """`kept` holds each layer's dropout mask, if it has one."""
        traces = []
        for bank, mask in zip(self.banks, kept or [None] * len(self.banks), strict=True):
            if mask is not None:
                bits = np.packbits(np.pad(mask, (0, -len(mask) % 64)), bitorder="little")
                raster = raster & bits.view(np.uint64)
            traces.append(bank.run(raster, **records))
            raster, traces[-1].kept = traces[-1].outputs, mask
        return traces

    def counts(self, traces: Sequence[Trace]) -> NDArray[np.float32]:
        counts = np.zeros(self.banks[-1].neurons, np.float32)
        kernels.count(traces[-1].outputs, counts)
        return counts

    def backward(
        self,
        traces: Sequence[Trace],
        weights: NDArray,
        surrogate: Surrogate,
        totals: Sequence[NDArray | None] | None = None,
    ) -> NDArray[np.float32]:
        """The gradient of `weights @ counts` by the drive of the lowest layer that needs it.

        With `totals`, that is the first layer that has one, and each layer's gradient by its
        flat levels is added to its total. Without, it is the first layer.
        """
        lowest = min(n for n, total in enumerate(totals) if total is not None) if totals else 0
        gradient = np.tile(np.asarray(weights, np.float32), (self.architecture.steps, 1))
        for n in range(len(self.banks) - 1, lowest - 1, -1):
            bank, trace = self.banks[n], traces[n]
            gradient = bank.drive_gradient(trace, gradient, surrogate)
            if totals and totals[n] is not None:
                kernels.gather(trace.inputs, bank.wiring, gradient, totals[n])
            if n > lowest:
                below = bank.input_gradient(gradient).permute(0, 2, 3, 1)
                gradient = below.contiguous().flatten(1).numpy()
                if trace.kept is not None:
                    gradient *= trace.kept
        return gradient
