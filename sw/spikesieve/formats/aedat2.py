"""jAER's AEDAT 2.0: big-endian pairs of address and time. The chip decides the address's layout."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spikesieve.errors import InputError
from spikesieve.events import Events, make_events
from spikesieve.formats import base
from spikesieve.sensor import Sensor

RECORD = np.dtype([("address", ">u4"), ("t", ">u4")])
DVS128 = Sensor(128, 128)
IMU_WORDS = 7

# An address may start with "#" too, but holds a control byte before any line end.
_LINE = re.compile(rb"#(?:\r\n|[^\0-\x08\x0e-\x1f]{2,})")
_DAVIS_CHIPS = {
    "davis128": Sensor(128, 128),
    "davis208": Sensor(208, 192),
    "davis240": Sensor(240, 180),
    "sbret10": Sensor(240, 180),
    "davis346": Sensor(346, 260),
    "davis640": Sensor(640, 480),
    "dvs640": Sensor(640, 480),
}


class Reader(base.Reader):
    def _open(self) -> Sensor:
        lines = self._header(_LINE, b"#End Of ASCII Header")
        chips = (line.partition("AEChip:")[2].strip() for line in lines)
        chip = next(filter(None, chips), "").rpartition(".")[2]
        self.davis = not re.match("dvs128(?!0)|tmpdiff128", chip.lower())
        if not chip:  # old DVS128 files name none, and their addresses have 16 bits
            start = self.file.tell()
            data = self.file.read(base.BLOCK * RECORD.itemsize)
            self.file.seek(start)
            addresses = np.frombuffer(data, RECORD, len(data) // RECORD.itemsize)["address"]
            self.davis = bool((addresses >> 16).any())
        known = (size for name, size in _DAVIS_CHIPS.items() if name in chip.lower())
        sensor = next(known, self.hints.sensor) if self.davis else DVS128
        if sensor is None:
            named = f"the unknown chip {chip[:40]!r}" if chip else "no chip, and it is no DVS128"
            raise InputError(
                f"its header names {named}: if its addresses are laid out as a DAVIS's, "
                "give its size with --sensor (sensor=)"
            )
        self.chip = sensor
        return sensor

    def _decode(self) -> Iterator[Events]:
        unwrap = base.Unwrapper(32, late=base.JITTER_US)
        self.imu_words = 0
        for records in self._records(RECORD):
            address = records["address"].astype(np.uint32)
            other = self._davis_others(address) if self.davis else self._dvs128_others(address)
            t = unwrap(records["t"])
            if other.any():
                pixels = np.flatnonzero(~other)
                address, t = address.take(pixels), t.take(pixels)
            if self.davis:
                x, y, p = address >> 12 & 1023, address >> 22, address >> 11 & 1
            else:
                x, y, p = address >> 1 & 127, address >> 8, ~address & 1
            width, height = self.chip
            if len(t) and (x.max() >= width or y.max() >= height):
                n = int(((x >= width) | (y >= height)).argmax())
                raise InputError(
                    f"event {self.count + n} (address {address[n]:#x}, t={t[n]}) "
                    f"lies outside the {self.chip} sensor"
                )
            yield make_events(x=width - 1 - x, y=height - 1 - y, t=t, p=p)

    def _dvs128_others(self, address: NDArray[np.uint32]) -> NDArray[np.bool_]:
        sync = address & 0x8000 != 0
        self._tally("triggers", np.count_nonzero(sync))
        return sync

    def _davis_others(self, address: NDArray[np.uint32]) -> NDArray[np.bool_]:
        samples, imu = address >> 31 != 0, address & 0x8000_0C00 == 0x8000_0C00
        triggers = address & 0x8000_0400 == 0x400
        self._tally("frame samples", np.count_nonzero(samples) - np.count_nonzero(imu))
        self._tally("triggers", np.count_nonzero(triggers))
        whole, self.imu_words = divmod(self.imu_words + int(np.count_nonzero(imu)), IMU_WORDS)
        self._tally("IMU samples", whole)
        return samples | triggers
