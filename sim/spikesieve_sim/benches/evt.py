"""The EVT2 and EVT2.1 block against its model, with cocotbext-axi on all three buses."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import cocotb
from cocotb.triggers import RisingEdge
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from spikesieve_hw.interfaces import Design
from spikesieve_hw.interfaces.registers import CLEAR_COUNTERS, CLEAR_MAP
from spikesieve_hw.interfaces.words import TIME_HIGH, Beat, WordModel
from spikesieve_sim import icarus
from spikesieve_sim.benches.rig import Judge, Rig, assert_same, pauses
from spikesieve_sim.script import stress


class Job(NamedTuple):
    design: Design
    streams: Sequence[Sequence[Beat]] = ()
    """For `replays_streams`. Each follows a reset, and ends with `tlast`."""


def traffic(design: Design, length: int) -> list[Beat]:
    """The core's stress events as words, among all else that a link can carry."""
    form = design.word_format
    events = stress(design.parameters, length=length, seed=random.getrandbits(32))
    words = form.encode((e.x % 2048, e.y % 2048, e.t, random.getrandbits(1)) for e in events)

    def disturbed() -> Iterator[tuple[int, int]]:
        yield from ((word, form.whole) for word in words[1:4])  # before the first time word
        for word in words:
            head, mask = form.split(word)
            yield word, form.whole
            if random.random() < 0.15:
                noise, sparse = random.getrandbits(32), random.getrandbits(32) & mask * 0x111
                yield random.choice(
                    (
                        (form.join(head, random.choice((0, 2**32 - 1, noise, sparse))), form.whole),
                        (form.join(head | 2040 << 11, noise), form.whole),  # past the last column
                        (form.join(noise, mask), form.whole),  # of any type
                        (form.join(TIME_HIGH << 28 | noise >> 4), random.randrange(form.whole)),
                        (word, random.randrange(form.whole)),
                    )
                )

    beats = [
        Beat(word, keep, random.getrandbits(design.user_bits), int(random.random() < 0.15))
        for word, keep in disturbed()
    ]
    return [*beats[:-1], beats[-1]._replace(tlast=1)]


class Bench(Rig):
    def __init__(self, dut: Any) -> None:
        super().__init__(dut, icarus.job().design)
        self.lanes = self.design.word_format.bits // 8
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), **self.domain)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), **self.domain)
        self.accepted = self.refused = 0

    @classmethod
    async def start(cls, dut: Any, *, stalls: bool = True) -> Self:
        bench = cls(dut)
        await bench.reset()
        await bench.settle()  # a large map is wiped sooner with nothing watching
        cocotb.start_soon(bench._watch())
        if stalls:
            bench.source.set_pause_generator(pauses())
            bench.sink.set_pause_generator(pauses())
        return bench

    async def _watch(self) -> None:
        """Count the input's transfers and stalls, and hold the output to the handshake's rule."""
        dut, waiting = self.dut, None
        lines = [getattr(dut, f"m_axis_{name}") for name in ("tvalid", *Beat._fields)]
        while True:
            await self.edge
            if dut.aresetn.value != 1:
                waiting = None
                continue
            if dut.s_axis_tvalid.value:
                self.accepted += bool(dut.s_axis_tready.value)
                self.refused += not dut.s_axis_tready.value
            if waiting:
                assert [line.value for line in lines] == waiting, "a waiting beat changed"
            stalled = dut.m_axis_tvalid.value and not dut.m_axis_tready.value
            waiting = [line.value for line in lines] if stalled else None

    async def reset(self) -> None:
        self.source.clear()
        await super().reset()
        self.sink.clear()
        self.judge = Judge(self.design)
        self.model = WordModel(self.design.word_format, self.judge)

    def send(self, beats: Sequence[Beat]) -> None:
        lanes, frame = range(self.lanes), AxiStreamFrame(b"", tkeep=[], tuser=[])
        for beat in beats:
            frame.tdata += beat.tdata.to_bytes(self.lanes, "little")
            frame.tkeep += [beat.tkeep >> lane & 1 for lane in lanes]
            frame.tuser += [beat.tuser] * self.lanes
            if beat.tlast:
                self.source.send_nowait(frame)
                frame = AxiStreamFrame(b"", tkeep=[], tuser=[])

    async def receive(self, packets: int) -> list[Beat]:
        beats = []
        for _ in range(packets):
            frame = await self.sink.recv(compact=False)
            for start in range(0, len(frame.tdata), self.lanes):
                lanes = slice(start, start + self.lanes)
                word = int.from_bytes(frame.tdata[lanes], "little")
                keep = sum(bit << lane for lane, bit in enumerate(frame.tkeep[lanes]))
                beats.append(Beat(word, keep, frame.tuser[start], lanes.stop == len(frame.tdata)))
        return beats

    async def check(self, beats: Sequence[Beat]) -> None:
        self.send(beats)
        got = await self.receive(sum(beat.tlast for beat in beats))
        assert_same(got, list(self.model.push(beats)))

    async def check_end(self) -> None:
        await self.clocks(100)
        assert self.sink.empty()
        assert self.sink.idle()
        untimed = self.model.untimed
        self.judge.counts.update(events_in=untimed, events_untimed=untimed)
        await self.check_counters(self.judge.counts)


@cocotb.test(timeout_time=100, timeout_unit="ms")
async def replays_streams(dut: Any) -> None:
    bench = await Bench.start(dut)
    for beats in icarus.job().streams:
        await bench.check(beats)
        await bench.check_end()
        await bench.reset()


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def equals_the_model_across_resets(dut: Any) -> None:
    bench = await Bench.start(dut)
    for _ in range(3):
        bench.send(traffic(bench.design, 100))
        await bench.settle()
        await bench.clocks(random.randrange(100))
        await bench.reset()
        await bench.check(traffic(bench.design, 250))
        await bench.check_end()


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def follows_the_registers(dut: Any) -> None:
    """Between packets, so that the first event that a write applies to is known."""
    bench = await Bench.start(dut)
    if not (limits := bench.design.limits):
        return
    await bench.check(traffic(bench.design, 40))
    for _ in range(3):
        for name, most in limits._asdict().items():
            value = random.randint(name == "radius", most)
            assert await bench.write(name, value)
            bench.judge.port.configure(**{name: value})
            await bench.check(traffic(bench.design, 30))
    for bypass in (True, False):
        assert await bench.write("bypass", bypass)
        bench.model.bypass = bench.judge.port.bypass = bypass
        await bench.check(traffic(bench.design, 60))
    assert await bench.write("clear", CLEAR_MAP)
    bench.judge.port.clear()
    await bench.check(traffic(bench.design, 60))
    await bench.check_end()

    assert await bench.write("clear", CLEAR_COUNTERS)
    assert [await bench.read(name) for name in bench.judge.counts] == [0] * len(bench.judge.counts)


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_write_in_mid_stream_applies_from_one_event_on(dut: Any) -> None:
    """It applies to every word taken after its response, with the history from before it."""
    bench = await Bench.start(dut)
    design, form = bench.design, bench.design.word_format
    if not (limits := design.limits):
        return
    # Two neighbours fire in turn, at a gap that only the longest window spans.
    events = [(n % 2 * design.config.cell, 0, n * limits.window_us, 1) for n in range(150)]
    events = [(x, y, t - t % design.config.tick_us, p) for x, y, t, p in events]
    beats = [Beat(word, form.whole, 0, 1) for word in form.encode(events)]

    def outcome(change: int, name: str, value: int) -> list[Beat]:
        judge = Judge(design)
        model = WordModel(form, judge)
        judge.port.configure(window_us=limits.window_us * (name == "clear"))
        before = list(model.push(beats[:change]))
        if name == "clear":
            judge.port.clear()
        elif name == "bypass":
            model.bypass = True
        else:
            judge.port.configure(window_us=value)
        return [*before, *model.push(beats[change:])]

    for name, value in (("window_us", limits.window_us), ("bypass", 1), ("clear", CLEAR_MAP)):
        await bench.reset()
        await bench.write("window_us", limits.window_us * (name == "clear"))
        bench.accepted = 0
        bench.send(beats)
        while (delivered := bench.sink.count()) < 20:
            await bench.edge
        assert await bench.write(name, value)
        accepted = bench.accepted
        got = await bench.receive(len(beats))
        assert got != outcome(len(beats), name, value), f"writing {name} changed nothing"
        assert any(got == outcome(n, name, value) for n in range(delivered, accepted + 1))


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def takes_an_event_every_clock(dut: Any) -> None:
    """And a burst of dense words is not refused, if the FIFO has the depth that the docs give."""
    bench = await Bench.start(dut, stalls=False)
    form, depth = bench.design.word_format, bench.design.fifo_depth

    def burst(words: int, events: int) -> list[Beat]:
        beat = Beat(form.join(0, 2**events - 1), form.whole)
        return [
            Beat(form.join(TIME_HIGH << 28), form.whole),
            *[beat] * words,
            beat._replace(tlast=1),
        ]

    bench.send(burst(300, 1))
    await RisingEdge(dut.s_axis_tvalid)
    await bench.clocks(
        bench.design.parameters.latency + (5 if form.vector else 3) + 3 * bool(depth)
    )
    assert not dut.m_axis_tvalid.value
    await bench.edge
    assert dut.m_axis_tvalid.value, "the latency is not the one that the docs give"
    assert_same(await bench.receive(1), list(bench.model.push(burst(300, 1))))
    assert bench.refused == 0
    if form.vector:
        await bench.check(burst(depth * 4 // 3, 4))
        assert bench.refused == 0
        await bench.check(burst(depth + 100, 32))
        assert 90 * 31 - depth < bench.refused <= 100 * 31
