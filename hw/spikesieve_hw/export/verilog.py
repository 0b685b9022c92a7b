"""A block as one Verilog-2005 module with flat ports, the same on every machine."""

from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from amaranth import ClockDomain, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from spikesieve.errors import InputError
from spikesieve_hw import toolchain

SCRIPT = (
    "read_rtlil design.il",
    "proc -norom",
    "flatten -noscopeinfo",
    "delete t:$meminit_v2",  # nothing relies on a RAM's first contents
    'setattr -set ASYNC_REG "TRUE" w:*.synchroniser.stage*',
    "opt_expr -fine",
    "opt",
    "pmuxtree",  # a parallel multiplexer would become overlapping cases
    "techmap -map widths.v",
    "opt_clean -purge",
    "splitnets -driver",  # a net with several drivers can look like a loop
    "opt_clean -purge",
    "memory_collect",
    "attrmap -remove hdlname -remove src -remove unused_bits",
    "attrmap -remove module_not_derived -remove full_case",
    "attrmap -modattr -remove generator -remove top",
    "write_verilog design.v",
)


class Top(wiring.Component):
    """A block with a clock and a reset, under the flat names from which Vivado infers buses."""

    def __init__(self, block: wiring.Component) -> None:
        self.block = block
        self.inner = {
            "_".join(path): (member.flow, Value.cast(value))
            for path, member, value in block.signature.flatten(block)
        }
        self.ports = {"aclk": In(1), "aresetn": In(1)} | {
            name: flow(len(value)) for name, (flow, value) in self.inner.items()
        }
        super().__init__(self.ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.submodules.block = self.block
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        for name, (flow, value) in self.inner.items():
            port = getattr(self, name)
            m.d.comb += value.eq(port) if flow == In else port.eq(value)
        return m


def convert(top: Top, *, name: str) -> str:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "design.il").write_text(toolchain.netlist(top, name=name), encoding="utf-8")
        (folder / "widths.v").write_bytes((files(__package__) / "widths.v").read_bytes())
        toolchain.run("yosys", "-q", "-p", "; ".join(SCRIPT), cwd=folder)
        text = (folder / "design.v").read_text(encoding="utf-8")
    if f"module {name}(" not in text:  # Yosys had to escape it
        raise InputError(f"{name!r} is a reserved word in Verilog: choose another name")
    return text.partition("*/\n\n")[2]  # without the note of how Yosys was compiled
