"""The stand-in for a spike's derivative."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Surrogate:
    """A bump around the threshold, as a function of |v − θ| / (width · θ)."""

    shape: Literal["exponential", "fast-sigmoid", "arctan", "triangle"] = "exponential"
    width: float = 1.0
