"""From events to the binary input of a network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spikesieve.events import EVENT, Events, canonical, check_events
from spikesieve.sensor import Sensor
from spikesieve.snn import kernels


@dataclass(frozen=True)
class Binning:
    """An event's step is t / `step_us`, rounded half to even. A cell counts once in a step."""

    sensor: Sensor
    step_us: int
    first_step: int
    steps: int

    @cached_property
    def edges_us(self) -> NDArray[np.int64]:
        """The first time of each step, and the first time that is too late."""
        step = np.arange(self.steps + 1)
        twice = (2 * step - 1) * self.step_us
        return np.maximum((twice + 1 + step % 2) // 2, 0)

    def cells(self, events: Events) -> NDArray[np.int64]:
        """For each event, step · 2³² + its input neuron, or −1 if the network ignores its time."""
        if getattr(events, "dtype", None) != EVENT or events.ndim != 1:
            events = canonical(events, self.sensor)
        cells = np.empty(len(events), np.int64)
        settings = *self.sensor, self.step_us, self.first_step, self.steps
        if not kernels.locate(np.require(events, requirements=["C", "W"]), *settings, cells):
            check_events(events, self.sensor)
        return cells

    def raster(self, events: Events) -> kernels.Raster:
        raster = kernels.empty_raster(self.steps, 2 * self.sensor.width * self.sensor.height)
        kernels.mark(self.cells(events), raster)
        return raster
