"""Progress of long steps, on stderr: a bar on a terminal, and occasional lines in a log."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

QUIET_S = 1.0  # a step that ends sooner shows nothing
LOG_EVERY_S = 15.0


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def meter(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that adds to the work done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(title.replace("[", r"\["), total=total)
    live = console.is_terminal
    due = time.monotonic() + (QUIET_S if live else LOG_EVERY_S)

    def advance(amount: float) -> None:
        nonlocal due
        bar.advance(task, amount)
        if time.monotonic() < due:
            return
        due = time.monotonic() + LOG_EVERY_S
        if live:
            bar.start()
        else:
            done = bar.tasks[0].completed
            note(f"{title}: {done / total:.0%}" if total else f"{title}: {done:,.0f}")

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def track(items: Iterable[T], title: str, *, total: int | None = None) -> Iterator[T]:
    with meter(title, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance(1)
