"""The errors that a user can act on. The command line maps each to an exit code."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A file, an array or an option can't be used. The message names the cause."""


class CheckError(RuntimeError):
    """The work was done, and its result failed a check."""


class MissingToolError(RuntimeError):
    """A program or an optional package is absent. The message says how to install it."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingToolError(
            f'{error.name} is not installed: run pip install ".[{extra}]" in the spikesieve folder'
        ) from error
