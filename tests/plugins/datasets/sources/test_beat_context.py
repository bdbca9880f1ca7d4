import numpy as np
import pytest
import wfdb

from evosift import InputError, make

RATE = 100


def write_record(folder, name, samples, symbols, signal):
    (folder / f"{name}.dat").write_bytes(signal.astype("<i2").tobytes())
    (folder / f"{name}.hea").write_text(f"{name} 1 {RATE} {len(signal)}\n{name}.dat 16 200(0)/mV 16 0 0 0 0 MLII\n")
    marks = wfdb.Annotation(name, "atr", sample_indices=samples, symbols=list(symbols))
    wfdb.write_annotations(folder / f"{name}.atr", marks)


@pytest.fixture
def record(tmp_path):
    rng = np.random.default_rng(0)
    samples, symbols = np.cumsum(rng.integers(50, 120, 100)), rng.choice(list("NAVF!"), 100)
    signal = rng.integers(-50, 50, samples[-1] + 50).cumsum()
    write_record(tmp_path, "a", samples, symbols, signal)
    return samples, symbols, signal


def mitbih(path, **options):
    return make("dataset", "mitbih", **{"path": path, "context": True, "length": 64} | options)


def test_context_equals_the_obvious_version_over_beats_of_every_type(tmp_path, record):
    samples, symbols, signal = record
    intervals = np.diff(samples) / RATE
    windows = np.array([signal[sample - 32 : sample + 32] for sample in samples])
    median_beat = np.median([window - np.median(window) for window in windows], axis=0)
    data = mitbih(tmp_path, classes="NV")
    assert (set(data.y), data.n_side_columns) == ({"N", "V"}, 7)
    assert "Left out" not in " ".join(data.notes)
    for i, row in zip(np.flatnonzero(np.isin(symbols, ["N", "V"])), data.X, strict=True):
        if 0 < i < 99:
            rhythm = [intervals[i - 1], intervals[i], intervals[max(i - 35, 0) : i + 35].mean(), intervals.mean()]
            np.testing.assert_allclose(row[64:68], np.log(rhythm))
        r = [np.corrcoef(windows[i, a:b], median_beat[a:b])[0, 1] for a, b in [(22, 42), (7, 25), (0, 64)]]
        np.testing.assert_allclose(row[68:], np.log(1.001 - np.array(r)))


@pytest.mark.parametrize(("rr", "context"), [(True, False), (False, True), (True, True)])
def test_new_records_get_the_models_side_columns_whatever_their_labels(tmp_path, record, read_new, rr, context):
    samples, symbols, signal = record
    data = mitbih(tmp_path, rr=rr, context=context, classes="NS")
    write_record(tmp_path, "b", samples, "Q" * 100, signal)
    rows = read_new("mitbih", data, tmp_path / "b.hea")
    np.testing.assert_array_equal(rows.X[np.isin(symbols, ["N", "A"])], data.X)
    same = read_new("mitbih", data, tmp_path / "a.hea")
    assert same.ids.tolist() == [f"a:{sample}" for sample in samples[symbols != "!"]]


def test_a_flat_record_and_a_lone_beat(tmp_path, record, read_new):
    data = mitbih(tmp_path)
    write_record(tmp_path, "b", np.array([100]), "N", np.zeros(300))
    (row,) = read_new("mitbih", data, tmp_path / "b.hea").X
    np.testing.assert_allclose(row[64:], [np.nan] * 4 + [np.log(1.001)] * 3)


def test_a_window_without_the_p_wave_is_refused(tmp_path, record):
    with pytest.raises(InputError, match=r"dataset\.length=50 or more"):
        mitbih(tmp_path, length=49)
    assert mitbih(tmp_path, length=50).X.shape[1] == 57
