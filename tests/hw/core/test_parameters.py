from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikesieve import FilterConfig, InputError
from spikesieve_hw.core import ECP5, ICE40, INFERRED, CoreParameters, Limits
from spikesieve_hw.core.parameters import SWEEP_US

CONFIG = FilterConfig(width=128, height=128)


@st.composite
def builds(draw):
    side, duration = st.integers(1, 2048), st.integers(0, 600_000_000) | st.integers(0, 9999)
    config = FilterConfig(
        width=draw(side),
        height=draw(side),
        radius=draw(st.integers(1, 4)),
        window_us=draw(duration),
        refractory_us=draw(duration),
        min_support=draw(st.integers(1, 8)),
        tick_us=1 << draw(st.integers(0, 30)),
        cell=1 << draw(st.integers(0, 13)),
    )
    return CoreParameters(config, ram=draw(st.sampled_from([INFERRED, ECP5, ICE40])))


@given(builds())
def test_every_setting_gets_a_sound_build(parameters):
    config, layout = parameters.config, parameters.layout
    assert parameters.latency <= 24
    assert layout.side > 2 * config.radius
    assert layout.banks * layout.depth >= config.columns * config.rows
    assert (parameters.epoch_ticks - parameters.span_ticks) * config.tick_us >= SWEEP_US
    block_bits = max(width * depth for width, depth in parameters.ram.shapes)
    assert layout.blocks * block_bits >= layout.banks * layout.depth * layout.stamp_bits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": replace(CONFIG, radius=5)}, "takes a radius of 1 to 4, not 5"),
        ({"config": replace(CONFIG, width=2049, height=2048)}, "give a larger --cell"),
        ({"limits": Limits(5000, 5, 0)}, "takes a radius of 1 to 4, not 5"),
        ({"limits": Limits(4999, 1, 0)}, "window_us is 5000, above its limit of 4999"),
        ({"limits": Limits(5000, 1, -1)}, "refractory_us must be from 0"),
        ({"time_bits": 15}, "time_bits must be at least 16"),
        ({"coordinate_bits": 6}, "coordinate_bits must be at least 7"),
        ({"stamp_bits": 14}, "stamp_bits must be at least 15"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        CoreParameters(**{"config": CONFIG} | options)
