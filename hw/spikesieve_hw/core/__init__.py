"""The filter as gateware: one event a clock, at any radius up to 4."""

from spikesieve_hw.core.core import Core
from spikesieve_hw.core.parameters import MAX_RADIUS, CoreParameters, Limits
from spikesieve_hw.core.ram import ECP5, ICE40, INFERRED, Ram
from spikesieve_hw.core.stream import StreamFilter

__all__ = [
    "ECP5",
    "ICE40",
    "INFERRED",
    "MAX_RADIUS",
    "Core",
    "CoreParameters",
    "Limits",
    "Ram",
    "StreamFilter",
]
