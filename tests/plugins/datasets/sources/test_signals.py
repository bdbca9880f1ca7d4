import numpy as np
import pandas as pd
import pytest

from evosift import InputError, make

X = np.random.default_rng(0).normal(size=(12, 8, 2)).round(4)
Y = np.arange(12) % 2 + 1


def signals(path, **options):
    return make("dataset", "signals", path=path, **options)


def joined(values, separator=","):
    return separator.join(map(str, values))


def ts(series, labels=None):
    lines = [joined((joined(channel) for channel in np.transpose(signal)), ":") for signal in series]
    if labels is None:
        return "@classLabel false\n@data\n" + joined(lines, "\n")
    return "# Demo\n@classLabel true 1 2\n@data\n" + joined(map("{}:{}".format, lines, labels, strict=True), "\n")


def test_one_channel_in_every_format(save, tmp_path):
    flat = X[:, :, 0]
    np.savetxt(tmp_path / "a.txt", np.column_stack([Y, flat]), fmt="%16.7e")
    np.savetxt(tmp_path / "a.tsv", np.column_stack([Y, flat]), fmt="%g", delimiter="\t")
    np.savetxt(tmp_path / "last.csv", np.column_stack([flat, Y]), fmt="%g", delimiter=",")
    np.savez(tmp_path / "a.npz", X=flat, y=Y)
    pd.DataFrame(flat).assign(kind=Y).to_csv(tmp_path / "named.csv")
    save(ts(X[:, :, :1], Y), "a.ts")
    for path in sorted(tmp_path.iterdir()):
        data = signals(path)
        assert (data.kind, data.sample_shape, data.y.tolist()) == ("signals", (8,), Y.tolist()), path
        np.testing.assert_allclose(data.X, flat)


def test_headers_of_r_and_numpy(save):
    frame = pd.DataFrame(X[:, :, 0]).add_prefix("s").assign(label=Y)
    for text in (frame.to_csv(index_label=False), "# " + frame.to_csv(index=False, sep=" ")):
        data = signals(save(text))
        assert (data.X.tolist(), data.y.tolist()) == (X[:, :, 0].tolist(), Y.tolist())


def test_a_number_marks_missing_samples_in_every_format(save, tmp_path):
    series = np.array([[1, -999, 3], [2, 5, 4]], float)[:, :, None]
    np.savez(tmp_path / "a.npz", X=series, y=Y[:2])
    for path in (tmp_path / "a.npz", save(ts(series, Y[:2]), "a.ts")):
        assert signals(path, missing=-999).X.tolist() == [[1, 2, 3], [2, 5, 4]]


def test_channels_are_the_last_axis(save, tmp_path):
    np.savez(tmp_path / "first.npz", X=X.transpose(0, 2, 1), y=Y)
    np.savez(tmp_path / "last.npz", X=X, y=Y)
    save(ts(X, Y), "a.ts")
    rows = [f"'{joined(x[:, 0])}\\n{joined(x[:, 1])}',{label}\n" for x, label in zip(X, Y, strict=True)]
    head = "@attribute s relational\n@attribute t0 numeric\n@end s\n@attribute kind {1,2}\n@data\n"
    save(head + "".join(rows), "a.arff")
    for path in sorted(tmp_path.iterdir()):
        data = signals(path)
        np.testing.assert_array_equal(data.X.reshape(-1, *data.sample_shape), X)
        assert data.feature_names[:3] == ("t0_ch0", "t0_ch1", "t1_ch0")
        assert data.y.tolist() == Y.tolist()
    assert signals(tmp_path / "last.npz", channel_axis=1).sample_shape == (2, 8)


@pytest.mark.parametrize(
    "text", ["1,0,4\n2,1,?,3\n1,0,1,2,3,5\n", "1\t0\t4\tNaN\tNaN\tNaN\n2\t1\tNaN\t3\tNaN\tNaN\n1\t0\t1\t2\t3\t5\n"]
)
def test_unequal_lengths(save, text):
    path = save(text, "a.txt")
    gap = np.nan
    np.testing.assert_array_equal(signals(path).X, [[0, 4, gap, gap, gap], [1, 2, 3, gap, gap], [0, 1, 2, 3, 5]])
    assert signals(path, length=2).X.tolist() == [[0, 4], [1, 2], [0, 1]]
    assert signals(path, resize="resample").X.tolist() == [[0, 2, 4], [1, 2, 3], [0, 2, 5]]
    assert signals(path, resize="pad").X.tolist() == [[0, 4, 4, 4, 4], [1, 2, 3, 3, 3], [0, 1, 2, 3, 5]]
    assert signals(path, resize="pad", length=2).X.tolist() == [[0, 4], [1, 2], [0, 1]]
    assert "Resampled 2 signals of 2 to 5 samples to 3." in signals(path, resize="resample").notes


def test_the_longest_signal_may_come_last(save):
    lines = [f"{i % 2},{np.sin(i)},0.5,{np.cos(i)}" for i in range(100)] + ["1,0,1,2,3,4"]
    assert signals(save(joined(lines, "\n"))).X[-1].tolist() == [0, 1, 2, 3, 4]


def test_a_folder_gives_its_split_and_test_rows_set_no_length(save, tmp_path):
    save(ts(X[:4], Y[:4]), "Demo_TRAIN.ts")
    save(ts(X[4:, :5], Y[4:]), "Demo_TEST.ts")
    data = signals(tmp_path)
    assert (data.sample_shape, data.test_mask.tolist()) == ((8, 2), [False] * 4 + [True] * 8)
    with pytest.raises(InputError, match="has no labels"):
        signals(tmp_path, test_path=save(ts(X), "b.ts"))


def test_columns_around_the_samples(save, read_new):
    frame = pd.DataFrame(X[:, :, 0]).add_prefix("s").assign(subject=np.arange(12) // 2, label=Y)
    frame.insert(0, "file", [f"f{i}" for i in range(12)])
    data = signals(save(frame), groups="subject")
    assert (data.sample_shape, len(set(data.groups))) == ((8,), 6)
    rows = read_new("signals", data, save(frame.iloc[:, ::-1].drop(columns=["label", "subject"])))
    assert (rows.X.tolist(), rows.ids.tolist(), rows.y) == (data.X.tolist(), frame.file.tolist(), None)
    with pytest.raises(InputError, match="lacks the column 's3'"):
        read_new("signals", data, save(frame.drop(columns="s3")))


@pytest.mark.parametrize("training", ["a.ts", "a.tsv"])
def test_new_signals_with_or_without_labels(save, read_new, training):
    flat = X[:, :, 0]
    labelled = joined((joined([y, *x], "\t") for x, y in zip(flat, Y, strict=True)), "\n")
    save(ts(X[:, :, :1], Y), "a.ts")
    data = signals(save(labelled, "a.tsv").with_name(training))
    for text, name, y in [
        (labelled, "b.tsv", Y.tolist()),
        (joined(map(joined, flat), "\n"), "b.csv", None),
        (ts(X[:, :, :1]), "b.ts", None),
        (ts(X[:, :, :1], Y), "c.ts", Y.tolist()),
    ]:
        rows = read_new("signals", data, save(text, name))
        np.testing.assert_allclose(rows.X, flat)
        assert (None if rows.y is None else rows.y.tolist()) == y
    np.testing.assert_allclose(read_new("signals", data, save("0,14\n")).X, [[0, 14, *[np.nan] * 6]])
    stretching = signals(save(labelled, "a.tsv").with_name(training), resize="resample")
    np.testing.assert_allclose(read_new("signals", stretching, save("0,14\n")).X, [range(0, 15, 2)])
    with pytest.raises(InputError, match="2 channels, not 1"):
        read_new("signals", data, save(ts(X), "b.ts"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@classLabel true\n@data\n1,2:a\n1,oops:b\n", "line 4 holds a word"),
        ("@classLabel true\n@data\n1,2:a\n1,2\n", "line 4 does not end"),
        ("@classLabel true\n@data\n1,2:a\n?,?:b\n", "signal 2 has an empty channel"),
        ("@timeStamps true\n@data\n(0,1):a\n", "time stamps"),
        ("@classLabel false\n@data\n1,2\n", "no labels"),
        ("", "no signals"),
    ],
)
def test_bad_files(save, text, message):
    with pytest.raises(InputError, match=message):
        signals(save(text, "a.ts"))


@pytest.mark.parametrize(
    ("name", "n_train", "n_test", "shape"),
    [
        ("BasicMotions", 40, 40, (100, 6)),
        ("Coffee", 28, 28, (286,)),
        ("ECG200", 100, 100, (96,)),
        ("GunPoint", 50, 150, (150,)),
        ("ItalyPowerDemand", 67, 1029, (24,)),
        ("PickupGestureWiimoteZ", 50, 50, (361,)),
    ],
)
def test_archives(real_data, name, n_train, n_test, shape):
    folder = real_data / "signals" / name
    data = signals(folder)
    assert (np.bincount(data.test_mask).tolist(), data.sample_shape) == ([n_train, n_test], shape)
    for train in folder.glob("*_TRAIN.*"):
        for test in folder.glob("*_TEST.*"):
            other = signals(train, test_path=test)
            np.testing.assert_allclose(other.X, data.X, atol=1e-6)
            assert other.y.tolist() == data.y.tolist()


def recordings(length=8, n_rows=72):
    rows = np.random.default_rng(0).normal(size=(n_rows, 1)) + np.linspace(0, 1, length)
    return pd.DataFrame(rows, columns=[f"s{t}" for t in range(length)]).assign(label=np.arange(n_rows) // 36)


@pytest.mark.parametrize("kind", ["signals", "table"])
@pytest.mark.parametrize("name", ["subject", "subjects", "groups", "machine"])
def test_subjects_beside_a_matrix_are_held_out_whole(tmp_path, held_out_whole, kind, name):
    frame, subjects = recordings(), np.arange(72) // 6
    frame.iloc[:, :8] += 3 * np.random.default_rng(1).normal(size=(12, 1))[subjects]
    others = {"age": np.random.default_rng(0).integers(20, 80, 72), name: subjects}
    np.savez(tmp_path / "a.npz", X=frame.iloc[:, :8], y=frame.label, **others)
    assert held_out_whole(make("dataset", kind, path=tmp_path / "a.npz"), subjects)


@pytest.mark.parametrize("place", [0, 4, 8])
def test_a_heading_off_the_pattern_is_no_sample(save, held_out_whole, place):
    frame = recordings()
    frame.iloc[:, :8] += 3 * np.random.default_rng(1).normal(size=(12, 1)).repeat(6, axis=0)
    expected = frame.iloc[:, :8].to_numpy()
    frame.insert(place, "machine", np.arange(72) // 6)
    frame.loc[::20, "label"] = 1 - frame.label[::20]
    header, rows = frame.assign(rpm=np.random.default_rng(1).normal(900, 9, 72)).to_csv(index=False).split("\n", 1)
    data = signals(save(f"{header}\n{'-,' * 9},-\n{rows}" if place else f"{header}\n{rows}"))
    np.testing.assert_allclose(data.X, expected)
    assert held_out_whole(data, frame.machine)
    assert "no samples: machine, rpm" in " ".join(data.notes)


@pytest.mark.parametrize(
    "headings",
    [
        ["x"] * 8,
        ["x", *[""] * 7],
        ["baseline", "15min", "30min", "1h", "2h", "3h", "4h", "noon"],
        [f"{t / 2e5:g}" for t in range(-2, 6)],
        "abcdefgh",
    ],
)
def test_other_headings_lose_no_sample(save, headings):
    assert signals(save(recordings().set_axis([*headings, "label"], axis=1))).sample_shape == (8,)


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("length", [5, 8, 15])
def test_counted_headings_may_differ_in_length_order_and_company(save, read_new, ragged, length):
    training = recordings()
    training.loc[0, "s7"] = np.nan if ragged else 0
    new = recordings(length).assign(recording_id=np.arange(72) + 500)
    data = signals(save(training), resize="resample")
    rows = read_new("signals", data, save(new[sorted(new, reverse=True)], "new.csv"))
    np.testing.assert_allclose(rows.X, recordings().iloc[:, :8])
    assert rows.y.tolist() == new.label.tolist()


def test_wavelengths_match_by_name(save, read_new):
    wide = recordings(12).rename(columns=lambda name: name if name == "label" else str(400 + int(name[1:])))
    rows = read_new("signals", signals(save(wide.iloc[:, 4:])), save(wide, "new.csv"))
    np.testing.assert_allclose(rows.X, wide.iloc[:, 4:12])


@pytest.mark.parametrize(("gain", "noted"), [(0.001, True), (2, False), (1000, True)])
def test_new_signals_on_another_scale_get_a_note(save, read_new, gain, noted):
    rows = read_new("signals", signals(save(recordings())), save(recordings().iloc[:, :8] * gain, "new.csv"))
    assert ("check their units" in " ".join(rows.notes)) == noted


def test_complex_signals_are_named(tmp_path):
    np.savez(tmp_path / "a.npz", X=X[:, :, 0] * 1j, y=Y)
    with pytest.raises(InputError, match="is complex"):
        signals(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["subjects", "groups", "colour"])
def test_a_few_names_beside_a_matrix_get_a_note(tmp_path, held_out_whole, name):
    frame, names = recordings(), np.resize(["ann", "bob", "cy", "di"], 72)
    np.savez(tmp_path / "a.npz", X=frame.iloc[:, :8], y=frame.label, **{name: names})
    data = signals(tmp_path / "a.npz")
    assert f"Took no features from {name}" in " ".join(data.notes)
    assert held_out_whole(data, names) == (name != "colour")
