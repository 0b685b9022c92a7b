"""The hardware, as a study sees it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from spikesieve.errors import InputError
from spikesieve.events import Events, Mask
from spikesieve.filter.config import FilterConfig
from spikesieve_hw.export import export
from spikesieve_hw.parts import block_rams
from spikesieve_sim.engine import RtlEngine


class SimulatedGateware:
    def keep_masks(self, config: FilterConfig, recordings: Sequence[Events]) -> Iterator[Mask]:
        return map(RtlEngine(config).keep_mask, recordings)

    def export(self, config: FilterConfig, folder: Path) -> list[Path]:
        return export(config, folder)

    def block_rams(self, config: FilterConfig) -> int | None:
        try:
            return block_rams(config)
        except InputError:
            return None
