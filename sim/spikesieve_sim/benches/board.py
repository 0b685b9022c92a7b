"""The board's design behind a pseudo-terminal, so that the real host code can drive it."""

import os
import select
import tty
from pathlib import Path
from typing import Any, NamedTuple

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, Timer

from spikesieve_sim import icarus

#: In the bench's folder, a link to the terminal. The bench ends when it is removed.
PORT = "port"


class Job(NamedTuple):
    divisor: int
    patience: int
    """After this many silent clocks the board has nothing more to say."""


class Line:
    def __init__(self, dut: Any, terminal: int, divisor: int) -> None:
        self.dut, self.terminal, self.divisor = dut, terminal, divisor
        self.silent = 0

    async def bits(self, count: float) -> None:
        """The host's clock is 1% slower than the board's."""
        await Timer(round(count * self.divisor * 10_100), "ps")

    async def send(self, byte: int) -> None:
        for bit in (0, *(byte >> n & 1 for n in range(8)), 1):
            self.dut.rx.value = bit
            await self.bits(1)
        self.silent = 0

    async def listen(self) -> None:
        while True:
            await FallingEdge(self.dut.tx)
            await self.bits(0.5)
            byte = 0
            for n in range(9):
                await self.bits(1)
                byte |= int(self.dut.tx.value) << n
            assert byte >> 8, "no stop bit"
            os.write(self.terminal, bytes([byte & 0xFF]))
            self.silent = 0


@cocotb.test()
async def serves_a_terminal(dut: Any) -> None:
    job = icarus.job()
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    line = Line(dut, ours, job.divisor)
    dut.rx.value, dut.aresetn.value = 1, 0
    Clock(dut.aclk, 10, "ns").start()
    await line.bits(2)
    dut.aresetn.value = 1
    cocotb.start_soon(line.listen())

    Path(PORT).symlink_to(os.ttyname(theirs))
    while Path(PORT).is_symlink():
        asleep = line.silent > job.patience
        if select.select([ours], [], [], 0.1 * asleep)[0]:
            for byte in os.read(ours, 4096):
                await line.send(byte)
        elif not asleep:
            await line.bits(10)
            line.silent += 10 * job.divisor
