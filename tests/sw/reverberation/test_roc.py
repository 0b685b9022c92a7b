import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikesieve.errors import InputError
from spikesieve.reverberation.roc import auroc, curve, threshold

scores = st.lists(st.integers(-5, 5), min_size=1, max_size=40)


@pytest.mark.parametrize(("fpr", "expected"), [(0, 100), (0.01, 99), (0.29, 71), (0.295, 71)])
def test_equation_1_drops_the_highest_scores(fpr, expected):
    assert threshold(np.random.default_rng(0).permutation(np.arange(1, 101)), fpr) == expected


@given(scores, st.integers(0, 1000))
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(clean, thousandths):
    clean, limit = np.array(clean), threshold(clean, thousandths / 1000)
    assert 1000 * np.sum(clean > limit) <= thousandths * len(clean)
    assert limit == -np.inf or 1000 * np.sum(clean >= limit) > thousandths * len(clean)


@given(scores, scores)
def test_auroc_counts_pairs(clean, adversarial):
    pairs = [(a > c) + (a == c) / 2 for a in adversarial for c in clean]
    assert auroc(clean, adversarial) == pytest.approx(np.mean(pairs))


def test_auroc_is_the_area_under_the_papers_curve():
    clean, adversarial = np.random.default_rng(0).normal([[0], [1]], size=(2, 2000))
    fprs = np.linspace(0, 1, 1001)
    area = np.trapezoid(curve(clean, adversarial, fprs), fprs)
    assert auroc(clean, adversarial) == pytest.approx(area, abs=1e-3)


@pytest.mark.parametrize(("clean", "fpr"), [([], 0.1), ([1, np.nan], 0.1), ([1], 5), ([1], np.nan)])
def test_a_meaningless_threshold_is_refused(clean, fpr):
    with pytest.raises(InputError):
        threshold(clean, fpr)
