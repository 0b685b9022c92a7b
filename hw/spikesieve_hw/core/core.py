"""The core: a verdict for every event, in order."""

from amaranth.hdl import Cat, Const, EnableInserter, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import stream
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import Component, In, Member, connect, flipped

from spikesieve_hw.core.buffer import Buffer
from spikesieve_hw.core.locator import Locator
from spikesieve_hw.core.parameters import FRONT_CLOCKS, CoreParameters
from spikesieve_hw.core.pipeline import Pipeline
from spikesieve_hw.core.scrubber import Scrubber
from spikesieve_hw.core.stamps import StampMap
from spikesieve_hw.core.timebase import Timebase

VERDICT = StructLayout({"event": 1, "keep": 1, "late": 1, "restart": 1, "outside": 1})

#: What a beat takes with it past the map.
CARRIED = ("event", "outside", "bypass", "min_support", "late", "restart", "opening")


def beat_layout(parameters: CoreParameters, tag: ShapeLike = 0) -> StructLayout:
    widths = {"x": parameters.x_width, "y": parameters.y_width, "t": parameters.time_width}
    return StructLayout({"event": 1, "clear": 1, **widths, "tag": tag})


def settings_port(parameters: CoreParameters) -> dict[str, Member]:
    """The `settings` member of a signature, which only a core with limits has."""
    if not (limits := parameters.limits):
        return {}
    fields = {
        "window_us": range(limits.window_us + 1),
        "refractory_us": range(limits.refractory_us + 1),
        "min_support": range((2 * limits.radius + 1) ** 2),
        "radius": range(limits.radius + 1),
        "bypass": 1,
    }
    return {"settings": In(StructLayout(fields))}


class Core(Component):
    """Judges a stream of events by the filter's contract.

    Each beat of `i` gives one beat of `o` with the same `event` and `tag`, `parameters.latency`
    clocks later at the earliest. A beat that is no `event` only passes through. `clear` forgets
    the map and the time before its beat. An event that is `outside` the sensor is not kept and
    changes nothing. One that is `late` is judged at the latest time seen, and a larger step back is
    a `restart`: the map is cleared, and the new time adopted.

    `settings` are sampled with each beat, and must be within `parameters.limits`. They apply to the
    whole history, as if they had always held. With `bypass` every event is kept.

    `i.ready`, `o.valid` and `o.payload` come from registers. The core takes a beat every clock,
    except for `parameters.sweep_clocks` after reset, and for at most as long when an epoch ends
    that had too few idle clocks to sweep the map.
    """

    def __init__(self, parameters: CoreParameters, *, tag: ShapeLike = 0) -> None:
        self.parameters = parameters
        self.timebase = Timebase(parameters)
        self.locator = Locator(parameters)
        self.scrubber = Scrubber(parameters)
        self.stamps = StampMap(parameters)
        self.buffer = Buffer(tag=tag, verdict=VERDICT)
        super().__init__(
            {
                "i": In(stream.Signature(beat_layout(parameters, tag))),
                "o": self.buffer.signature.members["o"],
                **settings_port(parameters),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        front = Module()
        running = Signal()  # low while the front waits for a sweep
        m.submodules.front = EnableInserter(running)(front)
        m.submodules.scrubber = scrubber = self.scrubber
        m.submodules.stamps = self.stamps
        m.submodules.buffer = buffer = self.buffer
        connect(m, buffer.o, flipped(self.o))
        m.d.comb += [
            buffer.admitted.eq(self.i.valid & self.i.ready),
            buffer.tag.eq(self.i.payload.tag),
        ]
        held = self._front(front)

        # An event may open an epoch only when the last one's sweep is done.
        opens = self.timebase.now[-2] != held.now[-2]
        opened = Signal()
        front.d.sync += opened.eq(opens)
        runs = Mux(running, ~opens | scrubber.done & ~opened, scrubber.done)
        m.d.sync += [running.eq(runs), self.i.ready.eq(runs & buffer.room)]
        m.d.comb += [
            scrubber.start.eq(running & opened),
            scrubber.taken.eq(running & held.stamped),
            scrubber.urgent.eq(~running),
        ]

        p = Pipeline(m, reset=("live", "probe", "rewrite"), live=running & held.valid)
        p.add(**{name: getattr(held, name) for name in CARRIED})
        self._arbitrate(m, front, held, p)
        self._judge(m, p)
        return m

    def _front(self, m: Module) -> Pipeline:
        """The stages that find a beat's time and place, up to the one at which it can be held."""
        m.submodules.timebase = timebase = self.timebase
        m.submodules.locator = locator = self.locator
        config, beat, valid = self.parameters.config, self.i.payload, self.buffer.admitted
        outside = _beyond(beat.x, config.width) | _beyond(beat.y, config.height)
        p = Pipeline(
            m,
            reset=("valid", "stamped", "now"),
            valid=valid,
            event=beat.event,
            outside=beat.event & outside,
            stamped=valid & beat.event & ~outside,
            **self._settings(),
        )
        m.d.comb += [
            timebase.event.eq(p.stamped),
            timebase.clear.eq(valid & beat.clear),
            timebase.t.eq(beat.t),
            timebase.window.eq(p.window),
            locator.x.eq(beat.x),
            locator.y.eq(beat.y),
            locator.radius.eq(p.radius),
        ]
        p.skip_to(FRONT_CLOCKS - 1)
        p.step(
            place=locator.place,
            now=timebase.now,
            late=timebase.late,
            restart=timebase.restart,
            opening=timebase.opening,
        )
        return p

    def _settings(self) -> dict[str, Value]:
        config, shift = self.parameters.config, self.parameters.tick_shift
        if self.parameters.limits:
            return {
                "window": self.settings.window_us[shift:],
                "refractory": self.settings.refractory_us[shift:],
                **{name: self.settings[name] for name in ("min_support", "radius", "bypass")},
            }
        return {
            "window": Const(config.window_ticks),
            "refractory": Const(config.refractory_ticks),
            "min_support": Const(config.min_support),
            "radius": Const(config.radius),
            "bypass": Const(0),
        }

    def _arbitrate(self, m: Module, front: Module, held: Pipeline, p: Pipeline) -> None:
        """Give the map to the held event or, if there is none, to the scrubber.

        The scrubber moves stamps of the epoch before last to the start of the last one. They are
        too old to matter in either, and so no stamp is ever three epochs old.
        """
        scrubber, stamps, epoch = self.scrubber, self.stamps, self.parameters.epoch_ticks
        last_epoch = Signal(2, init=3)
        front.d.sync += last_epoch.eq(held.now[-2:] - 1)
        swept = Signal.like(held.place)
        m.d.comb += [swept.word.eq(scrubber.word), swept.x.near.eq(-1), swept.y.near.eq(-1)]
        p.step(
            probe=scrubber.probe,
            rewrite=scrubber.rewrite,
            wipe=scrubber.wipe,
            place=Mux(scrubber.taken, held.place, swept),
            now=Mux(scrubber.taken, held.now, last_epoch * epoch),
            window=Mux(scrubber.taken, held.window, epoch),
            refractory=held.refractory,
        )
        for name in ("probe", "rewrite", "wipe", "place", "now", "window", "refractory"):
            m.d.comb += getattr(stamps, name).eq(getattr(p, name))

    def _judge(self, m: Module, p: Pipeline) -> None:
        """Count the support, and hand the verdict to the buffer."""
        counts = self.parameters.counts_support
        p.skip_to(p.stage + self.parameters.map_clocks)
        p.add(recent=self.stamps.recent)
        terms = list(self.stamps.support)
        for size in self.parameters.tally_groups:
            groups = [terms[n : n + size] for n in range(0, len(terms), size)]
            p.step(recent=Cat(p.recent[n : n + 16].any() for n in range(0, len(p.recent), 16)))
            terms = p.registers("tally", (_total(g) if counts else Cat(g).any() for g in groups))

        supported = terms[0] >= p.min_support if counts else terms[0]
        passes = (supported | p.opening) & ~p.recent.any() & ~p.outside
        p.step(keep=p.event & (passes | p.bypass))
        m.d.comb += self.buffer.judged.eq(p.live)
        m.d.comb += self.buffer.verdict.eq(Cat(getattr(p, name) for name in VERDICT.members))


def _beyond(coordinate: Value, size: int) -> Value:
    return coordinate >= size if size >> len(coordinate) == 0 else Const(0)


def _total(terms: list[Value]) -> Value:
    most = sum((1 << len(term)) - 1 for term in terms)
    return sum(terms[1:], terms[0])[: most.bit_length()]
