"""Sweeps the map in idle clocks, so that no stamp grows old enough to look new."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib.wiring import Component, In, Out

from spikesieve_hw.core.parameters import CoreParameters
from spikesieve_hw.core.pipeline import Pipeline


class Scrubber(Component):
    """Gives each word of the map a `probe` and then a `rewrite`, in clocks that are not `taken`.

    It has one word under way at a time. While `urgent` promises that no clock will be taken, it
    overlaps them, and needs two clocks a word. A sweep begins at `start`, which must wait for
    `done`. One also begins at reset, with `wipe` set.
    """

    def __init__(self, parameters: CoreParameters) -> None:
        self.parameters = parameters
        super().__init__(
            {
                "start": In(1),
                "taken": In(1),
                "urgent": In(1),
                "probe": Out(1),
                "rewrite": Out(1),
                "word": Out(range(parameters.layout.depth)),
                "wipe": Out(1, init=1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        cursor = Signal.like(self.word)
        more = Signal(init=1)  # words are left to probe
        due = Signal()  # a rewrite is waiting for a clock
        due_word = Signal.like(self.word, reset_less=True)
        quiet = Signal(init=1)  # no word is under way

        m.d.comb += [
            self.rewrite.eq(due & ~self.taken),
            self.probe.eq(more & ~due & ~self.taken & (quiet | self.urgent)),
            self.word.eq(Mux(due, due_word, cursor)),
        ]

        p = Pipeline(m, reset=("probe",), probe=self.probe, word=cursor)
        under_way = []
        for _ in range(self.parameters.probe_clocks - 1):
            p.step()
            under_way.append(p.probe)
        p.hold(due_word, p.word, when=p.probe)
        m.d.sync += [
            due.eq(p.probe | due & self.taken),
            quiet.eq(~self.probe & ~Cat(under_way).any() & ~(due & self.taken)),
            self.done.eq(~more & quiet & ~self.start),
        ]

        last = cursor == self.parameters.layout.depth - 1
        with m.If(self.probe):
            m.d.sync += [cursor.eq(Mux(last, 0, cursor + 1)), more.eq(~last)]
        with m.If(~more):
            m.d.sync += [more.eq(self.start), self.wipe.eq(0)]
        return m
