"""What an echo says about each input. A higher score is more suspect."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from spikesieve.reverberation import metrics
from spikesieve.reverberation.echo import Echo
from spikesieve.reverberation.networks import Model

Distance: TypeAlias = Callable[[Tensor, Tensor], Tensor]
Score: TypeAlias = Literal["trajectory", "paper", "pixels", "logits", "one_pass", "margin"]

KNOTS = 24


def paper(echo: Echo, distance: Distance) -> Tensor:
    """How far the logits of a hybrid move, or the pixels of a plain autoencoder."""
    return (logits if echo.own_logits else pixels)(echo, distance)


def pixels(echo: Echo, distance: Distance) -> Tensor:
    return distance(echo.frames[0], echo.frames[-1])


def logits(echo: Echo, distance: Distance) -> Tensor:
    return distance(echo.logits[0], echo.logits[-1])


def one_pass(echo: Echo, distance: Distance) -> Tensor:
    return distance(echo.frames[0], echo.frames[1])


def margin(echo: Echo, distance: Distance) -> Tensor:
    """How near the classifier came to another answer. It needs no reverberation."""
    return -metrics.margin(echo.answer, echo.answer.argmax(1))


def signs(echo: Echo, distance: Distance, claims: Tensor | None = None) -> Tensor:
    """The four columns that the trajectory score weighs.

    They are the first pass's error, the logits' mean drift, and how weakly the claimed class is
    held: at its worst pass, and by the classifier. By default the classifier makes the claims.
    """
    claims = echo.answer.argmax(1) if claims is None else claims
    first, *later = echo.logits
    drift = torch.stack([distance(first, row) for row in later]).mean(0)
    weakest = metrics.margin(torch.stack(echo.logits), claims).amin(0)
    held = metrics.margin(echo.answer, claims)
    return torch.stack([one_pass(echo, distance), drift, -weakest, -held], 1)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Fisher's method: a weighted sum, over the signs, of −log(share of clean inputs above)."""

    knots: Tensor
    """The values of each sign that all clean inputs reach, then ever fewer, down to just one."""
    weights: Tensor
    count: int
    """The number of clean inputs."""

    @classmethod
    def fit(cls, clean: Tensor, weights: Sequence[float]) -> "Trajectory":
        tails = torch.logspace(0, -math.log10(len(clean)), KNOTS)
        knots = torch.quantile(clean, (1 - tails) / (1 - tails[-1]), dim=0)
        return cls(knots, torch.tensor(weights, dtype=clean.dtype), len(clean))

    def __call__(self, values: Tensor) -> Tensor:
        """Linear between the knots, so it has a gradient. Beyond the last, it rises slowly."""
        knots = self.knots.to(values.device)
        tiny = torch.finfo(values.dtype).eps * knots.abs().amax(0) + 1e-20  # knots may coincide
        passed = ((values[:, None] - knots[:-1]) / (knots.diff(dim=0) + tiny)).clamp(0, 1).mean(1)
        beyond = (values - knots[-1]).relu() / (knots[-1] - knots[0] + tiny)
        surprises = math.log(self.count) * passed + beyond.log1p()
        return (surprises * self.weights.to(values.device)).sum(1)


def squeezing(classifier: Model, images: Tensor, *, bits: int) -> Tensor:
    """Feature squeezing (Xu et al., 2018): how far fewer bits or a 2×2 median move the softmax."""
    levels = 2**bits - 1
    windows = functional.pad(images, (1, 0, 1, 0), "replicate").unfold(2, 2, 1).unfold(3, 2, 1)
    median = windows.flatten(-2).topk(2).values[..., 1]
    plain, *squeezed = (
        classifier(version).softmax(1)
        for version in (images, (images * levels).round() / levels, median)
    )
    return (torch.stack(squeezed) - plain).abs().sum(2).amax(0)


#: The scores that need no fitting.
PLAIN = {score.__name__: score for score in (paper, pixels, logits, one_pass, margin)}
