"""Sound and sensor files, cut into windows."""

import numpy as np
import pandas as pd
import pytest
import soundfile

from evosift import InputError
from evosift_plugins.datasets.recordings.dataset import recordings


def tone(hertz, rate, seconds=0.25):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def pitches(X, rate):
    return (np.abs(np.fft.rfft(X)).argmax(axis=1) * rate / X.shape[1]).tolist()


@pytest.fixture
def sound(tmp_path):
    def write(name, samples, rate=8000, **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, rate, **options)
        return path

    return write


@pytest.fixture
def tones(sound, tmp_path):
    for label, hertz in [("high", 1000), ("low", 400)]:
        for take in range(3):
            sound(f"tones/{label}/{take}.wav", tone(hertz, 8000))
    return tmp_path / "tones"


def log(n_runs=8, run=100, rate=50, seed=0):
    rng, n = np.random.default_rng(seed), n_runs * run
    labels = np.repeat(np.resize(["sit", "walk"], n_runs), run)
    sensors = {name: rng.normal(size=n).round(4) for name in ("acc_x", "acc_y")}
    return pd.DataFrame({"time": np.arange(n) / rate, **sensors, "label": labels})


def test_windows_are_the_files_own_samples_and_stay_with_their_recording(tones):
    data = recordings(path=tones, window="100ms", hop=400)
    expected = [tone(1000, 8000)[start : start + 800] for start in (0, 400, 800, 1200)]
    np.testing.assert_allclose(data.X[:4], expected, atol=1e-4)
    assert (data.rate, data.sample_shape, data.y.tolist()) == (8000, (800,), ["high"] * 12 + ["low"] * 12)
    assert data.groups.tolist() == data.recordings.tolist() == [name.partition("@")[0] for name in data.ids]
    assert data.ids[1] == "high/0.wav@400"


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [("a.flac", 44100, "PCM_24"), ("a.WAV", 11025, "PCM_U8"), ("é a.wav", 48000, "FLOAT"), ("a.wav", 8000, "PCM_32")],
)
def test_no_rate_depth_or_stereo_changes_a_pitch_or_a_level(tones, sound, read_new, name, rate, subtype):
    path = sound(f"tones/low/{name}", np.column_stack([tone(400, rate)] * 2), rate, subtype=subtype)
    data = recordings(path=tones, window=800)
    assert pitches(data.X, data.rate) == [1000] * 6 + [400] * 8
    np.testing.assert_allclose(data.X.std(axis=1), 0.5 / np.sqrt(2), rtol=0.02)
    assert (f"low/{name} ({rate} Hz)" in " ".join(data.notes)) == (rate != 8000)
    np.testing.assert_array_equal(read_new("recordings", data, path).X, data.X[-2:])


def test_a_tone_above_the_new_nyquist_frequency_does_not_fold_back(tones, sound, read_new):
    rows = read_new("recordings", recordings(path=tones, window=800), sound("new.wav", tone(7000, 16000), 16000))
    assert rows.X[1].std() < 0.005


def test_a_rate_that_tells_the_class_gets_a_note(tones, sound):
    for take in range(3):
        assert "by the device" not in " ".join(recordings(path=tones).notes)
        sound(f"tones/low/{take}.wav", tone(400, 16000), 16000)
    assert "by the device" in " ".join(recordings(path=tones).notes)


def test_short_recordings_are_taken_whole_and_padded(tones, sound):
    sound("tones/low/short.wav", tone(400, 8000, 0.1))
    data = recordings(path=tones)
    assert (~np.isnan(data.X)).sum(axis=1).tolist() == [2000] * 6 + [800]


def test_inner_folders_are_subjects(sound, tmp_path):
    for label in "ab":
        for name in ("ann/1", "ann/2", "bob/1", "cy/1"):
            sound(f"{label}/{name}.wav", tone(400, 8000))
    assert recordings(path=tmp_path).groups.tolist() == ["ann", "ann", "bob", "cy"] * 2


def test_lone_recordings_are_split_only_when_asked_and_then_share_no_sample(sound, tmp_path):
    for label in "ab":
        sound(f"{label}/1.wav", tone(400, 8000, 1))
    with pytest.raises(InputError, match="split_recordings=true"):
        recordings(path=tmp_path, window=400, hop=100)
    data = recordings(path=tmp_path, window=400, hop=100, split_recordings=True)
    starts, own = np.array([int(name.partition("@")[2]) for name in data.ids]), data.recordings
    overlap = (np.abs(starts[:, None] - starts) < 400) & (own[:, None] == own)
    assert len(set(data.groups)) == 10
    assert (data.groups[:, None] == data.groups)[overlap].all()


def test_a_test_folder_sets_no_rate_and_shares_no_group(tones, sound, tmp_path):
    sound("other/low/0.wav", tone(400, 4000), 4000)
    data = recordings(path=tones, test_path=tmp_path / "other", window=800)
    assert (data.rate, pitches(data.X[data.test_mask], 8000)) == (8000, [400, 400])
    assert set(data.groups[data.test_mask]).isdisjoint(data.groups[~data.test_mask])


def test_a_label_column_gives_windows_of_one_label(save, read_new):
    frame = log()
    data = recordings(path=save(frame), window=40, hop=20)
    starts = [start for start in range(0, 761, 20) if start // 100 == (start + 39) // 100]
    np.testing.assert_array_equal(data.X, [frame.iloc[s : s + 40, 1:3].to_numpy().ravel() for s in starts])
    assert (data.rate, data.channels, data.y.tolist()) == (50, ("acc_x", "acc_y"), frame.label[starts].tolist())
    assert data.groups.tolist() == [f"part {start // 100 + 1}" for start in starts]
    rows = read_new("recordings", data, save(frame[["label", "acc_y", "acc_x"]], "new.csv"))
    assert (len(rows.X), rows.y.tolist()) == (39, data.y.tolist())
    np.testing.assert_array_equal(rows.X[rows.labelled], data.X)
    assert read_new("recordings", data, save(frame.drop(columns="label"), "new.csv")).y is None


@pytest.mark.parametrize(
    ("heading", "clock", "rate"),
    [
        ("time_ms", lambda t: (t * 1000).round(), 50),
        ("Time (s)", lambda t: np.floor(t), 50),
        ("stamp", lambda t: pd.Timestamp("2024-03-01") + pd.to_timedelta((t * 1000).round(), "ms"), 50),
        ("days", lambda t: 45352 + t / 86400, None),
        ("sample", lambda t: (t * 50).round(), None),
    ],
)
def test_a_clock_gives_the_rate_and_is_no_channel(save, heading, clock, rate):
    frame = log()
    data = recordings(path=save(frame.assign(**{heading: clock(frame.time)}).drop(columns="time")), window=20)
    assert (data.rate, data.channels) == (rate, ("acc_x", "acc_y"))


def test_subjects_part_a_file_and_a_code_of_the_label_is_no_channel(save):
    frame = log(12).assign(subject=np.repeat([7, 8, 9], 400), code=np.repeat([1, 2] * 6, 100))
    data = recordings(path=save(frame), window=30)
    assert (data.channels, sorted(set(data.groups))) == (("acc_x", "acc_y"), ["7", "8", "9"])
    assert data.ids[data.groups == "8"][0].endswith("@400")


def test_folders_of_labelled_tables_are_subjects(tmp_path):
    for seed, name in enumerate(["ann/1", "ann/2", "bob/1", "cy/1"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        log(seed=seed).to_csv(tmp_path / f"{name}.csv", index=False)
    assert recordings(path=tmp_path, window=100).groups.tolist() == ["ann"] * 16 + ["bob"] * 8 + ["cy"] * 8


def test_a_continuous_target_is_the_windows_mean(save):
    frame = log().assign(label=np.sin(np.arange(800) / 30).round(5))
    data = recordings(path=save(frame), window=20)
    assert data.task == "regression"
    np.testing.assert_allclose(data.y, frame.label.to_numpy().reshape(-1, 20).mean(axis=1))


def test_tables_at_other_rates_are_converted_or_refused_by_name(tmp_path):
    def write(clock):
        for number, rate in enumerate([100] * 5 + [200]):
            (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
            frame = pd.DataFrame({clock: np.arange(2 * rate) * (1000 // rate), "x": tone(10, rate, 2)})
            frame.to_csv(folder / f"{number}.csv", index=False)

    write("time_ms")
    assert pitches(recordings(path=tmp_path).X, 100) == [10] * 6
    write("ticks")
    with pytest.raises(InputError, match=r"5\.csv \(5\)"):
        recordings(path=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 2}, "2 samples"),
        ({"window": "long"}, "no length"),
        ({"window": "9s"}, "longer than any"),
        ({"hop": 0}, "0 samples"),
        ({"target": "x"}, "sound files do not have"),
    ],
)
def test_bad_options_get_one_line(tones, options, message):
    with pytest.raises(InputError, match=message):
        recordings(path=tones, **options)


def test_a_damaged_file_is_named(tones):
    (tones / "low" / "broken.wav").write_bytes(b"RIFF")
    with pytest.raises(InputError, match=r"broken\.wav as sound"):
        recordings(path=tones)
