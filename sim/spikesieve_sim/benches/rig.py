"""What the benches of the exported interfaces share: clock, reset, registers and the model."""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import RisingEdge, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from spikesieve_hw.core.port import Port
from spikesieve_hw.interfaces import Design
from spikesieve_hw.interfaces.registers import OFFSETS, TALLY
from spikesieve_sim.benches.core import willing

PERIOD_NS = 10


def pauses() -> Iterator[bool]:
    return (not go for go in willing(0.3))


def assert_same(got: Sequence[Any], expected: Sequence[Any]) -> None:
    for n, (a, b) in enumerate(zip(got, expected, strict=False)):
        assert a == b, f"output {n} is {a}, and the model's {b}"
    assert len(got) == len(expected), f"{len(got)} outputs, and {len(expected)} from the model"


class Judge:
    """The model of the core's port, with the counts that the registers should show."""

    def __init__(self, design: Design) -> None:
        self.port = Port(design.config, time_bits=design.parameters.time_width)
        self.counts = Counter(dict.fromkeys(TALLY.members, 0))

    def __call__(self, x: int, y: int, t: int) -> bool:
        verdict = self.port.judge(x, y, t)
        self.counts.update(
            events_in=1,
            events_kept=verdict.keep,
            events_late=verdict.late,
            events_outside=verdict.outside,
            clock_resets=verdict.restart,
        )
        return verdict.keep


class Rig:
    def __init__(self, dut: Any, design: Design) -> None:
        self.dut, self.design = dut, design
        self.edge = RisingEdge(dut.aclk)
        self.domain = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, "ns").start(start_high=False)
        if design.has_registers:
            self.lite = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **self.domain)

    async def clocks(self, count: int) -> None:
        await Timer(PERIOD_NS * count - 1, "ns")
        await self.edge

    async def settle(self) -> None:
        """Wait for as long as the core can take over a beat."""
        parameters = self.design.parameters
        await self.clocks(parameters.sweep_clocks + 3 * parameters.latency)

    async def reset(self) -> None:
        self.dut.aresetn.value = 0
        await self.clocks(random.randint(1, 3))
        self.dut.aresetn.value = 1
        await self.edge

    async def write(self, name: str, value: int) -> bool:
        """Whether the register took the value."""
        answer = await self.lite.write(OFFSETS[name], value.to_bytes(4, "little"))
        assert answer.resp in (AxiResp.OKAY, AxiResp.SLVERR)
        return answer.resp == AxiResp.OKAY

    async def read(self, name: str) -> int:
        answer = await self.lite.read(OFFSETS[name], 4)
        assert answer.resp == AxiResp.OKAY
        return int.from_bytes(answer.data, "little")

    async def check_counters(self, expected: Counter[str]) -> None:
        if self.design.has_registers:
            assert {name: await self.read(name) for name in expected} == dict(expected)
