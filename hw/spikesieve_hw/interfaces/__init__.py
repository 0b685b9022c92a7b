"""The core behind the buses that sensors and processors speak."""

from spikesieve_hw.interfaces.aer import AerBus
from spikesieve_hw.interfaces.design import Design

__all__ = ["AerBus", "Design"]
