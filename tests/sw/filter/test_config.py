import numpy as np
import pytest

from spikesieve import FilterConfig, InputError


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"width": 0}, "width must be from 1 to 8,192"),
        ({"height": 8193}, "height must be from 1 to 8,192"),
        ({"radius": 9}, "radius must be from 1 to 8"),
        ({"radius": True}, "radius must be an integer"),
        ({"window_us": 5e3}, "window_us must be an integer"),
        ({"window_us": -1}, "window_us must be from 0"),
        ({"refractory_us": 10**9}, "refractory_us must be from 0"),
        ({"min_support": 9}, "min_support must be from 1 to 8"),
        ({"tick_us": 1000}, "tick_us must be a power of two"),
        ({"cell": 3}, "cell must be a power of two"),
        ({"open_start": "yes"}, "open_start must be true or false"),
    ],
)
def test_bad_settings_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        FilterConfig(**{"width": 4, "height": 4, **fields})


def test_derived_sizes_round_as_the_contract_says():
    config = FilterConfig(
        width=np.uint8(255), height=5, cell=4, tick_us=64, window_us=1000, refractory_us=63
    )
    assert (config.columns, config.rows) == (64, 2)
    assert (config.window_ticks, config.refractory_ticks) == (15, 0)
    assert str(config) == "radius 1, window 1ms, refractory 63us, tick 64us, cell 4"
