import pytest

from spikesieve import FilterConfig, keep_mask
from spikesieve.filter.noise import noise_passed
from sw.filter.streams import scatter


@pytest.mark.parametrize("fields", [{}, {"cell": 2}, {"cell": 4}, {"cell": 4, "min_support": 2}])
def test_the_share_of_noise_that_passes(fields):
    config = FilterConfig(width=512, height=512, **fields)
    noise = scatter(512 * 512, config.sensor, span=10**6)
    assert keep_mask(noise, config).mean() == pytest.approx(noise_passed(config, 1), abs=0.01)
