"""Named values that move through stages together, so that no delay is counted by hand."""

from collections.abc import Collection, Iterable

from amaranth.hdl import Const, Module, Signal, Value, ValueLike


class Pipeline:
    """`p.step(b=p.a + 1)` registers `b` and moves on a stage; `p.a` is `a` at the current stage.

    A value gets delay registers only up to the last stage that reads it, and a constant gets none.
    Only the values named in `reset` are reset: those that say whether a stage holds anything.
    """

    def __init__(self, m: Module, *, reset: Collection[str] = (), **values: ValueLike) -> None:
        self._m = m
        self._reset = reset
        self._values: dict[str, tuple[int, ValueLike]] = {}
        self.stage = 0
        self.add(**values)

    def add(self, **values: ValueLike) -> None:
        """Name values that belong to the current stage already."""
        self._values |= {name: (self.stage, value) for name, value in values.items()}

    def step(self, **values: ValueLike) -> None:
        self.stage += 1
        self.add(**{name: self._register(name, v, self.stage) for name, v in values.items()})

    def registers(self, name: str, values: Iterable[ValueLike]) -> list[Value]:
        """Register, into the stage just stepped to, values that are used there and no later."""
        return [self._register(f"{name}{n}", value, self.stage) for n, value in enumerate(values)]

    def hold(self, register: Signal, value: ValueLike, *, when: ValueLike) -> None:
        """Update a stage's own state. Inside `m.If`, the delays that `p.a` makes would stop too."""
        with self._m.If(when):
            self._m.d.sync += register.eq(value)

    def skip_to(self, stage: int) -> None:
        assert stage >= self.stage
        self.stage = stage

    def __getattr__(self, name: str) -> Value:
        if name not in self._values:
            raise AttributeError(name)
        since, value = self._values[name]
        for stage in range(since + 1, self.stage + 1):
            value = self._register(name, value, stage)
        self.add(**{name: value})
        return value

    def _register(self, name: str, value: ValueLike, stage: int) -> Value:
        if isinstance(Value.cast(value), Const):
            return Value.cast(value)
        register = Signal(value.shape(), name=f"{name}_{stage}", reset_less=name not in self._reset)
        self._m.d.sync += register.eq(value)
        return register
