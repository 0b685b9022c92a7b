"""No beat is lost, duplicated or reordered, and the handshake keeps its rules, under any stalls."""

from functools import partial

from amaranth.hdl import Array, Cat, Signal, Value

from spikesieve_hw.core import Core
from spikesieve_hw.core.buffer import DEPTH
from spikesieve_hw.core.parameters import FRONT_CLOCKS
from spikesieve_sim.formal.proof import Proof

TAG_BITS = 2


class FlowProof(Proof):
    """Numbers the beats as they go in, are judged and come out, and follows those of one number.

    The number is arbitrary, so this holds for all beats. That the nth verdict belongs to the nth
    beat, and that a stall ends, are left to `DecisionProof` and `SweepProof`.
    """

    depth = 3
    cover_depth = 56

    def build(self) -> None:
        m, past = self.m, self.past
        m.submodules.core = core = Core(self.parameters, tag=TAG_BITS)
        i, o, buffer = core.i, core.o, core.buffer
        self.free(i.valid, i.payload, o.ready, *([core.settings] if self.parameters.limits else []))

        chosen, choice = Signal(range(2 * DEPTH), reset_less=True), Signal(range(2 * DEPTH))
        self.free(choice)
        with m.If(self.sync.rst):
            m.d.sync += chosen.eq(choice)
        sent, tag = self._follow(i.valid & i.ready, i.payload.tag, chosen)
        judged, verdict = self._follow(buffer.judged, buffer.verdict.as_value(), chosen)
        received, _ = self._follow(o.valid & o.ready, o.payload.tag, chosen)

        def ahead(count: Value) -> Value:
            return (count - received)[: len(count)]

        payload, refused = o.payload.as_value(), past(o.valid & ~o.ready)
        self.claim(
            "an offer stands until it is taken", o.valid & (payload == past(payload)), when=refused
        )
        self.claim("nothing is offered after reset", ~o.valid, when=~past(1))
        self.claim("nothing is offered twice or made up", ahead(judged) > 0, when=o.valid)
        self.claim(
            "a verdict is offered, ready or not", o.valid, when=past(ahead(judged) > o.valid)
        )
        self.claim(
            "the nth beat out has the nth tag and verdict",
            payload == Cat(verdict, tag),
            when=o.valid & (received == chosen),
        )
        behind = self.parameters.latency - FRONT_CLOCKS - 2
        stages = [self.peek(f"core.front.valid_{n + 1}") for n in range(FRONT_CLOCKS)]
        stages += [self.peek(f"core.live_{n + 1}") for n in range(behind)]
        self.claim(
            "every beat not yet judged is in a stage", ahead(sent) == ahead(judged) + sum(stages)
        )

        claim = partial(self.claim, "the buffer's state")
        claim(ahead(sent) - o.valid < DEPTH)
        claim(self.peek("core.buffer.waiting", range(DEPTH)) == ahead(judged) - o.valid)
        claim(self.peek("core.buffer.filled") == (ahead(judged) > o.valid))
        claim(self.peek("core.running"), when=i.ready)
        for name, count in (("head", sent), ("middle", judged), ("tail", received + o.valid)):
            pointer = self.peek(f"core.buffer.{name}", range(DEPTH))
            claim(pointer == count[: len(pointer)])
        for name, count, value in (("tags", sent, tag), ("verdicts", judged, verdict)):
            slots = Array(self.peek(f"core.buffer.{name}[{n}]", len(value)) for n in range(DEPTH))
            waiting = (ahead(chosen) >= o.valid) & (ahead(chosen) < ahead(count))
            claim(slots[chosen[:-1]] == value, when=waiting)

        self.cover("the buffer fills", ahead(sent) == DEPTH - 1)
        self.cover("a refused beat is taken", refused & o.ready & (received == chosen))

    def _follow(self, moves: Value, value: Value, chosen: Signal) -> tuple[Signal, Signal]:
        """Count beats at one point, and note the value that the chosen one has there."""
        count, noted = Signal.like(chosen, name="count", reset_less=False), Signal(len(value))
        with self.m.If(moves):
            self.m.d.sync += count.eq(count + 1)
            with self.m.If(count == chosen):
                self.m.d.sync += noted.eq(value)
        return count, noted
