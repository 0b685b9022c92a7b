"""Simulators that pip can't install: the system's own, or else conda-forge's, without root."""

import asyncio
import shutil
from pathlib import Path

from spikesieve import files
from spikesieve.errors import MissingToolError, require
from spikesieve.progress import note


def find_program(name: str, *, version: str = "") -> Path:
    """A program on the PATH, or from the conda-forge package of that name, kept in the cache."""
    if found := shutil.which(name):
        return Path(found)
    home = files.cache_folder(name)
    prefix, complete = home / "prefix", home / "complete"
    with require("filelock", extra="sim").FileLock(home / "lock"):
        if not complete.exists():
            note(f"Installing {name} from conda-forge")
            asyncio.run(_install(name, version, prefix))
            complete.touch()
    return prefix / "bin" / name


async def _install(name: str, version: str, prefix: Path) -> None:
    rattler = require("rattler", extra="sim")
    try:
        records = await rattler.solve(
            ["conda-forge"], [name + version], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(
            records, prefix, cache_dir=files.cache_folder("conda"), show_progress=False
        )
    except Exception as error:  # rattler's errors have no base class of their own
        cause = str(error).partition("\n")[0]
        raise MissingToolError(
            f"could not install {name} from conda-forge ({cause}): put one on the PATH"
        ) from error
