"""Simulators and other programs, run on exported files."""

import os
import subprocess

from spikesieve_sim.programs import find_program


def call(*command, cwd, tools=()):
    """Run a command with some of conda-forge's programs on its PATH. Errors join the output."""
    path = os.pathsep.join([os.environ["PATH"], *(str(find_program(t).parent) for t in tools)])
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def icarus(*arguments, cwd):
    built = call("iverilog", "-o", "tb", *arguments, cwd=cwd, tools=["iverilog"])
    assert built.returncode == 0, built.stdout
    return call("vvp", "tb", cwd=cwd, tools=["iverilog"])


def assert_passes(run):
    assert run.returncode == 0, run.stdout
    assert "PASS" in run.stdout
