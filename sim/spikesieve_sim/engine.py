"""The filter run through its compiled RTL, with the same results as the software."""

import numpy as np
from numpy.typing import NDArray

from spikesieve.errors import InputError
from spikesieve.events import Events, Mask, check_events
from spikesieve.filter.config import FilterConfig
from spikesieve_hw.core import CoreParameters
from spikesieve_sim.compiled import CompiledCore


class RtlEngine:
    """Replays recordings through the core, one after another.

    The first engine for a setting compiles it, which takes some seconds and is cached on disk.
    """

    def __init__(self, config: FilterConfig) -> None:
        self.config = config
        self._core = CompiledCore(CoreParameters(config))
        self.clear()

    @property
    def cycles(self) -> int:
        """The clocks that all events so far have taken, sweeps and latency included."""
        return self._core.cycles

    def clear(self) -> None:
        """Begin a new recording."""
        self._clock = PortClock(self._core.parameters)
        self._count = 0

    def keep_mask(self, events: Events) -> Mask:
        """One bool per event of a whole recording, which may be in any order."""
        check_events(events, self.config.sensor)
        order = np.argsort(events["t"], kind="stable")
        self.clear()
        mask = np.empty(len(events), bool)
        mask[order] = self._judge(events.take(order))
        return mask

    def push(self, events: Events) -> Mask:
        """One bool per event of the recording's next chunk, which must be in time order."""
        check_events(events, self.config.sensor, first=self._count)
        return self._judge(events)

    def _judge(self, events: Events) -> Mask:
        t = self._clock.follow(events["t"], first=self._count)
        clear = np.arange(self._count, self._count + len(events)) == 0
        self._count += len(events)
        return self._core.run(event=1, clear=clear, x=events["x"], y=events["y"], t=t)["keep"]


class PortClock:
    """A recording's times as the port must see them: it takes half its range for a step back.

    Only gaps that long are shortened, by whole ticks, and they stay longer than any window.
    """

    def __init__(self, parameters: CoreParameters) -> None:
        self._shift = parameters.tick_shift
        self._bits = parameters.time_width
        self._latest = 0
        self._skipped = 0

    def follow(self, times: NDArray[np.integer], *, first: int = 0) -> NDArray[np.int64]:
        """The port's times for the next events. A refusal counts them from `first`."""
        t = np.concatenate(([self._latest], times.astype(np.int64)))
        if (back := t[1:] < t[:-1]).any():
            n = int(back.argmax())
            raise InputError(f"event {first + n} goes back in time, from {t[n]} to {t[n + 1]} µs")
        longest = (1 << self._bits - 1 - self._shift) - 1
        excess = np.maximum(np.diff(t >> self._shift, prepend=t[0] >> self._shift) - longest, 0)
        skipped = self._skipped + (excess.cumsum() << self._shift)
        self._latest, self._skipped = int(t[-1]), int(skipped[-1])
        return (t - skipped)[1:] & (1 << self._bits) - 1
