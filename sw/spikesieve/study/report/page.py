"""What every report shares: the page, and figures as inline SVG."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from math import isfinite
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

#: Okabe and Ito's palette, which readers with any kind of colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "spikesieve",
    "text.parse_math": False,
}


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure in the reports' style, sized in inches. Call `svg` before the block ends."""
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def svg(figure: Figure) -> Markup:
    text = StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return Markup("<svg" + text.getvalue().partition("<svg")[2])


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def count(value: float | None) -> str:
    return f"{value:,.1f}".removesuffix(".0") if value is not None and isfinite(value) else "∞"


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "count": count}
    return environment.get_template(template).render(values)
