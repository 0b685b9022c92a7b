"""The filter on an AXI4-Stream of EVT2 or EVT2.1 words. `words.WordModel` is its plain twin."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from spikesieve_hw.core import Core, CoreParameters
from spikesieve_hw.interfaces import axi, registers
from spikesieve_hw.interfaces.words import CD_ON, TIME_HIGH, WordFormat

HEAD = data.StructLayout({"y": 11, "x": 11, "time_low": 6, "kind": 4})


def _word(form: WordFormat, beat: data.View) -> data.View:
    """The beat's data as `head` and, in EVT2.1, `mask`."""
    fields = {"head": data.Field(HEAD, form.head_shift)}
    if form.vector:
        fields["mask"] = data.Field(32, 32 - form.head_shift)
    return data.View(data.FlexibleLayout(form.bits, fields), beat.tdata)


def _is_event_word(form: WordFormat, beat: data.View) -> Value:
    return beat.tkeep.all() & (_word(form, beat).head.kind <= CD_ON)


def _is_time_word(form: WordFormat, beat: data.View) -> Value:
    return beat.tkeep.all() & (_word(form, beat).head.kind == TIME_HIGH)


def _at_least(bits: Value, most: int) -> list[Value]:
    """Item n says whether at least n bits are set. A tree, since a carry chain is slower."""
    if len(bits) == 1:
        return [Const(1), bits, *[Const(0)] * (most - 1)]
    half = len(bits) // 2
    low, high = _at_least(bits[:half], most), _at_least(bits[half:], most)
    return [reduce(or_, (low[k] & high[n - k] for k in range(n + 1))) for n in range(most + 1)]


def _lowest(bits: Value) -> Value:
    """The position of the lowest set bit."""
    if len(bits) == 2:
        return ~bits[0]
    low, high = bits[: len(bits) // 2], bits[len(bits) // 2 :]
    return Cat(Mux(low.any(), _lowest(low), _lowest(high)), ~low.any())


def _piece_layout(form: WordFormat, beat: data.StructLayout) -> data.StructLayout:
    return data.StructLayout(
        {
            "beat": beat,
            "pixel": 1,  # the piece stands for an event,
            "offset": 5 if form.vector else 0,  # this far to the right of the word's x
            "final": 1,  # the word's last piece
        }
    )


def tag_layout(form: WordFormat, beat: data.StructLayout) -> data.StructLayout:
    """What goes through the core. `passes` keeps a piece whatever the verdict is."""
    return data.StructLayout({"piece": _piece_layout(form, beat), "passes": 1})


class Splitter(wiring.Component):
    """Makes a piece for each event of a word, one a clock, and one piece of any other word."""

    def __init__(self, form: WordFormat, beat: data.StructLayout) -> None:
        self.form = form
        piece = _piece_layout(form, beat)
        super().__init__({"i": In(stream.Signature(beat)), "o": Out(stream.Signature(piece))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        is_event_word = _is_event_word(self.form, i.payload)
        if not self.form.vector:
            m.d.comb += [o.valid.eq(i.valid), i.ready.eq(o.ready), o.payload.beat.eq(i.payload)]
            m.d.comb += [o.payload.pixel.eq(is_event_word), o.payload.final.eq(1)]
            return m

        beat = Signal.like(i.payload, reset_less=True)
        left = Signal(32, reset_less=True)  # the word's pixels that are still to go
        several = Signal(reset_less=True)  # more than one of them
        valid, events = Signal(), Signal()
        final = ~(events & several)
        piece = Signal.like(o.payload, reset_less=True)

        m.d.comb += [i.ready.eq(o.ready & final), o.payload.eq(piece)]
        with m.If(o.ready):
            with m.If(final):
                mask = _word(self.form, i.payload).mask
                m.d.sync += [beat.eq(i.payload), left.eq(mask), several.eq(_at_least(mask, 2)[2])]
                m.d.sync += [valid.eq(i.valid), events.eq(i.valid & is_event_word)]
            with m.Else():
                m.d.sync += [left.eq(left & (left - 1)), several.eq(_at_least(left, 3)[3])]

            m.d.sync += [o.valid.eq(valid), piece.beat.eq(beat), piece.final.eq(final)]
            m.d.sync += [piece.pixel.eq(events & left.any()), piece.offset.eq(_lowest(left))]
        return m


class Joiner(wiring.Component):
    """Puts each word together again from its judged pieces, or drops it."""

    def __init__(self, form: WordFormat, beat: data.StructLayout) -> None:
        self.form = form
        piece = _piece_layout(form, beat)
        super().__init__(
            {"i": In(stream.Signature(piece)), "keep": In(1), "o": Out(stream.Signature(beat))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        form, piece, o = self.form, self.i.payload, self.o
        beat = Signal.like(o.payload, reset_less=True)
        kept = Signal(reset_less=True)  # some piece of `beat` was kept
        complete = Signal()
        word_start, packet_start = Signal(init=1), Signal(init=1)
        stand_in = Signal(form.bits, init=form.padding)

        m.d.comb += self.i.ready.eq(o.ready)
        with m.If(o.ready):
            m.d.sync += complete.eq(self.i.valid & piece.final)
            with m.If(self.i.valid):
                m.d.sync += [beat.eq(piece.beat), kept.eq(self.keep | kept & ~word_start)]
                m.d.sync += word_start.eq(piece.final)
                if form.vector:
                    mask = _word(form, beat).mask
                    so_far = Mux(word_start, _word(form, piece.beat).mask, mask)
                    m.d.sync += mask.eq(so_far & ~(Cat(~self.keep, Const(0, 31)) << piece.offset))
            with m.If(complete):
                m.d.sync += packet_start.eq(beat.tlast)
                with m.If(_is_time_word(form, beat)):
                    m.d.sync += stand_in.eq(beat.tdata)

        marks_packet = beat.tlast | packet_start & beat.tuser.any()
        m.d.comb += [o.valid.eq(complete & (kept | marks_packet)), o.payload.eq(beat)]
        with m.If(~kept):
            m.d.comb += o.payload.tdata.eq(stand_in)
        return m


class EvtFilter(wiring.Component):
    """Filters the events in a stream of words, and passes every other word unchanged.

    `s_axis` and `m_axis` are AXI4-Stream. `s_axil` serves the registers, and is present if the
    parameters have limits. A word takes one clock for each event that it holds, and at least one.

    A word that loses all its events is dropped. If it ends a packet, or starts one with `tuser`
    set, the latest time word goes in its place. Events before the first time word are dropped.
    """

    def __init__(
        self,
        parameters: CoreParameters,
        form: WordFormat,
        *,
        user_bits: int = 1,
        fifo_depth: int = 0,
    ) -> None:
        self.parameters, self.form, self.fifo_depth = parameters, form, fifo_depth
        self.beat = axi.beat_layout(form.bits, user_bits)
        axis = axi.stream_signature(self.beat)
        members = {"s_axis": In(axis), "m_axis": Out(axis)}
        super().__init__(members | ({"s_axil": In(axi.LITE)} if parameters.limits else {}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        form, beat = self.form, self.beat
        m.submodules.inlet = inlet = axi.Slice(beat)
        m.submodules.splitter = splitter = Splitter(form, beat)
        m.submodules.core = core = Core(self.parameters, tag=tag_layout(form, beat))
        m.submodules.joiner = joiner = Joiner(form, beat)
        m.submodules.outlet = outlet = axi.Slice(beat)

        m.d.comb += [inlet.i.valid.eq(self.s_axis.tvalid), self.s_axis.tready.eq(inlet.i.ready)]
        m.d.comb += [self.m_axis.tvalid.eq(outlet.o.valid), outlet.o.ready.eq(self.m_axis.tready)]
        for name, _ in beat:
            m.d.comb += inlet.i.payload[name].eq(getattr(self.s_axis, name))
            m.d.comb += getattr(self.m_axis, name).eq(outlet.o.payload[name])
        wiring.connect(m, self._buffered(m, inlet.o), splitter.i)
        wiring.connect(m, joiner.o, outlet.i)

        piece, request = splitter.o.payload, core.i.payload
        head = _word(form, piece.beat).head
        time_high, timed = Signal(28), Signal()
        bypass = core.settings.bypass if self.parameters.limits else 0
        m.d.comb += [
            core.i.valid.eq(splitter.o.valid),
            splitter.o.ready.eq(core.i.ready),
            request.event.eq(piece.pixel & timed),
            request.x.eq(head.x + piece.offset),
            request.y.eq(head.y),
            request.t.eq(Cat(head.time_low, time_high)),
            request.tag.piece.eq(piece),
            request.tag.passes.eq(bypass | ~_is_event_word(form, piece.beat)),
        ]
        with m.If(core.i.valid & core.i.ready & _is_time_word(form, piece.beat)):
            m.d.sync += [time_high.eq(head.as_value()), timed.eq(1)]

        verdict = core.o.payload
        m.d.comb += [
            joiner.i.valid.eq(core.o.valid),
            core.o.ready.eq(joiner.i.ready),
            joiner.i.payload.eq(verdict.tag.piece),
            joiner.keep.eq(verdict.keep | verdict.tag.passes),
        ]
        if self.parameters.limits:
            untimed = verdict.tag.piece.pixel & ~verdict.event
            registers.attach(m, self.s_axil, core, keep=joiner.keep, untimed=untimed)
        return m

    def _buffered(self, m: Module, source: stream.Interface) -> stream.Interface:
        if not self.fifo_depth:
            return source
        m.submodules.queue = queue = fifo.SyncFIFOBuffered(
            width=self.beat.size, depth=self.fifo_depth + 1
        )
        m.submodules.queue_end = end = axi.Slice(self.beat)  # a block RAM's output comes late
        m.d.comb += [queue.w_data.eq(source.payload), queue.w_en.eq(source.valid)]
        m.d.comb += [end.i.payload.eq(queue.r_data), end.i.valid.eq(queue.r_rdy)]
        m.d.comb += [source.ready.eq(queue.w_rdy), queue.r_en.eq(end.i.ready)]
        return end.o
