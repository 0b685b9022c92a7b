"""The register table, and the AXI4-Lite subordinate that serves it.

The gateware, the C header and the table in the docs all come from `REGISTERS`.
"""

from typing import Any, Literal, NamedTuple

from amaranth import Array, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spikesieve.filter.config import FilterConfig
from spikesieve_hw.core import Core, Limits
from spikesieve_hw.interfaces import axi

IDENTITY = 0x53_53_56_01  # "SSV", and the version of this table
CLEAR_MAP, CLEAR_COUNTERS = 1, 2


class Register(NamedTuple):
    offset: int
    name: str
    access: Literal["r", "w", "rw"]
    meaning: str


REGISTERS = (
    Register(0x00, "id", "r", f"0x{IDENTITY:08X}; the low byte is the version of this map"),
    Register(0x04, "bypass", "rw", "1 passes every event, while the map stays up to date"),
    Register(0x08, "clear", "w", "Bit 0 empties the map, and bit 1 zeroes the counters"),
    Register(0x10, "window_us", "rw", "0 to MAX_WINDOW_US"),
    Register(0x14, "refractory_us", "rw", "0 to MAX_REFRACTORY_US"),
    Register(0x18, "radius", "rw", "1 to MAX_RADIUS, and enough for MIN_SUPPORT"),
    Register(0x1C, "min_support", "rw", "1 to the number of neighbours at RADIUS"),
    Register(0x20, "max_window_us", "r", "Set by --max-window"),
    Register(0x24, "max_refractory_us", "r", "Set by --max-refractory"),
    Register(0x28, "max_radius", "r", "Set by --max-radius"),
    Register(0x2C, "width", "r", "Set by --sensor"),
    Register(0x30, "height", "r", "Set by --sensor"),
    Register(0x34, "tick_us", "r", "Set by --tick"),
    Register(0x38, "cell", "r", "Set by --cell"),
    Register(0x3C, "open_start", "r", "Set by --open-start"),
    Register(0x40, "events_in", "r", "Events that came in"),
    Register(0x44, "events_kept", "r", "Events that went out"),
    Register(0x48, "events_late", "r", "Events up to 10 ms older than the latest one"),
    Register(0x4C, "events_outside", "r", "Events off the sensor"),
    Register(0x50, "events_untimed", "r", "Events before the first time word"),
    Register(0x54, "clock_resets", "r", "Steps back in time of more than 10 ms"),
)
OFFSETS = {register.name: register.offset for register in REGISTERS}

#: A bit for each counter, high in the clock in which it should count.
TALLY = data.StructLayout({r.name: 1 for r in REGISTERS if r.offset >= OFFSETS["events_in"]})


def constants(config: FilterConfig, limits: Limits) -> dict[str, int]:
    """The registers that describe a build."""
    built_in = ("width", "height", "tick_us", "cell", "open_start")
    return {
        "id": IDENTITY,
        "max_window_us": limits.window_us,
        "max_refractory_us": limits.refractory_us,
        "max_radius": limits.radius,
        **{name: int(getattr(config, name)) for name in built_in},
    }


class Registers(wiring.Component):
    """`REGISTERS` behind AXI4-Lite.

    A write takes effect in the clock in which its response appears. SLVERR answers a value out
    of range, a write of part of a word, and an access that the table doesn't allow; such a write
    changes nothing. No output depends on an input within a clock.
    """

    def __init__(self, config: FilterConfig, limits: Limits, settings: data.Layout) -> None:
        self.config, self.limits = config, limits
        initial = {name: getattr(config, name) for name, _ in settings if name != "bypass"}
        super().__init__(
            {
                "bus": In(axi.LITE),
                "settings": Out(settings, init=initial),
                "clear": Out(1),  # high for one clock
                "tally": In(TALLY),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        zero_counters = self._write(m)

        tally = Signal(TALLY)
        m.d.sync += tally.eq(self.tally)
        values: dict[str, Any] = dict(constants(self.config, self.limits))
        for name, _ in TALLY:
            values[name] = counter = Signal(32, name=name)
            with m.If(zero_counters):
                m.d.sync += counter.eq(0)
            with m.Elif(tally[name]):
                m.d.sync += counter.eq(counter + 1)

        self._read(m, values | {r.name: self.settings[r.name] for r in _with_access("rw")})
        return m

    def _in_range(self, value: Signal) -> dict[str, Value]:
        """Whether each register may take `value`. The setting is always a valid `FilterConfig`."""
        limits, settings = self.limits, self.settings
        neighbours = Array(Const((2 * r + 1) ** 2 - 1, 7) for r in range(limits.radius + 1))

        def at_most(most: int) -> Value:
            bits = most.bit_length()
            return ~value[bits:].any() & (value[:bits] <= most)

        return {
            "bypass": at_most(1),
            "clear": at_most(CLEAR_MAP | CLEAR_COUNTERS),
            "window_us": at_most(limits.window_us),
            "refractory_us": at_most(limits.refractory_us),
            "radius": at_most(limits.radius) & (settings.min_support <= neighbours[value[:3]]),
            "min_support": at_most(127)
            & value[:7].any()
            & (value[:7] <= neighbours[settings.radius]),
        }

    def _write(self, m: Module) -> Signal:
        """Serve the write channels. Returns the pulse that zeroes the counters."""
        bus = self.bus
        address = Signal(axi.ADDRESS_BITS - 2, reset_less=True, name="write_address")
        value = Signal(32, reset_less=True, name="write_value")
        whole = Signal(reset_less=True)
        zero_counters = Signal()

        in_range = self._in_range(value)
        allowed = Signal(data.StructLayout(dict.fromkeys(in_range, 1)), reset_less=True)
        for name, ok in in_range.items():
            m.d.sync += allowed[name].eq(whole & (address == OFFSETS[name] // 4) & ok)

        m.d.comb += bus.wready.eq(bus.awready)
        m.d.sync += [bus.awready.eq(0), self.clear.eq(0), zero_counters.eq(0)]
        with m.FSM(name="write"):
            with m.State("wait"), m.If(bus.awvalid & bus.wvalid):
                m.d.sync += [address.eq(bus.awaddr[2:]), value.eq(bus.wdata)]
                m.d.sync += [whole.eq(bus.wstrb.all()), bus.awready.eq(1)]
                m.next = "check"
            with m.State("check"):
                m.next = "apply"
            with m.State("apply"):
                for register in _with_access("rw"):
                    with m.If(allowed[register.name]):
                        m.d.sync += self.settings[register.name].eq(value)
                with m.If(allowed.clear):
                    m.d.sync += [self.clear.eq(value[0]), zero_counters.eq(value[1])]
                response = Mux(allowed.as_value().any(), axi.OKAY, axi.SLVERR)
                m.d.sync += [bus.bresp.eq(response), bus.bvalid.eq(1)]
                m.next = "respond"
            with m.State("respond"), m.If(bus.bready):
                m.d.sync += bus.bvalid.eq(0)
                m.next = "wait"
        return zero_counters

    def _read(self, m: Module, values: dict[str, Any]) -> None:
        bus = self.bus
        readable = _with_access("r", "rw")
        chosen = Signal(len(readable), reset_less=True)
        word = Const(0, 32)
        for n, register in enumerate(readable):
            m.d.sync += chosen[n].eq(bus.araddr[2:] == register.offset // 4)
            word |= Mux(chosen[n], values[register.name], 0)

        m.d.sync += bus.arready.eq(bus.arvalid & ~bus.arready & ~bus.rvalid)
        with m.If(bus.arready):
            response = Mux(chosen.any(), axi.OKAY, axi.SLVERR)
            m.d.sync += [bus.rdata.eq(word), bus.rresp.eq(response), bus.rvalid.eq(1)]
        with m.Elif(bus.rready):
            m.d.sync += bus.rvalid.eq(0)


def _with_access(*kinds: str) -> list[Register]:
    return [register for register in REGISTERS if register.access in kinds]


def attach(m: Module, bus: Any, core: Core, *, keep: Value, untimed: Value) -> None:
    """Put `core` under the control of registers on `bus`.

    Of the beat at `core.o`, `keep` says that it will leave the block, and `untimed` that it holds
    an event that the core was not asked to judge.
    """
    parameters = core.parameters
    m.submodules.registers = registers = Registers(
        parameters.config, parameters.reach, core.settings.shape()
    )
    wiring.connect(m, wiring.flipped(bus), registers.bus)
    m.d.comb += core.settings.eq(registers.settings)

    clear_due = Signal()
    m.d.comb += core.i.payload.clear.eq(registers.clear | clear_due)
    m.d.sync += clear_due.eq(core.i.payload.clear & ~(core.i.valid & core.i.ready))

    verdict, tally = core.o.payload, registers.tally
    is_event = verdict.event | untimed
    with m.If(core.o.valid & core.o.ready):
        m.d.comb += [
            tally.events_in.eq(is_event),
            tally.events_kept.eq(is_event & keep),
            tally.events_late.eq(verdict.late),
            tally.events_outside.eq(verdict.outside),
            tally.events_untimed.eq(untimed),
            tally.clock_resets.eq(verdict.restart),
        ]
