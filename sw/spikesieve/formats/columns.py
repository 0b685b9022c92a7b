"""Tables of numbers as events: which column is which, and what unit the times have."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from spikesieve.errors import InputError
from spikesieve.events import MAX_TIME, Events, make_events
from spikesieve.formats import base
from spikesieve.sensor import MAX_SIDE

Columns: TypeAlias = Mapping[str, NDArray[Any]]
T = TypeVar("T")

UNIT_OPTION = "set it with --time-unit (time_unit=): s, ms, us or ns"
EPOCH_NS = range(12 * 10**17, 22 * 10**17)  # the years 2008 to 2039

_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[uµμ]s|usecs?|microseconds?",
    "ns": "ns|nsecs?|nanoseconds?",
}
_NAMES = {
    "t": "(?:ts|t|times?|time_?stamps?)(?:_in)?(?:_?(?:{}))?".format(
        "|".join(f"(?P<{unit}>{words})" for unit, words in _UNITS.items())
    ),
    "x": "x_?(?:s|pos|addr|coord|px)?|col|column",
    "y": "y_?(?:s|pos|addr|coord|px)?|row",
    "p": "(?:p|ps|pols?|polarity|polarities|on)(?:_[01]_1)?",
}


def _match(field: str, name: str) -> re.Match[str] | None:
    words = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
    return re.fullmatch(f"(?:events?_)?(?:{_NAMES[field]})", words)


def find_fields(names: Sequence[str]) -> dict[str, int] | None:
    """The places of x, y, t and p among column names, if all four are there."""
    places = {f: [n for n, name in enumerate(names) if _match(f, name)] for f in _NAMES}
    if not all(places.values()):
        return None
    for field, found in places.items():
        if len(found) > 1:
            rivals = " and ".join(repr(names[n]) for n in found[:2])
            raise InputError(f"both {rivals} could be the column {field}: rename one")
    return {field: found[0] for field, found in places.items()}


def given_fields(order: str, count: int) -> dict[str, int]:
    """The places that `--columns` gives, as `x,y,p,t` or `_,t,x,y,p`."""
    names = order.lower().split(",") if "," in order else list(order.lower())
    fields = find_fields(names)
    if not fields or len(names) > count:
        raise InputError(
            f"columns {order!r} must name t, x, y and p among its {count} columns, as in x,y,p,t"
        )
    return fields


def guess_fields(rows: NDArray[Any], orders: Sequence[str]) -> dict[str, int]:
    """The places of x, y, t and p in unnamed columns: the first of `orders` that fits the data."""

    def fits(order: str) -> bool:
        x, y, p = (rows[:, order.index(field)] for field in "xyp")
        pixels = all(((c >= 0) & (c < MAX_SIDE) & (c == np.floor(c))).all() for c in (x, y))
        return pixels and bool(np.isin(p, (-1, 0, 1)).all())

    def rises(order: str) -> bool:
        t = rows[:, order.index("t")]
        return bool(np.count_nonzero(t[1:] < t[:-1]) <= len(t) // 8)

    if rows.shape[1] == 4:
        fitting = list(filter(fits, orders))
        rising = list(filter(rises, fitting or orders))
        # If nothing fits, the likeliest order leads to a message about the event that is at fault.
        likely = rising or (fitting if len(fitting) == 1 else [])
        if likely:
            return given_fields(likely[0], 4)
    raise InputError(
        f"its {rows.shape[1]} columns have no names, and their order is unclear: "
        "give it with --columns (columns=), as in t,x,y,p"
    )


def _guess_unit(t: NDArray[Any]) -> str:
    """Integers are microseconds and decimals are seconds, unless the values suggest otherwise."""
    if t.dtype.kind != "f":
        if int(t[0]) in EPOCH_NS:
            raise InputError(f"times such as {t[0]} may have the unit ns or us: {UNIT_OPTION}")
        return "us"
    t = t[np.isfinite(t)]
    if t.any():
        slack = np.abs(np.spacing(t)).astype(float) * 2000
        t = t.astype(float)
        coarse = (np.abs(t * 1000 - np.rint(t * 1000)) <= slack).all()
        # Milliseconds have three decimals, and read as seconds they make a very slow recording.
        if (t == np.floor(t)).all() or (coarse and np.ptp(t) > max(10, len(t) / 1000)):
            raise InputError(f"the unit of times such as {t.max()} is ambiguous: {UNIT_OPTION}")
    return "s"


def microseconds(t: NDArray[Any], unit: str) -> NDArray[Any]:
    """Times rounded to the nearest microsecond. One that doesn't fit raises `InputError`."""
    ns = base.UNITS_NS[unit]
    if t.dtype.kind != "f" and ns <= 1000:
        return t if ns == 1000 else t // 1000 + (t.astype(np.uint64) % 1000 >= 500)
    if t.dtype.kind == "f":
        t = t.astype(np.promote_types(t.dtype, float))
    bad = ~((t >= 0) & (t < min(MAX_TIME * 1000 // ns, MAX_TIME)))
    if bad.any():
        raise InputError(f"the time {t[bad.argmax()]} {unit} is outside 0 to 2⁶³ − 1 µs")
    if ns < 1000:
        return np.rint(t / 1000).astype(np.int64)
    whole = t.astype(np.int64)  # scaled apart from the fraction, so that epoch times stay exact
    fraction = np.rint((t - whole) * (ns // 1000)).astype(np.int64) if t.dtype.kind == "f" else 0
    return whole * (ns // 1000) + fraction


class TableReader(base.Reader):
    """A reader of columns whose names, types and units vary from file to file."""

    off = 0
    """How the file writes an OFF polarity."""
    rows = 0
    """How many events the file claims, where it does."""
    _guessed = False

    def _pick(self, named: Mapping[str, T]) -> dict[str, T]:
        """The columns x, y, t and p among `named`."""
        names = list(named)
        fields = find_fields(names)
        if not fields:
            raise InputError(f"it needs x, y, t and p, and has {', '.join(names)[:200] or 'none'}")
        self._take_names(names, fields)
        return {field: named[names[n]] for field, n in fields.items()}

    def _take_names(self, names: Sequence[str], fields: Mapping[str, int]) -> None:
        time = _match("t", names[fields["t"]])
        self.unit = self.hints.time_unit or (time.lastgroup if time else None)
        for n, name in enumerate(names):
            if n not in fields.values() and name.strip():
                self.others[f"column {name.strip()[:40]!r}"] = 1

    def _split(self, blocks: Iterable[NDArray[Any]]) -> Iterator[Columns]:
        """The columns of a structured array, or of a plain one with an event in each row."""
        fields: dict[str, Any] = {}
        for block in blocks:
            if block.dtype.names:
                fields = fields or self._pick({name: name for name in block.dtype.names})
                yield {field: block[name] for field, name in fields.items()}
            else:
                fields = fields or self._plain_fields(block)
                yield {field: block[:, n] for field, n in fields.items()}

    def _plain_fields(self, rows: NDArray[Any]) -> dict[str, Any]:
        if rows.ndim != 2 or rows.dtype.kind not in "iuf":
            raise InputError(f"it holds a {rows.ndim}-dimensional {rows.dtype} array, not events")
        if self.hints.columns:
            fields = given_fields(self.hints.columns, rows.shape[1])
        else:
            fields = guess_fields(rows, ("txyp", "xypt", "xytp"))
        self._tally("unnamed columns", rows.shape[1] - 4)
        tonic = fields == {"x": 0, "y": 1, "p": 2, "t": 3} and (rows[:, :2] < 128).all()
        if tonic and len(rows) and not self.hints.time_unit:
            if rows.dtype.kind != "f":
                raise InputError(f"its times may have the unit ms or us: {UNIT_OPTION}")
            self.unit = "ms"  # tonic's copy of DVS Gesture
        return fields

    def _claim(self, rows: int, most: int) -> None:
        """Take the number of events from a header, unless the file could never hold it."""
        if rows < 0 or rows > max(most, 1_000_000):
            raise InputError(f"its header claims {rows:,} events, in only {self.size:,} bytes")
        self.rows = rows

    @property
    def progress(self) -> float:
        return self.count / self.rows if self.rows else super().progress

    def _times(self, t: NDArray[Any]) -> NDArray[Any]:
        if self.unit is None:
            self._guessed = not self.hints.time_unit
            self.unit = self.hints.time_unit or _guess_unit(t)
        if self._guessed and self.unit == "us" and t.dtype.kind == "f":
            raise InputError(f"it mixes whole and decimal times, of unclear unit: {UNIT_OPTION}")
        return microseconds(t, self.unit)

    def _events(self, columns: Columns) -> Events:
        columns = dict(columns)
        for field, column in columns.items():
            if column.ndim != 1 or column.dtype.kind not in ("iufb" if field == "p" else "iuf"):
                raise InputError(f"its {field} is {column.dtype} {column.shape[1:]}, not a number")
        if not len(columns["t"]):
            return make_events(x=[], y=[], t=[], p=[])
        with np.errstate(invalid="ignore", over="ignore"):
            columns["t"] = self._times(columns["t"])
            columns = {field: self._whole(field, column) for field, column in columns.items()}
        base.check_columns(columns, self.sensor, first=self.count)
        self.off = min(self.off, int(columns["p"].min()))
        return make_events(**columns | {"p": columns["p"] > 0})

    def _whole(self, field: str, column: NDArray[Any]) -> NDArray[Any]:
        if column.dtype.kind != "f":
            return np.ascontiguousarray(column)
        whole = column.astype(np.int64)
        if (whole != column).any():
            n = int((whole != column).argmax())
            raise InputError(f"event {self.count + n} has {field}={column[n]}, which is not whole")
        return whole
