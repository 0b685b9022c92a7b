import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from spikesieve.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings and published weights, which the repository can't hold."""
    folder = os.environ.get("SPIKESIEVE_TEST_DATA")
    if not folder:
        pytest.skip("SPIKESIEVE_TEST_DATA is not set")
    return Path(folder).resolve()


class Shell:
    """Calls `spikesieve` in this process."""

    def __init__(self, capture):
        self.capture = capture

    def __call__(self, *words, code=0):
        """Run a command, check its exit code, and return what it printed (`.out`, `.err`)."""
        self.capture.readouterr()
        returned = main([str(word) for word in words])
        printed = self.capture.readouterr()
        assert returned == code, printed.err
        return printed

    def json(self, *words):
        return json.loads(self(*words, "--json").out)


@pytest.fixture
def cli(capsys):
    return Shell(capsys)
