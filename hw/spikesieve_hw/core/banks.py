"""The map's storage: portable memories, or ECP5 blocks with their output registers."""

from amaranth.hdl import Array, Cat, ClockSignal, Const, Instance, Module, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out, Signature
from amaranth.utils import exact_log2

from spikesieve_hw.core.layout import MapLayout
from spikesieve_hw.core.pipeline import Pipeline


class Banks(Component):
    """Single-port memories that share their write data.

    Every clock each port reads its `word`, or writes `stamp` to it. What it read is on `old`
    `layout.read_clocks` later. A write reads the word's former value with `read_first`; without,
    which lets a block run faster, `old` is then undefined. The contents start undefined.
    """

    def __init__(self, layout: MapLayout, *, read_first: bool) -> None:
        self.layout, self.read_first = layout, read_first
        port = Signature(
            {"word": Out(range(layout.depth)), "write": Out(1), "old": In(layout.stamp_bits)}
        )
        super().__init__({"stamp": In(layout.stamp_bits), "ports": In(port).array(layout.banks)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self.layout.ram.placed:
            self._place(m)
        else:
            self._infer(m)
        return m

    def _infer(self, m: Module) -> None:
        for n, port in enumerate(self.ports):
            memory = Memory(shape=self.layout.stamp_bits, depth=self.layout.depth, init=[])
            m.submodules[f"bank{n}"] = memory
            write, read = memory.write_port(), memory.read_port()
            old = Signal.like(port.old, name=f"old{n}", reset_less=True)
            m.d.sync += old.eq(read.data)
            m.d.comb += [
                write.addr.eq(port.word),
                write.data.eq(self.stamp),
                write.en.eq(port.write),
                read.addr.eq(port.word),
                read.en.eq(1 if self.read_first else ~port.write),
                port.old.eq(old),
            ]

    def _place(self, m: Module) -> None:
        tiling = self.layout.tiling
        offset_bits = exact_log2(tiling.depth) - tiling.shared
        per_block = 2 if tiling.shared else 1
        words = [
            [Signal(len(self.stamp), name=f"bank{n}_page{page}") for page in range(tiling.pages)]
            for n in range(len(self.ports))
        ]
        for first in range(0, len(self.ports), per_block):
            for page in range(tiling.pages):
                for lane in range(tiling.lanes):
                    bits = slice(lane * tiling.width, (lane + 1) * tiling.width)
                    pins: dict[str, object] = {}
                    for half, port in enumerate(self.ports[first : first + per_block]):
                        pins |= self._pins(
                            "AB"[half],
                            address=port.word[:offset_bits] | half << offset_bits,
                            write=port.write & (port.word[offset_bits:] == page),
                            new=self.stamp[bits],
                            old=words[first + half][page][bits],
                        )
                    m.submodules[f"bank{first}_{page}_{lane}"] = Instance("DP16KD", **pins)

        for port, pages in zip(self.ports, words, strict=True):
            p = Pipeline(m, page=port.word[offset_bits:])
            p.skip_to(2)
            if tiling.pages > 1:
                p.step(old=Array(pages)[p.page])
            m.d.comb += port.old.eq(p.old if tiling.pages > 1 else pages[0])

    def _pins(
        self, side: str, *, address: Value, write: Value, new: Value, old: Value
    ) -> dict[str, object]:
        """One port of a DP16KD. Yosys can infer the block, but not its output register."""
        tiling = self.layout.tiling
        # The address is aligned to the top of 14 pins. At 18 bits the lowest two are byte enables.
        low = Const(0b11 if tiling.width == 18 else 0, 14 - exact_log2(tiling.depth))
        address, new = Cat(low, address, Const(0, 14)), Cat(new, Const(0, 18))
        return {
            f"p_DATA_WIDTH_{side}": tiling.width,
            f"p_REGMODE_{side}": "OUTREG",
            f"p_WRITEMODE_{side}": "READBEFOREWRITE" if self.read_first else "NORMAL",
            f"i_CLK{side}": ClockSignal(),
            f"i_CE{side}": Const(1),
            f"i_OCE{side}": Const(1),
            f"i_RST{side}": Const(0),
            f"i_WE{side}": write,
            **{f"i_CS{side}{n}": Const(0) for n in range(3)},
            **{f"i_AD{side}{n}": address[n] for n in range(14)},
            **{f"i_DI{side}{n}": new[n] for n in range(18)},
            **{f"o_DO{side}{n}": bit for n, bit in enumerate(old)},
        }
