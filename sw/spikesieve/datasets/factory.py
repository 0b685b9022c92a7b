"""Users' own code, named on the command line as `file.py:function`."""

import re
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb
from typing import Any

from spikesieve.errors import InputError


def is_factory(spec: str | Path) -> bool:
    return re.search(r"\.py(:\w*)?$", str(spec)) is not None


class Factory:
    """A function of no arguments in a Python file, and what it returns.

    It pickles as its name, so that another process can make its own result: the classes in such
    a file can't be imported there.
    """

    def __init__(self, spec: str | Path) -> None:
        file, _, self.function = str(spec).rpartition(":")
        if not file.endswith(".py") or not self.function:
            raise InputError(f"{spec} names no function: write FILE.py:FUNCTION")
        self.file = Path(file).absolute()

    def __str__(self) -> str:
        return f"{self.file.name}:{self.function}"

    def __call__(self) -> Any:
        key = self.file, self.function, self.file.read_bytes()
        if key not in _results:
            _results[key] = self._run()
        return _results[key]

    def _run(self) -> Any:
        name = f"spikesieve_user_{len(_results)}"
        spec = spec_from_file_location(name, self.file)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        if str(self.file.parent) not in sys.path:  # it may import its neighbours, as a script can
            sys.path.append(str(self.file.parent))
        try:
            exec(compile(self.file.read_bytes(), self.file, "exec"), vars(module))
            function = getattr(module, self.function, None)
            if not callable(function):
                raise InputError(f"{self.file} has no function {self.function}")
            return function()
        except InputError:
            raise
        except Exception as error:
            frames = [f for f in extract_tb(error.__traceback__) if f.filename == str(self.file)]
            where = f" at line {frames[-1].lineno}" if frames else ""
            raise InputError(f"{self} failed{where}: {type(error).__name__}: {error}") from error


_results: dict[tuple[Path, str, bytes], Any] = {}
