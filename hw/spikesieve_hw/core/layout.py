"""Where each cell of the timestamp map is stored."""

from dataclasses import dataclass

from amaranth.utils import ceil_log2

from spikesieve_hw.core.ram import Ram, Tiling


@dataclass(frozen=True, kw_only=True)
class MapLayout:
    """The map, cut into square tiles. A bank holds the same cell of every tile.

    Cell (x, y) is word `y // side * stride + x // side` of bank `(x % side, y % side)`. A
    neighbourhood is no wider than a tile, so it has at most one cell in each bank.
    """

    columns: int
    rows: int
    side: int
    padded: bool
    """Whether a row of tiles takes a power of two of words, which saves each bank an adder."""
    stamp_bits: int
    ram: Ram

    @property
    def banks_x(self) -> int:
        return min(self.side, self.columns)

    @property
    def banks_y(self) -> int:
        return min(self.side, self.rows)

    @property
    def banks(self) -> int:
        return self.banks_x * self.banks_y

    @property
    def tiles_x(self) -> int:
        return -(-self.columns // self.side)

    @property
    def tiles_y(self) -> int:
        return -(-self.rows // self.side)

    @property
    def stride(self) -> int:
        return 1 << ceil_log2(self.tiles_x) if self.padded else self.tiles_x

    @property
    def depth(self) -> int:
        return self.stride * self.tiles_y

    @property
    def tiling(self) -> Tiling:
        return self.ram.tiling(banks=self.banks, depth=self.depth, width=self.stamp_bits)

    @property
    def blocks(self) -> int:
        return self.tiling.blocks(self.banks)

    @property
    def paged(self) -> bool:
        """Whether the core itself joins several blocks, which may lie far apart, into a bank."""
        return self.ram.placed and self.tiling.pages > 1

    @property
    def read_clocks(self) -> int:
        """The block and its output register; if paged, also the way there, back, and the choice.

        With many banks, the way back takes a clock even if they are not paged.
        """
        return 5 if self.paged else 2 + (self.ram.placed and self.banks > 36)
