"""Everything that decides what gateware is generated."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Literal

from amaranth.lib import data, wiring

from spikesieve.errors import InputError
from spikesieve.filter.config import MAX_DURATION_US, FilterConfig
from spikesieve_hw.core import CoreParameters, Limits
from spikesieve_hw.core.buffer import DEPTH
from spikesieve_hw.core.core import VERDICT
from spikesieve_hw.core.parameters import MAX_RADIUS
from spikesieve_hw.interfaces import axi, words
from spikesieve_hw.interfaces.aer import AerBus, AerFilter
from spikesieve_hw.interfaces.evt import EvtFilter, tag_layout
from spikesieve_hw.interfaces.plain import PlainFilter
from spikesieve_hw.parts import Part

MAX_FIFO_DEPTH = 65_536
MAX_USER_BITS = 256

#: The interfaces that each option belongs to.
_SCOPE = {
    "swap_halves": ("evt21",),
    "user_bits": ("evt2", "evt21"),
    "fifo_depth": ("evt2", "evt21"),
    "aer_layout": ("aer",),
    "req_active_low": ("aer",),
    "ack_active_low": ("aer",),
    "clock_hz": ("aer",),
}


@dataclass(frozen=True)
class Design:
    """A filter behind an interface.

    The bus interfaces have registers, which start at `config`, unless they are `fixed`. The plain
    stream is fixed unless a limit is given. A limit that is not given leaves some headroom.
    """

    config: FilterConfig
    _: KW_ONLY
    interface: Literal["stream", "evt2", "evt21", "aer"] = "stream"
    max_window_us: int | None = None
    max_radius: int | None = None
    max_refractory_us: int | None = None
    fixed: bool = False
    swap_halves: bool = False
    user_bits: int = 1
    fifo_depth: int = 0
    aer_layout: str | None = None
    req_active_low: bool = False
    ack_active_low: bool = False
    clock_hz: int = 100_000_000

    def __post_init__(self) -> None:
        if self.interface not in ("stream", "evt2", "evt21", "aer"):
            raise InputError(
                f"interface must be stream, evt2, evt21 or aer, not {self.interface!r}"
            )
        for field in fields(self):
            scope = _SCOPE.get(field.name, (self.interface,))
            if self.interface not in scope and getattr(self, field.name) != field.default:
                raise InputError(f"{field.name} needs the interface {' or '.join(scope)}")
        if self.fixed and self._has_a_limit:
            raise InputError("a fixed setting has no limits: leave out --fixed or the --max- flags")
        for name, least, most in (
            ("user_bits", 1, MAX_USER_BITS),
            ("fifo_depth", 0, MAX_FIFO_DEPTH),
            ("clock_hz", 1_000_000, 1_000_000_000),
        ):
            if not least <= getattr(self, name) <= most:
                raise InputError(
                    f"{name} must be from {least:,} to {most:,}, not {getattr(self, name):,}"
                )

        width, height = self.addressable
        if self.config.width > width or self.config.height > height:
            raise InputError(
                f"{self.interface} addresses reach {width}×{height} pixels, "
                f"too few for a {self.config.sensor} sensor"
            )
        _ = self.parameters  # the core refuses what it can't build

    @property
    def _has_a_limit(self) -> bool:
        return (self.max_window_us, self.max_radius, self.max_refractory_us) != (None, None, None)

    @property
    def has_registers(self) -> bool:
        return self.interface != "stream" and not self.fixed

    @property
    def limits(self) -> Limits | None:
        if not (self.has_registers or self._has_a_limit):
            return None

        def time(given: int | None, setting: int) -> int:
            return min(max(2 * setting, 1000), MAX_DURATION_US) if given is None else given

        config = self.config
        radius = min(config.radius + 1, MAX_RADIUS) if self.max_radius is None else self.max_radius
        return Limits(
            window_us=time(self.max_window_us, config.window_us),
            radius=radius,
            refractory_us=time(self.max_refractory_us, config.refractory_us),
        )

    @property
    def word_format(self) -> words.WordFormat:
        return words.WordFormat(vector=self.interface == "evt21", swap_halves=self.swap_halves)

    @property
    def aer_bus(self) -> AerBus:
        return AerBus(
            layout=AerBus.packed(self.config.sensor)
            if self.aer_layout is None
            else self.aer_layout,
            req_active_low=self.req_active_low,
            ack_active_low=self.ack_active_low,
        )

    @property
    def addressable(self) -> tuple[int, int]:
        """How many columns and rows the interface can name."""
        if self.interface in ("evt2", "evt21"):
            return words.MAX_SIDE, words.MAX_SIDE
        layout = self.aer_bus.layout
        return 2 ** layout.count("x"), 2 ** layout.count("y")

    @property
    def parameters(self) -> CoreParameters:
        time_bits = coordinate_bits = None
        if self.interface == "aer":
            coordinate_bits = max(1, (max(self.addressable) - 1).bit_length())
        elif self.interface != "stream":
            # A pixel of an EVT2.1 mask may lie beyond column 2047, and must not wrap to column 0.
            time_bits, coordinate_bits = words.TIME_BITS, 11 + self.word_format.vector
        return CoreParameters(
            self.config, limits=self.limits, time_bits=time_bits, coordinate_bits=coordinate_bits
        )

    @property
    def _beat(self) -> data.StructLayout:
        return axi.beat_layout(self.word_format.bits, self.user_bits)

    @property
    def _tag_bits(self) -> int:
        """How much of its input the interface has the core carry."""
        if self.interface == "aer":
            return len(self.aer_bus.layout)
        if self.interface == "stream":
            parameters = self.parameters
            return parameters.x_width + parameters.y_width + parameters.time_width + 1
        return tag_layout(self.word_format, self._beat).size

    def fit(self, part: Part) -> CoreParameters:
        """The parameters for a part, which must hold the map beside this interface's buffers."""
        buffers = [(self.fifo_depth, self._beat.size)]
        if part.family == "ice40":  # with no LUT RAM, the core's own buffer takes blocks too
            buffers += [(DEPTH, VERDICT.size), (DEPTH, self._tag_bits)]
        tilings = (part.ram.tiling(banks=1, depth=depth, width=width) for depth, width in buffers)
        return part.fit(self.parameters, reserved=sum(tiling.blocks(1) for tiling in tilings))

    def block(self, parameters: CoreParameters | None = None) -> wiring.Component:
        """The gateware, in the `sync` domain. `parameters` are these, fitted to a part."""
        parameters = parameters or self.parameters
        if self.interface == "stream":
            return PlainFilter(parameters)
        if self.interface == "aer":
            return AerFilter(parameters, self.aer_bus, clock_hz=self.clock_hz)
        return EvtFilter(
            parameters, self.word_format, user_bits=self.user_bits, fifo_depth=self.fifo_depth
        )
