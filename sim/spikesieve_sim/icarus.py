"""Runs a cocotb bench in Icarus Verilog, which it installs if the system has none."""

import asyncio
import os
import pickle
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from spikesieve import files
from spikesieve.errors import CheckError, MissingToolError, require
from spikesieve.progress import note

JOB = "job.pickle"


def find_icarus() -> Path:
    """The folder that holds `iverilog` and `vvp`."""
    if found := shutil.which("iverilog"):
        return Path(found).parent
    home = files.cache_folder("icarus")
    prefix, complete = home / "prefix", home / "complete"
    with require("filelock", extra="sim").FileLock(home / "lock"):
        if not complete.exists():
            note("Installing Icarus Verilog from conda-forge")
            asyncio.run(_install(prefix, home / "packages"))
            complete.touch()
    return prefix / "bin"


async def _install(prefix: Path, packages: Path) -> None:
    rattler = require("rattler", extra="sim")
    try:
        records = await rattler.solve(
            ["conda-forge"], ["iverilog >=12"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
    except Exception as error:  # rattler's errors have no base class of their own
        cause = str(error).partition("\n")[0]
        raise MissingToolError(
            f"could not install Icarus Verilog ({cause}): install it, and put iverilog on the PATH"
        ) from error


def simulate(
    verilog: str,
    *,
    top: str,
    bench: str,
    folder: Path,
    job: object = None,
    test: str | None = None,
    waves: bool = False,
    seed: int = 0,
) -> None:
    """Run the tests of the module `bench`, or one of them, and raise the first one's failure.

    The bench reads `job` with `job()`. Logs go to `folder`, and a waveform to `{top}.fst` there.
    """
    runners = require("cocotb_tools.runner", extra="sim")
    if not shutil.which("iverilog"):  # cocotb's runner looks nowhere else
        os.environ["PATH"] += os.pathsep + str(find_icarus())
    folder = folder.resolve()
    source, results, log = folder / f"{top}.v", folder / "results.xml", folder / "simulation.log"
    files.write_text(source, verilog)
    (folder / JOB).write_bytes(pickle.dumps(job))
    results.unlink(missing_ok=True)

    runner = runners.get_runner("icarus")
    runner.log.disabled = True
    shared = {"hdl_toplevel": top, "build_dir": folder, "waves": waves, "log_file": log}
    # The runner exits, raises or returns on a failure, depending on who calls it.
    with suppress(SystemExit, RuntimeError):
        runner.build(sources=[source], always=True, timescale=("1ns", "1ps"), **shared)
        runner.test(
            bench,
            test_filter=test and rf"\.{test}(/|$)",
            seed=seed,
            test_args=["-n"],  # Ctrl-C ends the simulation instead of opening its prompt
            results_xml=str(results),
            **shared,
        )
    _check(results, log)


def job() -> Any:
    """Inside a bench, the `job` that `simulate` was given."""
    return pickle.loads(Path(JOB).read_bytes())


def _check(results: Path, log: Path) -> None:
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    if not cases:
        last = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-3:]
        raise CheckError(f"the simulation ran no test: {' '.join(last)}")
    for case in cases:
        for failure in (*case.iter("failure"), *case.iter("error")):
            raise CheckError(failure.get("message") or f"{case.get('name')} failed: see {log}")
