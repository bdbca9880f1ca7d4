"""The command on signals, with no extractor named."""

import numpy as np

from cli.driving import SMALL, evosift
from evosift import load_model


def test_a_run_with_none_is_the_defaults_only_where_that_extracts_nothing(tmp_path):
    for length, is_same in ((8, True), (32, False)):
        path = tmp_path / f"{length}.npz"
        np.savez(path, X=np.random.default_rng(0).normal(size=(20, length)), y=np.arange(20) % 2)
        command = ["dataset=signals", f"dataset.path={path}", *SMALL[1:], f"hydra.run.dir={tmp_path / str(length)}"]
        assert evosift(*command, "extractor=none").status == 0
        again = evosift(*command)
        assert again.status == 0 if is_same else "other settings (extractor=none)" in again.error


def test_a_run_names_draws_and_stores_features_that_find_a_pitch_in_any_phase(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = np.sin(2 * np.pi * (np.where(y, 0.2, 0.1)[:, None] * np.arange(64) + rng.random((80, 1))))
    X += 0.3 * rng.normal(size=X.shape)
    np.savez(tmp_path / "tones.npz", X=X[:40], y=y[:40])
    data = ["dataset=signals", f"dataset.path={tmp_path / 'tones.npz'}", "dataset.rate=1000"]
    quick = ["selector.max_features=3", "cv=2", "baselines=false", "n_jobs=1"]
    assert evosift(*data, *quick, f"hydra.run.dir={tmp_path / 'out'}").status == 0
    assert (tmp_path / "out/figures/features.png").exists()
    model = load_model(tmp_path / "out")
    assert model.predict(X[40:]).tolist() == y[40:].tolist()
    assert all(" Hz" in name or " s)" in name for name in model.transform(X[40:]).columns)
