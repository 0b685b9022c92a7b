"""Output that is complete or absent, and the place for what can be rebuilt."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def cache_folder(name: str) -> Path:
    """A folder for downloads or build products, under `SPIKESIEVE_CACHE` if that is set."""
    folder = Path(os.environ.get("SPIKESIEVE_CACHE") or user_cache_path("spikesieve")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
