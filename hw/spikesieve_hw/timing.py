"""Place and route a component by itself, between registers, and read what it costs."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from amaranth.hdl import Cat, ClockDomain, Module, Signal
from amaranth.lib.wiring import Component, In, Out
from joblib import Parallel, cpu_count, delayed

from spikesieve.errors import InputError
from spikesieve.progress import note, track
from spikesieve_hw import toolchain
from spikesieve_hw.core import CoreParameters
from spikesieve_hw.parts import Part

#: The names that nextpnr's report gives to LUTs, flip-flops and block RAMs, over all families.
RESOURCES = {
    "luts": ("TRELLIS_COMB", "ICESTORM_LC", "LUT4"),
    "flip_flops": ("TRELLIS_FF", "DFF"),
    "brams": ("DP16KD", "ICESTORM_RAM", "BSRAM"),
}


#: What nextpnr strives for, whether or not it can be met.
AIM_MHZ = 200

# Kept to four-input LUTs, an ECP5 design comes out both smaller and faster.
SYNTHESIS = {"ecp5": "synth_ecp5 -nowidelut", "ice40": "synth_ice40"}


class Timing(NamedTuple):
    fmax_mhz: float
    """The lower of `routed_mhz` and the block RAM's own limit."""
    routed_mhz: float
    luts: int
    """Every LUT in use, those of carry chains and LUT RAM included."""
    flip_flops: int
    brams: int
    critical_path: str

    def __str__(self) -> str:
        speed = f"{self.fmax_mhz:g} MHz"
        if self.fmax_mhz < self.routed_mhz:
            speed += f", the block RAM's own limit (the routing allows {self.routed_mhz:g} MHz)"
        size = f"{self.luts:,} LUTs, {self.flip_flops:,} flip-flops and {self.brams} block RAMs"
        return f"{speed}, in {size}."


class Harness(Component):
    """Registers on all of a component's ports, so that their paths are timed and need no pins."""

    def __init__(self, component: Component) -> None:
        self.component = component
        super().__init__({"clock": In(1), "serial": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.submodules.design = self.component
        ports = list(self.component.signature.flatten(self.component))
        inputs = Cat(sync.rst, *(value for _, member, value in ports if member.flow == In))
        outputs = Cat(value for _, member, value in ports if member.flow == Out)
        chain = Signal(len(inputs), reset_less=True)
        captured = Signal(len(outputs), reset_less=True, attrs={"keep": 1})
        m.d.sync += [chain.eq(Cat(self.serial, chain)), captured.eq(outputs)]
        m.d.comb += [sync.clk.eq(self.clock), inputs.eq(chain)]
        return m


def measure(
    component: Component,
    parameters: CoreParameters,
    part: Part,
    *,
    speed_grade: int = 6,
    seeds: int = 1,
) -> Timing:
    """Place and route a component that holds a core with these parameters: the median placement."""
    design = toolchain.netlist(Harness(component), name="top")
    limit = part.limit_mhz(parameters, speed_grade)
    device = _device(part, speed_grade)
    tool = f"nextpnr-{part.family}"
    toolchain.find(tool)  # before synthesis, which can take minutes
    note(f"Synthesising for {part.name}")
    netlist = toolchain.yosys(design, f"{SYNTHESIS[part.family]} -top top; write_json result")

    def place(seed: int) -> Timing:
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "top.json").write_text(netlist, encoding="utf-8")
            options = f"--freq {AIM_MHZ} --timing-allow-fail --seed {seed} --report report.json"
            toolchain.run(tool, *f"--json top.json {device} {options}".split(), cwd=folder)
            return read_report(folder / "report.json")

    jobs = Parallel(min(seeds, cpu_count()), prefer="threads", return_as="generator")
    placements = jobs(delayed(place)(seed) for seed in range(1, seeds + 1))
    timing = sorted(track(placements, "Placing and routing", total=seeds))[(seeds - 1) // 2]
    return timing._replace(fmax_mhz=min(timing.routed_mhz, limit))


def _device(part: Part, speed_grade: int) -> str:
    size = part.name.partition("-")[2]
    if part.family == "ecp5":
        return f"--{size} --package CABGA381 --speed {speed_grade}"
    if part.family == "ice40":
        return f"--{size} --package sg48"
    raise InputError(f"nextpnr has no timing model for the block RAM of {part.name}")


def read_report(path: Path) -> Timing:
    """The figures in the file that nextpnr writes with `--report`, for its slowest clock."""
    report = json.loads(path.read_text(encoding="utf-8"))
    used = {name: use["used"] for name, use in report["utilization"].items()}
    counts = {kind: sum(used.get(name, 0) for name in names) for kind, names in RESOURCES.items()}
    clock, figures = min(report["fmax"].items(), key=lambda item: item[1]["achieved"])
    mhz = round(figures["achieved"], 1)
    paths = (p["path"] for p in report["critical_paths"] if clock in p["from"] and clock in p["to"])
    steps: list[dict[str, Any]] = next(paths, [])
    nets = (
        f"{s['net']} ({s['delay']:.2f} ns)" for s in steps if s["type"] == "routing" and s["delay"]
    )
    return Timing(fmax_mhz=mhz, routed_mhz=mhz, critical_path="\n".join(nets), **counts)


def count_xilinx(component: Component) -> dict[str, int]:
    """What Yosys maps a component to on a 7-series part. There is no timing to go with it."""
    design = toolchain.netlist(component, name="top")
    script = "synth_xilinx -top top -flatten -noiopad; tee -q -o result stat -json"
    cells = json.loads(toolchain.yosys(design, script))["design"]["num_cells_by_type"]
    weights = {
        "luts": {r"LUT\d|INV|SRL.*|RAM(32|64)X1S": 1, "RAM(32|64)X1D": 2, "RAM(32|64)M": 4},
        "flip_flops": {"FD.E": 1},
        "brams": {"RAMB18E1": 1, "RAMB36E1": 2},
    }
    return {
        kind: sum(
            weight * count
            for pattern, weight in patterns.items()
            for cell, count in cells.items()
            if re.fullmatch(pattern, cell)
        )
        for kind, patterns in weights.items()
    }
