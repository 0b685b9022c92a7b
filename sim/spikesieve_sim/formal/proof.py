"""Claims about a design, proved by k-induction with the SAT solver inside Yosys."""

import re

from amaranth.hdl import Cat, ClockDomain, Module, ShapeLike, Signal, Value, ValueLike

from spikesieve.errors import CheckError
from spikesieve_hw import toolchain
from spikesieve_hw.core import CoreParameters


class Proof:
    """A subclass builds the design and its checks in `self.m`. Reset may come at any clock.

    Besides what is worth knowing, a proof claims whatever induction needs to rule out states that
    can't be reached. For those it looks into the design by name, so the RTL stays as it ships.
    """

    depth: int
    """The clocks of history that the induction may use."""
    cover_depth: int
    """The clocks after reset within which all covers are reached, in one run."""

    def __init__(self, parameters: CoreParameters) -> None:
        self.parameters = parameters
        self.m = Module()
        self.m.domains.sync = self.sync = ClockDomain()
        self.claims: dict[str, Value] = {}
        self.covers: dict[str, Value] = {}
        self._depths: dict[str, int] = {}
        self._assumptions: list[Value] = []
        self._inputs: list[Value] = [self.sync.clk, self.sync.rst]
        self._peeks: dict[str, Signal] = {}
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def free(self, *signals: ValueLike) -> None:
        """Let the solver choose these at every clock."""
        self._inputs += map(Value.cast, signals)

    def peek(self, path: str, shape: ShapeLike = 1) -> Signal:
        """A signal or a memory word inside the design, by its name in the flattened netlist."""
        signal = Signal(shape, name=f"peek{len(self._peeks)}")
        return self._peeks.setdefault(path, signal)

    def past(self, value: ValueLike, clocks: int = 1, *, init: int = 0) -> Value:
        """What `value` was, or `init` if there has been a reset since."""
        for _ in range(clocks):
            register = Signal(Value.cast(value).shape(), name="past", init=init)
            self.m.d.sync += register.eq(value)
            value = register
        return value

    def claim(
        self, name: str, holds: ValueLike, *, when: ValueLike = 1, depth: int | None = None
    ) -> None:
        """Claims of one name are joined. Those that need less `depth` are far quicker to prove."""
        implied = ~Value.cast(when).bool() | Value.cast(holds).bool()
        self.claims[name] = self.claims.get(name, 1) & implied
        self._depths[name] = depth or self.depth

    def assume(self, holds: ValueLike) -> None:
        self._assumptions.append(Value.cast(holds).bool())

    def cover(self, name: str, happens: ValueLike) -> None:
        seen = Signal(name="seen", reset_less=True)
        self.m.d.sync += seen.eq(seen | Value.cast(happens).bool())
        self.covers[name] = seen

    def check(self) -> None:
        """Raise a `CheckError` unless every claim always holds, and every cover can happen."""
        design, last = self._netlist(), self.cover_depth
        if trace := _solve(design, f"-seq {self.depth} -prove proved 1 -show claims"):
            raise CheckError(f"false soon after reset: {self._broken(trace)}")
        for depth in sorted(set(self._depths.values())):
            history = [f"-set-at {clock} proved 1" for clock in range(1, depth + 1)]
            goals = [
                f"-prove claims[{n}] 1" for n, d in enumerate(self._depths.values()) if d == depth
            ]
            step = " ".join(
                [f"-seq {depth + 1} -prove-skip {depth} -show claims", *history, *goals]
            )
            if trace := _solve(design, step, first="setattr -unset init w:*"):
                raise CheckError(f"not kept from one clock to the next: {self._broken(trace)}")
        cover = f"-seq {last} -set rst 0 -set-at {last} covered 1 -show covered"
        if not _solve(design, cover, first="delete -output w:claims w:proved; opt_clean -purge"):
            raise CheckError(f"these can't all happen: {', '.join(self.covers)}")

    def _netlist(self) -> str:
        """The design as flat RTLIL, with its memories as registers and the peeks connected."""
        outputs = {
            "claims": Cat(self.claims.values()),
            "proved": Cat(self.claims.values()).all(),
            "assumed": Cat(self._assumptions).all(),
            "covered": Cat(self.covers.values()).all(),
        }
        ports = [Signal(len(value), name=name) for name, value in outputs.items()]
        self.m.d.comb += Cat(ports).eq(Cat(outputs.values()))
        ports += [*self._inputs, *map(Value.cast, self._peeks.values())]
        script = [
            "proc; flatten; memory_collect; memory_map; delete -input w:peek*",
            *(f"connect -nomap -nounset -set peek{n} \\{p}" for n, p in enumerate(self._peeks)),
            "setundef -undriven -anyseq; opt -keepdc -fast; wreduce; opt_clean; write_rtlil result",
        ]
        design = toolchain.netlist(self.m, name="top", ports=ports)
        return toolchain.fresh_yosys(design, "\n".join(script))

    def _broken(self, trace: str) -> str:
        """The claims that fail first in a trace."""
        bits = next(b for b in re.findall(r"\\claims .* ([01]+)\n", trace) if "0" in b)
        return "; ".join(n for n, bit in zip(self.claims, bits[::-1], strict=True) if bit == "0")


def _solve(design: str, problem: str, *, first: str = "") -> str | None:
    """The log of a run that the problem allows, or None if there is no such run."""
    log = toolchain.fresh_yosys(design, f"{first}\ntee -o result sat -set assumed 1 {problem}")
    return None if "finished - no model found" in log else log
