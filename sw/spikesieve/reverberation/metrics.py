"""How far apart two batches are, input by input. Each distance is 0 for equal inputs."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Metric: TypeAlias = Literal["mse", "pearson", "ssim"]

SSIM_WINDOW = 7


def mse(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().flatten(1).mean(1)


def pearson(first: Tensor, second: Tensor) -> Tensor:
    """One minus the correlation. A constant input correlates with nothing."""
    a, b = (rows - rows.mean(1, keepdim=True) for rows in (first.flatten(1), second.flatten(1)))
    return 1 - functional.cosine_similarity(a, b)


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """One minus the mean structural similarity (Wang et al., 2004), over uniform 7×7 windows.

    Images range from 0 to 1. A row of logits is one window, with the range of `first`.
    """
    moments = torch.stack([first, second, first * first, second * second, first * second])
    if first.dim() == 2:
        size = first.shape[1]
        span = (first.amax(1) - first.amin(1)).clamp(min=1e-6)[:, None]
        moments = moments.mean(2, keepdim=True)
    else:
        side = min(SSIM_WINDOW, *first.shape[2:])
        size, span = side * side, first.new_ones(())
        moments = functional.avg_pool2d(moments.flatten(0, 1), side, 1).unflatten(0, (5, -1))
    a, b, aa, bb, ab = moments.flatten(2)
    unbiased = size / max(size - 1, 1)
    c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
    luminance = (2 * a * b + c1) / (a * a + b * b + c1)
    structure = (2 * unbiased * (ab - a * b) + c2) / (unbiased * (aa + bb - a * a - b * b) + c2)
    return 1 - (luminance * structure).mean(1)


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """How far each label's logit is above the best other one. Classes are on the last axis."""
    own = functional.one_hot(labels, logits.shape[-1]).bool()
    return (logits * own).sum(-1) - logits.masked_fill(own, -torch.inf).amax(-1)


METRICS: dict[Metric, Callable[[Tensor, Tensor], Tensor]] = {
    "mse": mse,
    "pearson": pearson,
    "ssim": ssim,
}
