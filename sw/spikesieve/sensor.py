"""A sensor's size. It stands apart from `events` so that `--help` need not load NumPy."""

from typing import NamedTuple

MAX_SIDE = 8192


class Sensor(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}×{self.height}"
