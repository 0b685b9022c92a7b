"""The scrubber visits every word once in each epoch, and never holds the input back for long."""

from functools import partial

from amaranth.hdl import Mux, Signal

from spikesieve_hw.core import Core
from spikesieve_sim.formal.proof import Proof


class SweptProof(Proof):
    """A core whose sweeps are followed: `rewritten` counts the words that this one has done."""

    def swept_core(self) -> Core:
        m, words = self.m, self.parameters.layout.depth
        m.submodules.core = core = Core(self.parameters)
        self.free(core.i.valid, core.i.payload, core.o.ready)
        if self.parameters.limits:
            self.free(core.settings)

        scrubber, running, opened = (
            core.scrubber,
            self.peek("core.running"),
            self.peek("core.opened"),
        )
        self.wiping = wiping = Signal(init=1)
        self.rewritten = rewritten = Signal(range(words + 1))
        m.d.sync += [
            wiping.eq(wiping & ~running),
            rewritten.eq(Mux(scrubber.start, 0, rewritten + scrubber.rewrite)),
        ]
        self.claim(
            "an epoch opens only after a whole sweep", rewritten == words, when=scrubber.start
        )
        self.claim("words are rewritten in turn", scrubber.word == rewritten, when=scrubber.rewrite)

        more, due, quiet = (self.peek(f"core.scrubber.{name}") for name in ("more", "due", "quiet"))
        cursor = self.peek("core.scrubber.cursor", range(words))
        probes = (self.past(scrubber.probe, n) for n in range(1, self.parameters.probe_clocks))
        self.under_way = under_way = sum(probes, due)

        claim = partial(self.claim, "the scrubber's state")
        claim(Mux(more, cursor < words, cursor == 0))
        claim(Mux(more, cursor, words) == rewritten + under_way)
        claim(quiet == (under_way == 0))
        claim(~running, when=under_way > 1)
        claim(scrubber.word == rewritten, when=due)
        claim(rewritten == words, when=scrubber.done)
        claim(scrubber.done, when=running & (opened | wiping))
        claim(opened | wiping, when=~running)
        claim(scrubber.wipe == wiping, when=more)
        claim(~scrubber.wipe, when=~wiping)
        return core


class SweepProof(SweptProof):
    def build(self) -> None:
        longest = self.parameters.sweep_clocks
        self.depth, self.cover_depth = longest + 2, 3 * longest + 5
        core, running = self.swept_core(), self.peek("core.running")
        stalled = Signal(range(longest + 2))
        self.m.d.sync += stalled.eq(Mux(running, 0, stalled + 1))
        self.claim("a stall ends within sweep_clocks", stalled <= longest)
        self.cover("an event waits for a sweep", ~running & ~self.wiping)
        self.cover("a word is rewritten in an idle clock", running & core.scrubber.rewrite)
