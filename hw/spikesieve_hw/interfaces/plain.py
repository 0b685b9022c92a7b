"""The plain valid/ready stream, with a port for each field."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikesieve_hw.core import CoreParameters, StreamFilter


class PlainFilter(wiring.Component):
    """`StreamFilter`, with events from `in_*` to `out_*`.

    If the parameters have limits, each field of the setting is an input too.
    """

    def __init__(self, parameters: CoreParameters) -> None:
        self.filter = StreamFilter(parameters)
        self.event = self.filter.i.payload.shape()
        self.settings = self.filter.settings.shape() if parameters.limits else ()

        members: dict[str, wiring.Member] = {}
        for side, forward, backward in (("in", In, Out), ("out", Out, In)):
            members |= {f"{side}_{name}": forward(field.width) for name, field in self.event}
            members |= {f"{side}_valid": forward(1), f"{side}_ready": backward(1)}
        members |= {"clear": In(1)} | {name: In(field.width) for name, field in self.settings}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.filter = self.filter
        i, o = self.filter.i, self.filter.o
        m.d.comb += [i.valid.eq(self.in_valid), self.in_ready.eq(i.ready)]
        m.d.comb += [self.out_valid.eq(o.valid), o.ready.eq(self.out_ready)]
        m.d.comb += self.filter.clear.eq(self.clear)
        for name, _ in self.event:
            m.d.comb += i.payload[name].eq(getattr(self, f"in_{name}"))
            m.d.comb += getattr(self, f"out_{name}").eq(o.payload[name])
        for name, _ in self.settings:
            m.d.comb += self.filter.settings[name].eq(getattr(self, name))
        return m
