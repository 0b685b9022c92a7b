"""From the port's time, which wraps and may step back, to a time that only ever advances."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib.wiring import Component, In, Out

from spikesieve_hw.core.parameters import FRONT_CLOCKS, CoreParameters
from spikesieve_hw.core.pipeline import Pipeline


class Timebase(Component):
    """Keeps virtual time, in ticks modulo the range of a stamp.

    `now` follows the events' time, but crosses a gap of more than `span_ticks` in a step of
    `span_ticks + 1`, which no verdict can tell from the true gap. The same step makes every stamp
    too old, so it also clears the map: after `clear`, and at a `restart` of the sensor's clock.
    A `late` event leaves `now` where it is. `opening` marks events of the first `window` ticks.

    Takes a beat every clock. The outputs follow `FRONT_CLOCKS - 1` clocks later.
    """

    def __init__(self, parameters: CoreParameters) -> None:
        self.parameters = parameters
        super().__init__(
            {
                "event": In(1),
                "clear": In(1),
                "t": In(parameters.time_width),
                "window": In(parameters.span_ticks.bit_length()),
                "now": Out(parameters.layout.stamp_bits),
                "late": Out(1),
                "restart": Out(1),
                "opening": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        span, shift = self.parameters.span_ticks, self.parameters.tick_shift
        span_bits = span.bit_length()
        p = Pipeline(
            m,
            reset=("event", "clear", "late", "restart", "moves", "advance"),
            event=self.event,
            clear=self.clear,
            t=self.t,
            window=self.window,
        )
        p.step()

        unset = Signal(init=1)
        previous = Signal.like(self.t, reset_less=True)
        m.d.sync += unset.eq((unset | p.clear) & ~p.event)
        p.hold(previous, p.t, when=p.event)
        p.step(first=unset | p.clear, change=(p.t - previous)[: len(self.t)])

        behind = self._find_late(m, p)
        latest = Signal.like(self.t, reset_less=True)
        moves = p.event & ~behind
        p.hold(latest, p.t, when=moves)
        p.step(
            moves=moves,
            late=p.event & behind,
            gap=(p.t[shift:] - latest[shift:])[: len(latest) - shift],
            backwards=(p.t - latest)[len(latest) - 1],
        )

        tick = latest[shift:]
        p.step(
            far=p.first | p.backwards | p.gap[span_bits:].any(),
            above=p.gap[:span_bits] > span,
            gap=p.gap[:span_bits],
            restart=p.moves & p.backwards & ~p.first,
            small=tick[span_bits:] == 0,
            early=tick[:span_bits] <= p.window,
        )

        # Once time has left the first window, a wrap of the port's time must not open it again.
        young = Signal()
        still_young = p.small & (young | p.first | p.restart)
        p.hold(young, still_young, when=p.event)
        shortened = Mux(p.far | p.above, span + 1, p.gap)
        p.step(advance=Mux(p.moves, shortened, 0), opening=still_young & p.early)

        m.d.sync += self.now.eq(self.now + p.advance)
        p.step()
        assert p.stage == FRONT_CLOCKS - 1
        m.d.comb += [self.late.eq(p.late), self.restart.eq(p.restart)]
        if self.parameters.config.open_start:
            m.d.comb += self.opening.eq(p.opening)
        return m

    def _find_late(self, m: Module, p: Pipeline) -> Value:
        """Two stages that say whether an event is late.

        That depends on the latest time, which depends on whether the last event was late. To keep
        this loop short it holds only how far the last event was behind, which is a small number.
        """
        late_us = self.parameters.late_us
        bits = late_us.bit_length()
        change, high = p.change[: bits + 1].as_signed(), p.change[bits:]
        p.step(ones=high.all(), zeros=~high.any(), change=change, slack=change + late_us)

        negative = Signal(reset_less=True)
        tolerable = Signal(reset_less=True)
        behind = negative & tolerable
        lead = Signal(range(-late_us, 0), reset_less=True)
        # Choosing after the adders, not before them, takes a level of logic out of the loop.
        total = Mux(behind, lead + p.change, p.change)
        slack = Mux(behind, lead + p.slack, p.slack)
        p.hold(lead, total, when=p.event)
        p.hold(negative, total[-1], when=p.event)
        p.hold(tolerable, Mux((p.ones | p.zeros) & ~p.first, ~slack[-1], 0), when=p.event)
        p.step()
        return behind
