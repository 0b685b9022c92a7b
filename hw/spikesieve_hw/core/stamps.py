"""The timestamp map: every bank is read and compared in the same clock."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import Component, In, Out
from amaranth.utils import exact_log2

from spikesieve_hw.core.banks import Banks
from spikesieve_hw.core.locator import place_layout, tile_step
from spikesieve_hw.core.parameters import CoreParameters
from spikesieve_hw.core.pipeline import Pipeline


class StampMap(Component):
    """Does one of three operations each clock, and never stalls.

    An event, which is a `place` with an own cell, writes `now` there and reads the neighbours.
    `map_clocks` later, `support` has a bit for each that was at most `window` old, and `recent` has
    one if its own cell was less than `refractory` old. Ages must be below three epochs, and the two
    limits below one.

    A `probe` finds the banks in which a word was stamped in the epoch that starts `window` before
    `now`; with `wipe` it takes all of them. A `rewrite`, `probe_clocks` or more later, stamps those
    with `now`, except where an event got there in between. Probes may overlap only if no event
    comes until their rewrites, and each of those is punctual.
    """

    def __init__(self, parameters: CoreParameters) -> None:
        self.parameters = parameters
        layout = parameters.layout
        self.banks = Banks(layout, read_first=parameters.has_refractory)
        super().__init__(
            {
                "probe": In(1),
                "rewrite": In(1),
                "wipe": In(1),
                "place": In(place_layout(layout)),
                "now": In(layout.stamp_bits),
                "window": In(layout.stamp_bits),
                "refractory": In(layout.stamp_bits),
                "support": Out(layout.banks),
                "recent": Out(layout.banks),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.banks = banks = self.banks
        layout, place = self.parameters.layout, self.place
        bits = layout.stamp_bits
        p = Pipeline(
            m,
            reset=("probe", "rewrite", "clash"),
            probe=self.probe,
            rewrite=self.rewrite,
            wipe=self.wipe,
            now=self.now,
            own_x=place.x.own,
            own_y=place.y.own,
            near_x=place.x.near,
            near_y=place.y.near,
        )

        watching = Signal()
        watched = Signal.like(place.word, reset_less=True)
        p.hold(watching, self.probe, when=self.probe | self.rewrite)
        p.hold(watched, place.word, when=self.probe)
        p.step(
            clash=watching & (place.word == watched),
            bias=(self.window - self.now)[:bits],
            own_bias=(self.refractory + ~self.now)[:bits],
        )

        stale = Signal(layout.banks, reset_less=True)
        overtaken = Signal(layout.banks)
        own = _cross(p.own_x, p.own_y)
        m.d.sync += overtaken.eq(Mux(p.rewrite, 0, overtaken | Mux(p.clash, own, 0)))
        p.step(write=own | Mux(p.rewrite, stale & ~overtaken, 0))

        m.d.comb += banks.stamp.eq(p.now)
        for port, word, write in zip(banks.ports, self._words(m), p.write, strict=True):
            m.d.comb += [port.word.eq(word), port.write.eq(write)]

        # Each bank has a copy of the bias beside its adder. Loading only those that are needed
        # saves power, and keeps synthesis from merging the copies into one far-flung net.
        p.skip_to(p.stage + layout.read_clocks - 1)
        biases = [Signal(bits, name=f"bias{n}", reset_less=True) for n in range(layout.banks)]
        cells = zip(biases, _cross(p.near_x, p.near_y), _cross(p.own_x, p.own_y), strict=True)
        for bias, near, own in cells:
            chosen = Mux(own, p.own_bias, p.bias) if self.parameters.has_refractory else p.bias
            p.hold(bias, chosen, when=near)
        p.step()

        # The sum is the limit less the age. Only if that is not negative is it in the first epoch.
        sums = [port.old + bias for port, bias in zip(banks.ports, biases, strict=True)]
        own = _cross(p.own_x, p.own_y)
        p.step(
            low=Cat(total[bits - 2] for total in sums),
            high=Cat(total[bits - 1] for total in sums),
            neighbours=_cross(p.near_x, p.near_y) & ~own,
            own=own,
        )

        hits = ~(p.low | p.high)
        p.hold(stale, hits | p.wipe.replicate(layout.banks), when=p.probe)
        p.step(support=hits & p.neighbours, recent=hits & p.own)

        assert p.stage == self.parameters.map_clocks
        m.d.comb += self.support.eq(p.support)
        if self.parameters.has_refractory:
            m.d.comb += self.recent.eq(p.recent)
        return m

    def _words(self, m: Module) -> list[Value]:
        """Each bank's address, two clocks after `place`."""
        layout, place = self.parameters.layout, self.place
        split = exact_log2(layout.stride) if layout.padded else 0

        def moved(word: Value, beyond: Value, bank: int, stride: int) -> Value:
            step = tile_step(bank, layout.side) * stride % (1 << len(word))
            return (word + Mux(beyond, step, 0))[: len(word)]

        p = Pipeline(m, column=place.word[:split], beyond=place.x.beyond)
        row, stride = place.word[split:], layout.stride >> split
        p.step()
        rows = p.registers("row", (moved(row, b, y, stride) for y, b in enumerate(place.y.beyond)))
        words = [
            Cat(moved(p.column, beyond, x, 1), row) if layout.padded else moved(row, beyond, x, 1)
            for row in rows
            for x, beyond in enumerate(p.beyond)
        ]
        p.step()
        return p.registers("word", words)


def _cross(x: Value, y: Value) -> Value:
    """One bit for each bank, row by row: whether both its column and its row are marked."""
    return Cat(Mux(row, x, 0)[: len(x)] for row in y)
