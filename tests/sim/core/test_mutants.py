import pytest

from sim.core.mutants import FAULTS, plant
from spikesieve import FilterConfig
from spikesieve.errors import CheckError
from spikesieve_hw.core import CoreParameters
from spikesieve_sim.replay import replay
from spikesieve_sim.script import Job, stress

PARAMETERS = CoreParameters(
    FilterConfig(width=12, height=6, window_us=15, refractory_us=2), stamp_bits=6
)
JOB = Job(PARAMETERS, stress(PARAMETERS, length=2500, seed=0))


def test_the_true_core_passes():
    replay(JOB)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_bench_catches(fault, monkeypatch):
    plant(fault, monkeypatch)
    with pytest.raises(CheckError, match=r"the RTL says|lost or overtaken"):
        replay(JOB)
