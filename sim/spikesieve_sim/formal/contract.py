"""The contract as logic that takes one clock, with no thought for speed or size.

Time is unbounded in the contract. Here an age stops counting once it is too old to matter.
"""

from itertools import product

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from spikesieve_hw.core import CoreParameters
from spikesieve_hw.core.pipeline import Pipeline


def at_most(value: Value, most: int) -> Value:
    return Mux(value > most, most, value)[: most.bit_length()]


class Clock:
    """The port's rules for time. Gives the ticks `elapsed` before an event: `old` to forget all."""

    def __init__(
        self, m: Module, parameters: CoreParameters, *, event: Value, clear: Value, t: Value
    ) -> None:
        shift, old = parameters.tick_shift, parameters.span_ticks + 1
        self.unset = Signal(init=1)
        self.latest = Signal.like(t)
        self.uptime = Signal(range(old + 1))

        first = self.unset | clear
        step = (t - self.latest)[: len(t)].as_signed()
        self.late = event & ~first & (step < 0) & (step >= -parameters.late_us)
        self.restart = event & ~first & (step < -parameters.late_us)
        anew = first | self.restart
        ticks = (self.latest[:shift] + step.as_unsigned()) >> shift
        self.elapsed = Mux(event & ~self.late, Mux(anew, old, at_most(ticks, old)), 0)
        self.tick = at_most(Mux(anew, t >> shift, self.uptime + self.elapsed), old)

        m.d.sync += self.unset.eq(first & ~event)
        with m.If(event):
            m.d.sync += [self.latest.eq(Mux(self.late, self.latest, t)), self.uptime.eq(self.tick)]


class Map:
    """Each cell's age, and whether that `keeps` the beat at the current stage of a pipeline."""

    def __init__(self, m: Module, parameters: CoreParameters, beat: Pipeline) -> None:
        config, old = parameters.config, parameters.span_ticks + 1
        x, y = (value[exact_log2(config.cell) :] for value in (beat.x, beat.y))
        cells = product(range(config.columns), range(config.rows))
        self.ages = {cell: Signal(range(old + 1), name="age", init=old) for cell in cells}
        self.supports: dict[tuple[int, int], Value] = {}
        self.refractory = support = Const(0)
        for (column, row), age in self.ages.items():
            aged = at_most(age + beat.elapsed, old)
            own = (x == column) & (y == row)
            near = (abs(x - column) <= beat.radius) & (abs(y - row) <= beat.radius)
            self.supports[column, row] = near & ~own & (aged <= beat.window)
            support = (support + self.supports[column, row])[: len(self.ages).bit_length()]
            self.refractory |= own & (aged < beat.refractory)
            m.d.sync += age.eq(Mux(beat.stamped & own, 0, aged))
        self.keeps = ((support >= beat.min_support) | beat.opening) & ~self.refractory
