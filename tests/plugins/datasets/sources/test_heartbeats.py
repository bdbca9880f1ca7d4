from collections import Counter

import numpy as np
import pytest
import wfdb

from evosift import InputError, make
from evosift_plugins.datasets.formats.records import rr_features

SIGNAL = np.arange(3000) * 7 % 1000
MARKS = {50: "N", 400: "L", 500: "+", 760: "A", 940: "V", 1480: "N", 2990: "N"}


def mitbih(path, **options):
    return make("dataset", "mitbih", path=path, **options)


@pytest.fixture
def record(tmp_path):
    def record(name, leads=("V1", "MLII"), rate=360, gain=200, zero=0, annotator="atr"):
        values = np.column_stack([-SIGNAL, SIGNAL]) * gain // 200 + zero
        (tmp_path / f"{name}.dat").write_bytes(values.astype("<i2").tobytes())
        lines = [f"{name}.dat 16 {gain}({zero})/mV 16 0 0 0 0 {lead}\n" for lead in leads]
        (tmp_path / f"{name}.hea").write_text(f"{name} 2 {rate} {len(SIGNAL)}\n" + "".join(lines))
        marks = wfdb.Annotation(name, annotator, sample_indices=np.array(list(MARKS)), symbols=list(MARKS.values()))
        wfdb.write_annotations(tmp_path / f"{name}.{annotator}", marks)

    return record


def test_windows_classes_and_patients(tmp_path, record):
    record("100")
    record("102", leads=("V5", "V2"))
    record("201", gain=400, zero=30)
    record("202")
    data = mitbih(tmp_path)
    windows = [SIGNAL[centre - 128 : centre + 128] for centre in (400, 760, 940, 1480)]
    np.testing.assert_array_equal(data.X, windows * 3)
    assert "".join(data.y) == "NSVN" * 3
    assert data.groups.tolist() == ["100"] * 4 + ["201"] * 8
    assert (data.scoring, data.sample_shape) == ("balanced_accuracy", (256,))
    assert "without that lead: 102" in " ".join(data.notes)
    assert "6 beats too near" in " ".join(data.notes)


def test_rr_counts_the_beats_of_classes_that_are_left_out(tmp_path, record):
    record("a")
    data = mitbih(tmp_path, rr=True, classes=["N", "V"], baseline="median")
    assert ("".join(data.y), data.n_side_columns, data.X.shape) == ("NVN", 7, (3, 263))
    np.testing.assert_allclose(data.X[1, 256:258], [0.5, 1.5])
    window = SIGNAL[812:1068]
    np.testing.assert_array_equal(data.X[1, :256], window - np.median(window))


def test_rr_equals_the_obvious_version():
    beats = np.cumsum(np.random.default_rng(0).uniform(0.4, 1.2, 30))
    intervals = np.diff(beats)
    for i, row in enumerate(rr_features(beats, beats)):
        local, median = intervals[max(i - 5, 0) : i + 5].mean(), np.median(intervals)
        pair = np.array([intervals[i - 1] if i else local, intervals[i] if i < 29 else local])
        np.testing.assert_allclose(row, [*pair, local, *pair / local, *pair / median])


def test_another_database(tmp_path, record):
    record("a", leads=("ECG1", "ECG2"), rate=128, annotator="ecg")
    with pytest.raises(InputError, match=r"dataset\.annotator"):
        mitbih(tmp_path)
    assert mitbih(tmp_path, annotator="ecg", length=4).X[0].tolist() == (-SIGNAL[48:52]).tolist()
    assert mitbih(tmp_path, annotator="ecg", length=4, lead="ECG2").X[0].tolist() == SIGNAL[48:52].tolist()
    record("b", leads=("ECG1", "ECG2"), rate=250, annotator="ecg")
    with pytest.raises(InputError, match="250 Hz"):
        mitbih(tmp_path, annotator="ecg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lead": "II"}, "Unknown lead 'II'"),
        ({"classes": "NX"}, "Unknown class of beats 'X'"),
        ({"classes": ["N"]}, "two classes or more"),
        ({"subset": "thesis"}, "needs 100 beats"),
        ({"subset": "interpatient"}, "needs the MIT-BIH records 101"),
    ],
)
def test_bad_options(tmp_path, record, options, message):
    record("100")
    with pytest.raises(InputError, match=message):
        mitbih(tmp_path, **options)


def test_new_records_keep_every_beat(tmp_path, record, read_new):
    record("a")
    data = mitbih(tmp_path, rr=True, baseline="median")
    record("b", gain=400, zero=-7)
    rows = read_new("mitbih", data, tmp_path / "b.hea")
    np.testing.assert_array_equal(rows.X[1:-1], data.X)
    assert ("".join(rows.y), rows.ids[0]) == ("NNSVNN", "b:50")
    record("c", leads=("V5", "V2"))
    with pytest.raises(InputError, match="Record c has no lead MLII"):
        read_new("mitbih", data, tmp_path)


def test_all_of_mitbih(real_data):
    data = mitbih(real_data / "mitdb")
    # The database's 109,494 beats, less the 2,187 and 2,229 of records 102 and 104, and 41 at an edge.
    assert data.X.shape == (109_494 - 2187 - 2229 - 41, 256)
    assert len(set(data.groups)) == 45
    # Record 114 has MLII second. Format 212 packs a sample of each lead into three bytes.
    packed = np.fromfile(real_data / "mitdb/114.dat", dtype=np.uint8).reshape(-1, 3).astype(int)
    mlii = packed[:, 1] >> 4 << 8 | packed[:, 2]
    np.testing.assert_array_equal(data.X[data.groups == "114"][0], mlii[310 - 128 : 310 + 128])


def test_thesis_subset(real_data):
    options = [{}, {}, {"seed": 1}, {"pick": "first"}]
    data, *others = (mitbih(real_data / "mitdb", subset="thesis", **own) for own in options)
    assert Counter(data.y) == dict.fromkeys("aEFfLN/xRV!", 100)
    assert (data.groups, data.scoring) == (None, "accuracy")
    assert "beat-wise" in " ".join(data.notes)
    assert [other.fingerprint() == data.fingerprint() for other in others] == [True, False, False]


def test_interpatient_split(real_data):
    data = mitbih(real_data / "mitdb", subset="interpatient", length=2)
    assert set(data.groups[data.test_mask]) & set(data.groups[~data.test_mask]) == {"201"}
    assert len(set(data.groups)) == 43
    assert 0.88 < np.mean(data.y[data.test_mask] == "N") < 0.90
