"""The command on recordings, and on signals of unequal lengths."""

import numpy as np
import pandas as pd

from cli.driving import evosift, findings
from evosift.report.recordings import ByRecording

QUICK = ["classifier=nn", "selector.max_evaluations=100", "cv=3", "baselines=false", "n_jobs=1"]


def write_logs(folder, seed, columns):
    rng = np.random.default_rng(seed)
    for label, level in [("idle", 0), ("tilted", 4)]:
        (folder / label).mkdir(parents=True)
        for take in range(4):
            frame = pd.DataFrame(rng.normal([0, level, 0], size=(48, 3)), columns=["acc_x", "acc_y", "mic"])
            frame[columns].to_csv(folder / label / f"{take}.csv", index=False)


def test_results_by_window_and_by_recording_and_apply_with_one_sensor(tmp_path):
    write_logs(tmp_path / "logs", 0, ["acc_x", "acc_y", "mic"])
    write_logs(tmp_path / "new", 1, ["acc_y"])
    data = ["dataset=recordings", f"dataset.path={tmp_path}/logs", "dataset.window=16", "dataset.hop=8"]
    ended = evosift(*data, *QUICK, "selector.feature_groups=channels", f"hydra.run.dir={tmp_path}/run")
    assert "accuracy 1.000 on 8 recordings" in ended.out, ended.err
    assert findings(tmp_path / "run")["channels"]["needed"] == ["acc_y"]
    windows = pd.read_csv(tmp_path / "run" / "predictions.csv")
    assert windows.groupby(windows.id.str.partition("@")[0]).fold.nunique().tolist() == [1] * 8

    ended = evosift(
        "task=apply", f"run={tmp_path}/run", f"dataset.path={tmp_path}/new", f"hydra.run.dir={tmp_path}/out"
    )
    assert "accuracy 1.000 on 8 recordings" in ended.out, ended.err
    whole = pd.read_csv(tmp_path / "out" / "recordings.csv")
    assert (whole.predicted.tolist(), whole.windows.tolist()) == (["idle"] * 4 + ["tilted"] * 4, [5] * 8)


def test_windows_vote_and_a_recording_whose_label_changes_is_not_scored():
    result = ByRecording.of(list("xxxyy"), list("baaab"), list("aaabb"), regression=False)
    assert (result.table["predicted"], result.table["window_accuracy"]) == (["a", "a"], [2 / 3, 0.5])
    assert result.summary["score"] == 0.5
    assert ByRecording.of(list("xxy"), list("aaa"), list("aba"), regression=False).summary["score"] is None
    assert ByRecording.of(list("xx"), [1.0, 2.0], [2.0, 2.0], regression=True).summary["score"] == 0.5


def test_longer_signals_keep_their_pitch_and_shorter_ones_are_refused_by_a_basis(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    for length in (48, 64, 96):
        X = np.sin(np.outer(0.6 + 0.3 * y, np.arange(length))) + rng.normal(0, 0.2, (60, length))
        np.savez(tmp_path / f"{length}.npz", X=X, y=y)
    run = [f"run={tmp_path}/run", "task=apply"]
    evosift(
        "dataset=signals", f"dataset.path={tmp_path}/64.npz", "extractor=pca", *QUICK, f"hydra.run.dir={tmp_path}/run"
    )
    evosift(*run, f"dataset.path={tmp_path}/96.npz", f"hydra.run.dir={tmp_path}/long")
    assert findings(tmp_path / "long")["score"] == 1
    assert (
        "shorter than the 64" in evosift(*run, f"dataset.path={tmp_path}/48.npz", f"hydra.run.dir={tmp_path}/s").error
    )
