"""The map's storage: portable memories, or ECP5 blocks with their output registers."""

from collections.abc import Iterable
from importlib.resources import files
from itertools import product

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out, Signature
from amaranth.utils import exact_log2

from spikesieve_hw.core.layout import MapLayout
from spikesieve_hw.core.pipeline import Pipeline

IDLE = Const(0)


def ecp5_model() -> str:
    """Verilog that lets a simulator run a core with hand-placed ECP5 blocks."""
    return files(__package__).joinpath("dp16kd.v").read_text(encoding="utf-8")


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
        blocks: dict[str, dict[str, object]] = {}
        for n, port in enumerate(self.ports):
            group, half = divmod(n, 2) if tiling.shared else (n, 0)
            p = Pipeline(m, word=port.word, stamp=self.stamp)
            writes = [port.write & (p.word[offset_bits:] == page) for page in range(tiling.pages)]
            if self.layout.paged:
                p.step()
                writes = p.registers("write", writes)
            address = Cat(p.word[:offset_bits] | Const(0, offset_bits), Const(half, 1))

            pages = [Signal.like(self.stamp, name=f"bank{n}_page{k}") for k in range(tiling.pages)]
            for page, lane in product(range(tiling.pages), range(tiling.lanes)):
                bits = slice(lane * tiling.width, (lane + 1) * tiling.width)
                pins = blocks.setdefault(f"block{group}_{page}_{lane}", self._pins("B"))
                pins |= self._pins(
                    "AB"[half], address, writes[page], p.stamp[bits], pages[page][bits]
                )

            p.add(page=p.word[offset_bits:])
            p.skip_to(p.stage + 2)
            p.add(old=pages[0])
            if self.layout.paged:
                p.step()
                p.step(old=_choose(p.registers("page", pages), p.page))
            p.skip_to(self.layout.read_clocks)
            m.d.comb += port.old.eq(p.old)
        for name, pins in blocks.items():
            m.submodules[name] = Instance("DP16KD", **pins)

    def _pins(
        self,
        side: str,
        address: Value = IDLE,
        write: Value = IDLE,
        new: Value = IDLE,
        old: Iterable[Value] = (),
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


def _choose(words: list[Value], index: Value) -> Value:
    for bit in index:
        pairs = (words[n : n + 2] for n in range(0, len(words), 2))
        words = [Mux(bit, pair[-1], pair[0]) for pair in pairs]
    return words[0]
