"""Every verdict is the contract's, for unbounded time."""

from functools import partial
from itertools import product

from amaranth.hdl import Cat, Const, EnableInserter, Module, ShapeLike, Signal, Value

from spikesieve_hw.core.parameters import FRONT_CLOCKS
from spikesieve_hw.core.pipeline import Pipeline
from spikesieve_sim.formal.contract import Map, at_most
from spikesieve_sim.formal.front import TIME_FLAGS, follow_time, place_lemma, time_lemma
from spikesieve_sim.formal.sweep import SweptProof

#: From the clock at which the map is given an operation to the first at which its RAM shows it.
WRITE_CLOCKS = 4


class DecisionProof(SweptProof):
    """Runs the contract beside the core, at the stage where beats are held.

    It assumes only settings within the limits, and the lemmas of `TimeProof` and `PlaceProof`.
    """

    def build(self) -> None:
        parameters, past = self.parameters, self.past
        clocks = parameters.latency - FRONT_CLOCKS - 2
        self.depth, self.cover_depth = clocks + 1, parameters.sweep_clocks + parameters.latency + 3
        self.core = core = self.swept_core()
        self.running = running = self.peek("core.running")
        front = Module()
        self.m.submodules.front = EnableInserter(running)(front)

        held = self._follow_front(front)
        contract = Map(front, parameters, held)
        keep = held.event & (held.bypass | ~held.outside & contract.keeps)
        verdict = Cat(held.event, keep, held.late, held.restart, held.outside)
        judged, given = past(running & held.valid, clocks), core.buffer.verdict
        self.claim("each beat is judged once, in order", core.buffer.judged == judged)
        self.claim(
            "each verdict is the contract's", given.as_value() == past(verdict, clocks), when=judged
        )
        self._tie_map(contract, self._tie_time(front, held))
        self._tie_banks(contract, running & held.stamped)

        self.cover(
            "an event is supported", judged & given.keep & ~past(held.bypass | held.opening, clocks)
        )
        self.cover("an event is dropped", judged & given.event & ~given.keep & ~given.outside)

    def _settings(self) -> dict[str, Value]:
        config, shift = self.parameters.config, self.parameters.tick_shift
        if not (limits := self.parameters.limits):
            return {
                "window": Const(config.window_us >> shift),
                "refractory": Const(config.refractory_us >> shift),
                **{name: Const(getattr(config, name)) for name in ("radius", "min_support")},
                "bypass": Const(0),
            }
        settings = self.core.settings
        for name, most in limits._asdict().items():
            self.assume(settings[name] <= most)
        return {
            "window": settings.window_us[shift:],
            "refractory": settings.refractory_us[shift:],
            **{name: settings[name] for name in ("radius", "min_support", "bypass")},
        }

    def _follow_front(self, front: Module) -> Pipeline:
        """The beats on their way to being held. The core's copies of them must be the same."""
        core, config, timebase = self.core, self.parameters.config, self.core.timebase
        beat, valid = core.i.payload, core.i.valid & core.i.ready
        reset = ("valid", "stamped", *TIME_FLAGS)
        p = Pipeline(front, reset=reset, valid=valid, event=beat.event, x=beat.x, y=beat.y)

        def inside() -> Value:
            return (p.x < config.width) & (p.y < config.height)

        p.add(outside=p.event & ~inside(), stamped=valid & p.event & inside(), **self._settings())
        follow_time(front, timebase, p)
        copied = ["valid", "event", "outside", "stamped"]
        if self.parameters.limits:
            copied += ["window", "refractory", "min_support", "bypass"]

        claim = partial(self.claim, "the front's state")
        claim(self.running, when=core.i.ready)
        claim(Cat(timebase.event, timebase.clear) == Cat(p.stamped, valid & beat.clear))
        claim((timebase.t == beat.t) & (timebase.window == p.window))
        while p.stage < FRONT_CLOCKS:
            if p.stage == FRONT_CLOCKS - 1:
                self.assume(time_lemma(timebase, p, before=self._held("now", len(timebase.now))))
                self.assume(place_lemma(self.parameters, core.locator.place, p) | ~p.stamped)
            p.step()
            for name in copied:
                value = getattr(p, name)
                claim(self.peek(f"core.front.{name}_{p.stage}", len(value)) == value)
            claim(p.stamped == p.valid & p.event & inside())
            claim(p.outside == p.event & ~inside(), when=p.valid)

        place = self._held("place", core.locator.place.shape())
        claim(place_lemma(self.parameters, place, p), when=p.stamped)
        claim(
            Cat(self._held("late"), self._held("restart")) == Cat(p.late, p.restart), when=p.valid
        )
        claim(self._held("opening") == p.opening, when=p.stamped)
        claim(p.elapsed <= self.parameters.span_ticks + 1)
        return p

    def _held(self, name: str, shape: ShapeLike = 1) -> Signal:
        return self.peek(f"core.front.{name}_{FRONT_CLOCKS}", shape)

    def _tie_time(self, front: Module, held: Pipeline) -> Signal:
        """The virtual time of the last beat that has gone on to the map."""
        bits = self.parameters.layout.stamp_bits
        now, held_now = Signal(bits), self._held("now", bits)
        front.d.sync += now.eq(held_now)
        claim = partial(self.claim, "the epoch's state")
        claim(held_now == (now + held.elapsed)[:bits])
        claim(self.peek("core.opened") == held_now[-2] ^ now[-2])
        claim(self.peek("core.last_epoch", 2) == (now[-2:] - 1)[:2])
        claim(now == 0, when=self.wiping)
        return now

    def _tie_banks(self, contract: Map, issued: Value) -> None:
        """A step towards the verdict, so that the solver need not count and compare at once."""
        layout, stamps, clocks = (
            self.parameters.layout,
            self.core.stamps,
            self.parameters.map_clocks + 1,
        )
        support = [Const(0)] * layout.banks
        for (x, y), supports in contract.supports.items():
            support[y % layout.side * layout.banks_x + x % layout.side] |= supports
        self.claim(
            "each bank answers for its cell",
            Cat(stamps.support, stamps.recent.any())
            == self.past(Cat(*support, contract.refractory), clocks),
            when=self.past(issued, clocks),
            depth=clocks,
        )

    def _tie_map(self, contract: Map, now: Signal) -> None:
        """Each word holds its cell's age, if that matters, and is never three epochs old."""
        parameters, layout, past = self.parameters, self.parameters.layout, self.past
        bits, old = layout.stamp_bits, parameters.span_ticks + 1
        spare = partial(
            self.claim, "rewrites hit only stale words", depth=parameters.probe_clocks + 4
        )
        claim = partial(self.claim, "each word holds its cell's age", depth=WRITE_CLOCKS)

        # A rewrite can wait for ever behind events, which must then spare what they write.
        due, watching = self.peek("core.scrubber.due"), self.peek("core.stamps.watching")
        put_off = due & self.core.scrubber.taken
        waiting = due & past(put_off) & past(put_off, 2)
        overtaken = self.peek("core.stamps.overtaken", layout.banks)
        marked = self.peek("core.stamps.stale", layout.banks) & ~past(overtaken)
        watched = self.peek("core.stamps.watched", range(layout.depth))
        spare(past(self.under_way > 0), when=watching)
        spare(watching | past(watching), when=overtaken.any())
        spare(watching & (watched == self.rewritten), when=waiting)

        written = partial(past, clocks=WRITE_CLOCKS - 1)
        now, rewritten, wiping = written(now), written(self.rewritten), written(self.wiping, init=1)
        rewriting = past(self.core.scrubber.rewrite, WRITE_CLOCKS - 1)
        write = self.peek("core.stamps.write_2", layout.banks)
        banks = product(range(layout.banks_y), range(layout.banks_x))
        for (bank, (y, x)), word in product(enumerate(banks), range(layout.depth)):
            cell = word % layout.stride * layout.side + x, word // layout.stride * layout.side + y
            true_age = contract.ages.get(cell, Const(old))
            stamp = self.peek(f"core.stamps.banks.bank{bank}[{word}]", bits)
            swept, stale = word < rewritten, stamp[-2:] == now[-2:] ^ 2
            known = swept | ~wiping
            claim(true_age == old, when=self.wiping)
            claim(at_most((now - stamp)[:bits], old) == written(true_age, init=old), when=known)
            claim(stamp[-2:] != (now[-2:] + 1)[:2], when=known)
            claim(stamp[:-2] <= now[:-2], when=known & (stamp[-2:] == now[-2:]))
            claim(~stale, when=swept)
            spare(marked[bank] == stale, when=waiting & (self.rewritten == word))
            spare(write[bank] == stale | wiping, when=rewriting & (rewritten == word))
