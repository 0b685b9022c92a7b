"""Golden vectors: what an exported testbench sends, and what it must get back."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from spikesieve.errors import InputError
from spikesieve.events import Events, canonical
from spikesieve_hw.core.port import Port
from spikesieve_hw.export.verilog import Top
from spikesieve_hw.interfaces import Design, words

SCENES = 36


class Event(NamedTuple):
    x: int
    y: int
    t: int
    p: int


@dataclass(frozen=True)
class Table:
    """The transfers on one side of a block: a value for each of some ports, in order."""

    widths: dict[str, int]
    rows: Sequence[Sequence[int]]

    @property
    def bits(self) -> int:
        return sum(self.widths.values())

    @property
    def text(self) -> str:
        """For `$readmemh`: a row is its ports joined, the first in the highest bits."""
        lines = [f"// {{{', '.join(self.widths)}}}"]
        for row in self.rows:
            joined = 0
            for value, width in zip(row, self.widths.values(), strict=True):
                joined = joined << width | value % 2**width
            lines.append(f"{joined:0{-(-self.bits // 4)}x}")
        return "\n".join(lines) + "\n"


class Vectors(NamedTuple):
    input: Table
    output: Table
    events_in: int
    events_kept: int


def golden(design: Design, top: Top, events: list[Event]) -> Vectors:
    port = Port(design.config, time_bits=design.parameters.time_width)
    verdicts: list[bool] = []

    def keeps(x: int, y: int, t: int) -> bool:
        verdicts.append(port.judge(x, y, t).keep)
        return verdicts[-1]

    def table(prefix: str, fields: Sequence[str], rows: Sequence[Sequence[int]]) -> Table:
        return Table({prefix + name: top.ports[prefix + name].shape for name in fields}, rows)

    if design.interface in ("evt2", "evt21"):
        beats = _packets(design.word_format, events, design.user_bits)
        filtered = list(words.WordModel(design.word_format, keeps).push(beats))
        sent = table("s_axis_", words.Beat._fields, beats)
        expected = table("m_axis_", words.Beat._fields, filtered)
    else:
        kept = [event for event in events if keeps(event.x, event.y, event.t)]
        if design.interface == "stream":
            sent, expected = table("in_", "xytp", events), table("out_", "xytp", kept)
        else:
            address = design.aer_bus.address
            stamped = [(t, address(x=x, y=y, p=p)) for x, y, t, p in events]
            sent = table("", ["time_us", "aer_in_addr"], stamped)
            expected = table(
                "aer_out_", ["addr"], [[address(x=x, y=y, p=p)] for x, y, _, p in kept]
            )
    return Vectors(sent, expected, len(verdicts), sum(verdicts))


def _packets(form: words.WordFormat, events: list[Event], user_bits: int) -> list[words.Beat]:
    rng = random.Random(0)
    data = form.encode(events)
    for _ in range(4):
        data.insert(rng.randrange(len(data)), form.join(words.TRIGGER << 28 | rng.getrandbits(1)))
    return [
        words.Beat(word, form.whole, rng.getrandbits(user_bits), n % 7 == 6 or n == len(data) - 1)
        for n, word in enumerate(data)
    ]


def recorded(design: Design, events: Events) -> list[Event]:
    events = canonical(events, design.config.sensor)
    if not len(events):
        raise InputError("golden vectors need at least one event")
    return [Event(*event) for event in events[list(Event._fields)].tolist()]


def scenes(design: Design) -> Iterator[Event]:
    """Events that test each side of each comparison, for whatever the setting is.

    In a scene some cells around a pixel fire, and after a chosen gap the pixel fires twice. The
    scenes visit the corners, reach off the sensor, cross the wrap of the port's time, and include
    a restart of the clock.
    """
    config, rng = design.config, random.Random(0)
    tick, wrap = config.tick_us, 2**design.parameters.time_width
    window, rest = config.window_ticks * tick, config.refractory_ticks * tick
    corners = list(product((0, config.width - 1), (0, config.height - 1)))
    reach = range(-config.radius, config.radius + 1)
    around = [offset for offset in product(reach, reach) if offset != (0, 0)]
    beyond = [(config.radius + 1, 0), (0, -config.radius - 1)]
    columns, rows = design.addressable

    t = 0
    for scene in range(SCENES):
        x, y = corners[scene] if scene < 4 else map(rng.randrange, config.sensor)
        support = (len(around), config.min_support, config.min_support - 1)[scene // 12]
        cells = sorted(rng.sample(around, support) + beyond, key=lambda cell: cell[::-1])
        polarity = rng.getrandbits(1)
        pixels = [(x + dx * config.cell, y + dy * config.cell) for dx, dy in cells]
        pixels = [(a, b) for a, b in pixels if 0 <= a < columns and 0 <= b < rows]
        yield from (Event(*pixel, t, polarity) for pixel in pixels)
        t += (0, window, window + tick, window // 2)[scene % 4]
        yield Event(x, y, t, polarity)
        t += max(0, (rest, rest - tick, 0)[scene % 3])
        if rest:  # the support may have run out by now
            yield from (Event(*pixel, t, polarity) for pixel in pixels)
        yield Event(x, y, t, 1 - polarity)
        t += rng.choice((0, tick, rng.randrange(window + 1), wrap // 8 * (scene > 18)))
        if scene == 16:
            t = wrap - window // 2 - 1
        elif scene == 28:
            t -= wrap // 4
