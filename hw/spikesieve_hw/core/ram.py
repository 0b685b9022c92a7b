"""Kinds of block RAM, and what a set of banks costs in each."""

from dataclasses import dataclass
from typing import NamedTuple


class Tiling(NamedTuple):
    """How blocks of one shape make up a bank: `lanes` side by side, and `pages` deep."""

    width: int
    depth: int
    lanes: int
    pages: int
    shared: bool
    """Whether two banks live in one block, with a port and a half each."""

    def blocks(self, banks: int) -> int:
        return (-(-banks // 2) if self.shared else banks) * self.lanes * self.pages


@dataclass(frozen=True, kw_only=True)
class Ram:
    shapes: tuple[tuple[int, int], ...]
    """The widths and depths that a block offers."""
    placed: bool = False
    """Whether the core instantiates ECP5 blocks itself, or leaves memories for synthesis to map."""

    def tiling(self, *, banks: int, depth: int, width: int) -> Tiling:
        """The fewest blocks, and among those the narrowest read multiplexer."""
        tilings = (
            Tiling(w, d, -(-width // w), -(-depth // d), self.placed and 2 * depth <= d)
            for w, d in self.shapes
        )
        return min(tilings, key=lambda tiling: (tiling.blocks(banks), tiling.pages))


_18_KBIT = ((18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384))

INFERRED = Ram(shapes=_18_KBIT)
ECP5 = Ram(shapes=_18_KBIT, placed=True)
ICE40 = Ram(shapes=((16, 256), (8, 512), (4, 1024), (2, 2048)))
