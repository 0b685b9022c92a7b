import json
from pathlib import Path

import numpy as np
import pytest

from golden.generate import SETTINGS, VERSION
from spikesieve import FilterConfig, keep_mask
from spikesieve.events import make_events
from spikesieve.filter.reference import reference_mask
from spikesieve_hw.core import CoreParameters
from spikesieve_hw.core.core import VERDICT
from spikesieve_sim.replay import recorded, replay
from spikesieve_sim.script import Job, expected


@pytest.fixture(params=SETTINGS)
def golden(request):
    header, _, *rows = Path(__file__).with_name(f"{request.param}.csv").read_text().splitlines()
    header = json.loads(header)
    assert header["version"] == VERSION
    t, x, y, p, keep = np.loadtxt(rows, np.int64, delimiter=",").T
    assert 0.1 < keep.mean() < 0.9
    return FilterConfig(**header["config"]), make_events(x=x, y=y, t=t, p=p), list(keep == 1)


@pytest.mark.parametrize("software", [reference_mask, keep_mask])
def test_software(golden, software):
    config, events, keep = golden
    assert list(software(events, config)) == keep


def test_rtl(golden):
    config, events, keep = golden
    parameters = CoreParameters(config)
    script = recorded(parameters, events)
    assert [VERDICT.from_bits(bits).keep for _, bits in expected(parameters, script)] == keep
    replay(Job(parameters, script))
