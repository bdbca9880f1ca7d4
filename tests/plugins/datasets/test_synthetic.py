import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from evosift import InputError, make
from evosift.plugins.registry import registry
from evosift_plugins.datasets.synthetic import Gaussians, draw_shapes, weak_gaussians


def bayes_accuracy(model, data):
    Z = data.X.reshape(len(data.X), *model.shifts.shape) / model.scales[:, None]
    odds = (norm.logpdf(Z, model.shifts, model.spreads[:, None]) - norm.logpdf(Z)).sum(axis=(1, 2))
    return np.mean((odds + np.log(model.share / (1 - model.share)) > 0) == (data.y == "B"))


@pytest.mark.parametrize("case", ["blocks", "low_overlap", "high_overlap", "unbalanced", "embedded"])
def test_the_bayes_rule_reaches_the_stated_rate(case):
    options = {"case": case, "n_blocks": 20, "block_size": 4, "seed": 3}
    data, model = make("dataset", "weak_features", n_rows=60_000, **options), weak_gaussians(**options)
    assert bayes_accuracy(model, data) == pytest.approx(model.bayes_rate(), abs=0.005)
    assert f"{model.bayes_rate():.1%}" in data.notes[0]


def test_the_bayes_rate_of_a_shift_is_the_textbook_s():
    assert weak_gaussians(case="high_overlap").bayes_rate() == pytest.approx(norm.cdf(0.5))


def test_each_of_the_101_blocks_is_weak():
    model = weak_gaussians()
    rates = [Gaussians(*(part[b : b + 1] for part in model[:3]), 0.5).bayes_rate() for b in range(101)]
    assert model.shifts.shape == (101, 30)
    assert 0.519 < min(rates) < max(rates) < 0.561


def test_shapes_are_measured_from_their_images():
    images, classes = draw_shapes(300, 15, 1)
    data = make("dataset", "shapes", n_rows=300, size=15, seed=1)
    heights, widths = images.any(axis=2).sum(axis=1), images.any(axis=1).sum(axis=1)
    area, perimeter = data.X.T
    assert (data.y == classes).all()
    assert (perimeter == 2 * (heights + widths)).all()  # A cross has the perimeter of its bounding box.
    assert ((area < heights * widths) == (classes == "cross")).all()


@pytest.mark.parametrize(("name", "options"), [("shapes", {}), ("weak_features", {"n_blocks": 3})])
def test_seeds_limits_and_new_rows(name, options, tmp_path):
    first, again, other = (make("dataset", name, n_rows=20, seed=seed, **options) for seed in (0, 0, 1))
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()
    with pytest.raises(InputError, match="lower n_rows"):
        make("dataset", name, n_rows=10**9)
    pd.DataFrame(other.X, columns=other.feature_names).to_csv(tmp_path / "new.csv", index=False)
    rows = registry().find("reader", name).factory(first.layout, path=tmp_path / "new.csv")
    np.testing.assert_allclose(rows.X, other.X)
