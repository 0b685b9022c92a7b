import pytest

from spikesieve import keep_mask
from spikesieve.recordings.tuning import tune
from sw.filter.streams import scatter
from sw.recordings.scenes import SENSOR, noisy_edge


@pytest.mark.parametrize("share", [0, 0.2, 0.5])
def test_the_estimates_agree_with_known_labels(share):
    events, is_noise = noisy_edge(share)
    tuning = tune(events, SENSOR)
    assert tuning.own_noise == pytest.approx(share, abs=0.04)
    kept = keep_mask(events, tuning.best.config)
    assert tuning.signal_kept(tuning.best) == pytest.approx(kept[~is_noise].mean(), abs=0.04)
    assert kept[~is_noise].mean() > 0.9
    assert tuning.best.noise_removed > 0.85  # doing nothing doesn't win


def test_pure_noise_is_called_noise():
    tuning = tune(scatter(20_000, SENSOR, span=10**6, seed=5), SENSOR, fixed={"radius": 1})
    assert tuning.own_noise > 0.9
    assert tuning.best.score < 0.05
