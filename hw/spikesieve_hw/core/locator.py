"""From a cell's coordinates to its word, and to the banks that hold its neighbours."""

from collections.abc import Callable
from functools import partial
from itertools import product

from amaranth.hdl import Cat, Const, Module, Value
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import Component, In, Out
from amaranth.utils import ceil_log2, exact_log2

from spikesieve_hw.core.layout import MapLayout
from spikesieve_hw.core.parameters import FRONT_CLOCKS, CoreParameters
from spikesieve_hw.core.pipeline import Pipeline

DIVISION_CLOCKS = 4


def place_layout(layout: MapLayout) -> StructLayout:
    """A cell's word, and three bits for each column and each row of banks.

    `own` marks the cell's own, `near` those with a cell on the sensor and within the radius, and
    `beyond` those whose cell lies in the adjoining tile.
    """

    def axis(banks: int) -> StructLayout:
        return StructLayout({"own": banks, "near": banks, "beyond": banks})

    return StructLayout(
        {"word": range(layout.depth), "x": axis(layout.banks_x), "y": axis(layout.banks_y)}
    )


def tile_step(bank: int, side: int) -> int:
    """A neighbour in a tile's first half lies in the next tile, if it is not in the same one."""
    return 1 if bank < side // 2 else -1


class Locator(Component):
    """Takes a pixel every clock. Its `place` follows `FRONT_CLOCKS - 1` clocks later."""

    def __init__(self, parameters: CoreParameters) -> None:
        self.parameters = parameters
        super().__init__(
            {
                "x": In(parameters.x_width),
                "y": In(parameters.y_width),
                "radius": In(range(parameters.reach.radius + 1)),
                "place": Out(place_layout(parameters.layout)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = self.parameters.layout
        column = self._axis(m, "x", layout.columns, layout.banks_x, layout.tiles_x)
        row = self._axis(m, "y", layout.rows, layout.banks_y, layout.tiles_y)

        # Shifts and adds, since a hard multiplier is slower than the rest of the core.
        stride, bits = layout.stride, len(self.place.word)
        terms = [column, *(row << n for n in range(stride.bit_length()) if stride >> n & 1)]
        p = Pipeline(m)
        p.skip_to(1 + DIVISION_CLOCKS)
        while p.stage < FRONT_CLOCKS - 1:
            pairs = [terms[n : n + 2] for n in range(0, len(terms), 2)]
            p.step()
            terms = p.registers("sum", (sum(pair[1:], pair[0])[:bits] for pair in pairs))
        m.d.comb += self.place.word.eq(sum(terms[1:], terms[0]))
        return m

    def _axis(self, m: Module, name: str, cells: int, banks: int, tiles: int) -> Value:
        """Drive one axis of `place`, and return the tile along it, as the division leaves it."""
        side, reach = self.parameters.layout.side, self.parameters.reach.radius
        cell = getattr(self, name)[exact_log2(self.parameters.config.cell) :][: ceil_log2(cells)]
        p = Pipeline(m, rest=cell, radius=self.radius if self.parameters.limits else Const(reach))
        p.step()
        _divide(p, side)
        tile = p.tile[: ceil_log2(tiles)]
        p.step(first=tile == 0, last=tile == tiles - 1)

        def wraps(bank: int, offset: int) -> bool:
            return abs(bank + tile_step(bank, side) * side - offset) <= reach

        def close(bank: int, offset: int, radius: int) -> bool:
            return min((bank - offset) % side, (offset - bank) % side) <= radius

        p.step(
            wraps=Cat(_table(partial(wraps, b), p.offset) for b in range(banks)),
            close=Cat(_table(partial(close, b), p.offset, p.radius) for b in range(banks)),
        )
        border = Cat(p.last if tile_step(b, side) > 0 else p.first for b in range(banks))
        p.step(
            own=Cat(p.offset == b for b in range(banks)),
            near=p.close & ~(p.wraps & border),
            beyond=p.wraps & ~border,
        )
        axis = getattr(self.place, name)
        m.d.comb += [axis.own.eq(p.own), axis.near.eq(p.near), axis.beyond.eq(p.beyond)]
        return tile


def _divide(p: Pipeline, side: int) -> None:
    """Long division of `rest` into `tile` and `offset`, a few bits a stage, by table."""
    done = p.stage + DIVISION_CLOCKS
    if side.bit_count() == 1:
        p.add(tile=p.rest[exact_log2(side) :], offset=p.rest[: exact_log2(side)])
        p.skip_to(done)
        return
    p.add(tile=Const(0, 0), offset=Const(0, 0))
    while p.stage < done:
        left = len(p.rest) - -(-len(p.rest) // (done - p.stage))
        digit = p.rest[left:]
        dividend = Cat(digit, p.offset)
        p.step(
            tile=Cat(_table(lambda n: n // side, dividend, bits=len(digit)), p.tile),
            offset=_table(lambda n: n % side, dividend, bits=ceil_log2(side)),
            rest=p.rest[:left],
        )


def _table(function: Callable[..., int], *inputs: Value, bits: int = 1) -> Value:
    """A function of a few bits as plain logic, where arithmetic would become a carry chain."""
    cases = product(*(range(1 << len(value)) for value in inputs))
    results = [function(*case) for case in cases]
    index = Cat(reversed(inputs))
    return Cat(
        Const(sum((r >> bit & 1) << n for n, r in enumerate(results)), len(results)).bit_select(
            index, 1
        )
        for bit in range(bits)
    )
