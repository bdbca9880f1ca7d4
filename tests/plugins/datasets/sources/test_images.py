import hashlib

import numpy as np
import pytest
from PIL import Image

from evosift import EvolutionarySelector, InputError, evaluate, make, pipeline_for


def images(path, **options):
    return make("dataset", "images", path=path, **options)


@pytest.fixture
def put(tmp_path):
    rng = np.random.default_rng(0)

    def put(name, pixels=(6, 4), **options):
        pixels = rng.integers(0, 256, pixels, dtype=np.uint8) if isinstance(pixels, tuple) else pixels
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name, **options)
        return pixels

    return put


def test_formats_order_and_stray_files(tmp_path, put, save):
    pixels = [put(name) for name in ("cat/2.PNG", "cat/10.bmp", "dog/1.tif", "dog/2.pgm")]
    put("logo.png")
    put(".thumbnails/1.png")
    for name in ("README.txt", "cat/Thumbs.db", "cat/._2.png", "dog/broken.jpg"):
        save("stray", name)
    data = images(tmp_path)
    np.testing.assert_array_equal(data.X.reshape(-1, *data.sample_shape), pixels)
    assert data.y.tolist() == ["cat", "cat", "dog", "dog"]
    assert (data.kind, data.groups, data.feature_names[5]) == ("images", None, "pixel_1_1")
    assert "broken.jpg" in " ".join(data.notes)


def test_a_large_set_takes_half_the_memory_and_gives_the_same_result(tmp_path, put, monkeypatch):
    for number in range(12):
        put(f"{'ab'[number % 2]}/{number}.png", (20, 24))
    usual = images(tmp_path, size=13)  # Resizing leaves fractions.
    monkeypatch.setattr("evosift_plugins.datasets.sources.images._MOST_IN_DOUBLE_PRECISION", 100)
    monkeypatch.setattr("evosift.data.dataset._HASHED_AT_ONCE", 100)
    large = images(tmp_path, size=13)
    assert 2 * large.X.nbytes == usual.X.nbytes
    np.testing.assert_array_equal(large.X, usual.X)
    whole = hashlib.sha256(b"(12, 169)" + usual.X.tobytes() + f"{usual.y.tolist()}NoneNone".encode())
    assert large.fingerprint() == whole.hexdigest()
    selector = EvolutionarySelector("euclidean", priors=["anova"], max_evaluations=5, cv=2, random_state=0)
    for extractor in ("none", "pca"):
        ours, theirs = (
            evaluate(pipeline_for(own, selector, extractor), own, cv=2, baselines=False) for own in (large, usual)
        )
        assert (ours.selections, ours.estimate) == (theirs.selections, theirs.estimate)


def test_colour_is_kept_only_where_there_is_some(tmp_path, put):
    grey = put("a/1.png")
    put("b/1.png", np.dstack([255 - grey] * 3))
    np.testing.assert_allclose(images(tmp_path).X, [grey.ravel(), 255 - grey.ravel()], atol=1e-4)
    colour = put("b/2.png", (6, 4, 3))
    X = images(tmp_path).X.reshape(-1, 6, 4, 3)
    np.testing.assert_array_equal(X[[0, 2]], [np.dstack([grey] * 3), colour])
    np.testing.assert_allclose(images(tmp_path, color=False).X[2], (colour @ [0.299, 0.587, 0.114]).ravel(), atol=1e-3)


def test_depth_transparency_and_orientation(tmp_path, put):
    grey = put("a/1.png")
    put("a/2.png", grey.astype(np.uint16) * 257)
    exif = Image.Exif()
    exif[0x0112] = 6  # The camera was turned a quarter.
    put("b/1.png", np.rot90(grey), exif=exif)
    put("b/2.png", np.zeros((6, 4, 4), dtype=np.uint8))
    data = images(tmp_path)
    np.testing.assert_allclose(data.X, [grey.ravel()] * 3 + [[255] * 24], atol=1e-4)


def test_copies_of_an_image_stay_in_one_fold(tmp_path, put, held_out_whole):
    pixels = np.random.default_rng(0).integers(256, size=(20, 6, 4), dtype=np.uint8)
    for i in range(40):
        put(f"{'ab'[i % 2]}/{i}.png", pixels[i % 20])
    data = images(tmp_path)
    originals = [int(name[2:-4]) % 20 for name in data.ids]
    assert held_out_whole(data, originals)
    assert not images(tmp_path, group_copies=False).group_copies


def test_sizes(tmp_path, put):
    put("a/1.png", np.full((30, 7), 9, dtype=np.uint8))
    put("a/2.png", (512, 256))
    put("b/1.png", (512, 256))
    data = images(tmp_path)
    assert data.sample_shape == (128, 64)
    np.testing.assert_allclose(data.X[0], 9, atol=1e-4)
    assert images(tmp_path, size=5).sample_shape == (5, 5)
    assert images(tmp_path, size=[3, 4]).sample_shape == (3, 4)
    with pytest.raises(InputError, match="GB"):
        images(tmp_path, size=50_000)


def test_a_damaged_image_is_left_out_of_rows_labels_and_split(tmp_path, put):
    pixels = [put(name, (40, 40)) for name in ("train/a/1.png", "train/a/2.png", "train/b/1.png", "test/b/1.png")]
    damaged = tmp_path / "train/a/2.png"
    damaged.write_bytes(damaged.read_bytes()[:500])  # Its header is whole.
    data = images(tmp_path / "train", test_path=tmp_path / "test")
    np.testing.assert_array_equal(data.X.reshape(-1, 40, 40), np.delete(pixels, 1, axis=0))
    assert (data.y.tolist(), data.test_mask.tolist()) == (["a", "b", "b"], [False, False, True])
    assert "1 unreadable image: a/2.png" in " ".join(data.notes).replace("\\", "/")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_large_turned_photographs_equal_a_plain_resize(tmp_path, put, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    coarse = np.random.default_rng(0).integers(0, 256, (2, 8, 4, 3), dtype=np.uint8)
    photos = [Image.fromarray(pixels).resize((512, 1024)) for pixels in coarse]
    for label, photo in zip("ab", photos, strict=True):
        put(f"{label}/1.{suffix}", np.rot90(np.asarray(photo)), exif=exif)
    data = images(tmp_path)
    assert data.sample_shape == (128, 64, 3)
    expected = [np.ravel(photo.resize((64, 128), Image.Resampling.BILINEAR)) for photo in photos]
    assert np.abs(data.X - expected).mean() < 1.5


def test_a_turned_grey_tiff(tmp_path, put):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = np.arange(96, dtype=np.uint8).reshape(2, 6, 8)
    for label, upright in zip("ab", pixels, strict=True):
        put(f"{label}/1.tif", np.rot90(upright), exif=exif)
    np.testing.assert_array_equal(images(tmp_path).X.reshape(2, 6, 8), pixels)


@pytest.mark.parametrize("folders", [("seg_train", "seg_test"), ("Training", "Testing", "preview")])
def test_the_folders_of_a_split_are_no_classes(tmp_path, put, folders):
    for folder in folders:
        put(f"{folder}/cat/1.png")
    with pytest.raises(InputError, match="which are no classes"):
        images(tmp_path)


def test_a_patient_in_two_classes_is_one_group(tmp_path, put):
    for i in range(6):
        put(f"{'ab'[i // 3]}/patient{i % 3}/1.png")
    assert images(tmp_path).groups.tolist() == ["patient0", "patient1", "patient2"] * 2


def test_training_and_test_folders(tmp_path, put):
    for name in ("train/a/1.png", "train/b/1.png"):
        put(name)
    for name in ("test/a/1.png", "test/a/2.png", "test/b/1.png"):
        put(name, (9, 9, 3))
    with pytest.raises(InputError, match=r"dataset\.test_path"):
        images(tmp_path)
    with pytest.raises(InputError, match="no folders of images"):
        images(tmp_path / "train/a")
    data = images(tmp_path / "train", test_path=tmp_path / "test")
    assert (data.sample_shape, data.test_mask.tolist()) == ((6, 4), [False] * 2 + [True] * 3)


def test_folders_inside_a_class_are_groups(tmp_path, put):
    for i in range(12):
        put(f"{'ab'[i // 6]}/patient{i // 2}/{i}.png")
    assert np.unique(images(tmp_path).groups, return_inverse=True)[1].tolist() == [i // 2 for i in range(12)]


def test_new_images(tmp_path, put, save, read_new):
    put("train/a/1.png")
    put("train/b/1.png")
    data = images(tmp_path / "train")
    rows = read_new("images", data, tmp_path / "train")
    assert (rows.X.tolist(), rows.y.tolist(), rows.ids.tolist()) == (
        data.X.tolist(),
        ["a", "b"],
        ["a/1.png", "b/1.png"],
    )
    put("train/0.png")
    rows = read_new("images", data, tmp_path / "train")
    assert dict(zip(rows.ids[rows.labelled], rows.y, strict=True)) == {"a/1.png": "a", "b/1.png": "b"}
    put("new/10.png", (20, 20, 3))
    pixels = put("new/9.png")
    rows = read_new("images", data, tmp_path / "new")
    assert (rows.X.shape, rows.y, rows.ids.tolist()) == ((2, 24), None, ["9.png", "10.png"])
    assert read_new("images", data, tmp_path / "new/9.png").X.tolist() == [pixels.ravel().tolist()]
    save("stray", "new/broken.png")
    with pytest.raises(InputError, match=r"broken\.png"):
        read_new("images", data, tmp_path / "new")


def test_digits(tmp_path, put, read_new):
    data = make("dataset", "digits")
    assert (data.X.shape, data.kind, data.sample_shape) == ((1797, 64), "images", (8, 8))
    put("3/a.png", np.rint(data.X[3] * 255 / 16).astype(np.uint8).reshape(8, 8))
    rows = read_new("digits", data, tmp_path)
    np.testing.assert_allclose(rows.X, data.X[3:4], atol=0.04)
    assert rows.y.tolist() == [3]


def test_orl(real_data):
    data = make("dataset", "orl", path=real_data / "orl")
    assert (data.X.shape, data.sample_shape, data.groups) == ((400, 10304), (112, 92), None)
    assert data.y.tolist() == [f"s{i // 10 + 1}" for i in range(400)]
    assert data.X[19].tolist() == list((real_data / "orl/s2/10.pgm").read_bytes()[-10304:])


def test_grey_images_for_a_colour_model_get_a_note(tmp_path, read_new):
    rng = np.random.default_rng(0)
    for part, shape in (("colour", (4, 4, 3)), ("grey", (4, 4))):
        for label in "ab":
            (tmp_path / part / label).mkdir(parents=True)
            Image.fromarray(rng.integers(256, size=shape, dtype=np.uint8)).save(tmp_path / part / label / "1.png")
    data = make("dataset", "images", path=tmp_path / "colour", test_path=tmp_path / "grey")
    assert "2 grey images" in " ".join(data.notes)
    assert "2 grey images" in " ".join(read_new("images", data, tmp_path / "grey").notes)
    assert not read_new("images", data, tmp_path / "colour").notes


@pytest.mark.parametrize("site", ["", "north/"])
def test_patients_are_groups_in_a_rare_class_and_below_a_site(tmp_path, put, site):
    for i in range(12):
        put(f"{'ab'[i // 8]}/{site}patient{i // 2}/{i}.png")
    data = images(tmp_path)
    assert data.groups.tolist() == [f"patient{i // 2}" for i in range(12)]
    assert data.ids[-1] == f"b/{site}patient5/11.png"
    assert images(tmp_path, group_folders=False).groups is None


def test_too_few_inner_folders_get_a_note(tmp_path, put):
    for i in range(4):
        put(f"{'ab'[i // 2]}/{['day', 'night'][i % 2]}/{i}.png")
    data = images(tmp_path)
    assert data.groups is None
    assert "too few to hold out" in data.notes[0]


def test_the_figures_of_a_run_are_no_class(tmp_path, put, save):
    for name in ("a/1.png", "b/1.png", "out/figures/front.png"):
        put(name)
    for name in ("result.json", "report.html"):
        save("", f"out/{name}")
    assert images(tmp_path).y.tolist() == ["a", "b"]


def test_new_folders_in_another_case_and_pixels_on_another_scale(tmp_path, put, read_new):
    for label in ("good", "crack"):
        put(f"new/{label.title()}/1.tif", put(f"train/{label}/1.png") / np.float32(255))
    rows = read_new("images", images(tmp_path / "train"), tmp_path / "new")
    assert rows.y.tolist() == ["crack", "good"]
    assert "check their units" in rows.notes[0]


@pytest.mark.parametrize("layout", ["{view}/p{patient}", "p{patient}/{view}", "p{patient}/{view}{patient}"])
def test_patients_are_the_groups_at_whichever_level(tmp_path, put, layout):
    for patient in range(8):
        for view in ("axial", "coronal", "sagittal"):
            put(f"{'ab'[patient // 4]}/{layout.format(view=view, patient=patient)}/1.png")
    assert sorted(set(images(tmp_path).groups)) == [f"p{patient}" for patient in range(8)]


def test_one_folder_beside_loose_images_is_no_group(tmp_path, put):
    for i in range(12):
        put(f"{['a', 'b', 'c', 'd/extra'][i % 4]}/{i}.png")
    assert images(tmp_path).groups is None
