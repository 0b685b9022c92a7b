"""Where a beat's tag waits for its verdict, and both wait for the consumer."""

from amaranth.hdl import Cat, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import stream
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out
from amaranth.utils import exact_log2

DEPTH = 32

#: `room` takes this long to stop the input, during which more beats can come.
HEADROOM = 4


class Buffer(Component):
    """Pairs the nth `tag` with the nth `verdict`, and offers them two clocks after the latter.

    A beat has its slot from the clock at which it is `admitted`, so that nothing in between ever
    has to wait for the consumer. A beat may be admitted only a clock after `room` was high.
    """

    def __init__(self, *, tag: ShapeLike, verdict: StructLayout) -> None:
        super().__init__(
            {
                "room": Out(1),
                "admitted": In(1),
                "tag": In(tag),
                "judged": In(1),
                "verdict": In(verdict),
                "o": Out(stream.Signature(StructLayout({**verdict.members, "tag": tag}))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        head = Signal(range(DEPTH))  # the next slot to admit to
        middle = Signal(range(DEPTH))  # the next to be judged
        tail = Signal(range(DEPTH))  # the next to be offered
        vacant = ~self.o.valid | self.o.ready
        with m.If(self.admitted):
            m.d.sync += head.eq(head + 1)
        with m.If(self.judged):
            m.d.sync += middle.eq(middle + 1)

        def stored(name: str, value: Value, slot: Signal) -> Value:
            # The next slot is always free, so it is written every clock. What a read of it
            # returns is never used, and synthesis need not add logic to define it.
            memory = Memory(shape=len(value), depth=DEPTH, init=[], attrs={"no_rw_check": 1})
            m.submodules[name] = memory
            write, read = memory.write_port(), memory.read_port()
            m.d.comb += [write.addr.eq(slot), write.data.eq(value), write.en.eq(1)]
            m.d.comb += [read.addr.eq(tail), read.en.eq(vacant)]
            return read.data

        tag = Value.cast(self.tag)
        verdict = stored("verdicts", self.verdict.as_value(), middle)
        m.d.comb += self.o.payload.eq(Cat(verdict, stored("tags", tag, head) if len(tag) else tag))

        # Comparing `tail` with `middle` would be too slow to follow the consumer's `ready`.
        waiting = Signal(range(DEPTH))
        filled = Signal()
        fetched = vacant & filled
        with m.If(self.judged != fetched):
            m.d.sync += [
                waiting.eq(waiting + Mux(self.judged, 1, -1)),
                filled.eq(self.judged | waiting[1:].any()),
            ]
        with m.If(fetched):
            m.d.sync += tail.eq(tail + 1)
        with m.If(vacant):
            m.d.sync += self.o.valid.eq(filled)
        m.d.sync += self.room.eq(~(head - tail)[exact_log2(HEADROOM) : len(head)].all())
        return m
