import json
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import validate_data

from evosift import EvolutionarySelector, InputError, compare, dimension_curve, evaluate, load_model, make, write_report
from evosift.report import plot_confusion, plot_features, plot_frequency, plot_front, plot_tiling
from evosift.report.document import search_of
from evosift.report.terminal import peak_rows


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def result_in(folder):
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


def axes():
    return Figure().add_subplot()


@pytest.mark.filterwarnings("error:Glyph")
def test_awkward_names_break_nothing(study, awkward, tmp_path):
    before = matplotlib.rcParams["font.family"], matplotlib.rcParams["text.parse_math"]
    result = study(awkward, "gmm", baselines=True, min_features=6)
    page = Page(write_report(result, tmp_path, awkward))
    assert not page.tags & {"script", "i", "link"}
    assert all(name in page.text for name in [*awkward.feature_names, *awkward.y, *result.cautions, "optimistic"])
    written = result_in(tmp_path)
    assert written["notes"] == []
    assert "figures/classifier.png" in written["files"]
    assert {p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*.*")} == {*written["files"], "result.json"}
    assert len(page.links) == sum(name.endswith(".png") for name in written["files"]) >= 9
    assert all(link.startswith("data:image/png") for link in page.links)
    assert before == (matplotlib.rcParams["font.family"], matplotlib.rcParams["text.parse_math"])

    assert "'=1+1" in pd.read_csv(tmp_path / "selected.csv").feature.tolist()
    held_out = pd.read_csv(tmp_path / "predictions.csv")
    assert held_out.row.tolist() == list(range(1, 61))
    assert (held_out.true == held_out.predicted).mean() == pytest.approx(written["estimate"]["score"])
    counts = confusion_matrix(held_out.true, held_out.predicted)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "confusion.csv", index_col=0), counts)
    with pytest.raises(InputError, match="finished run"):
        write_report(result, tmp_path, awkward)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, columns=list("abcd"))])
def test_a_regression_by_a_bare_selector(form, tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 4))
    X, y = form(values), values[:, 1] * 2.5
    result = evaluate(EvolutionarySelector(cv=2, max_features=1), X, y, cv=2, baselines=False, refit=True)
    write_report(result, tmp_path, X, y)
    assert "figures/predictions.png" in result_in(tmp_path)["files"]
    model = load_model(tmp_path)
    np.testing.assert_allclose(model.predict(X), result.model.predict(X))
    np.testing.assert_array_equal(model.transform(X), values[:, [1]])


def test_a_report_needs_the_final_model_and_the_same_data(study, awkward, tmp_path):
    result = study(awkward)
    with pytest.raises(InputError, match="refit=True"):
        write_report(replace(result, final=None), tmp_path, awkward)
    with pytest.raises(InputError, match="not those of the evaluation"):
        write_report(result, tmp_path, replace(awkward, y=awkward.y[::-1]))


def test_a_failing_figure_becomes_a_note(study, awkward, tmp_path, monkeypatch):
    result = study(awkward)
    monkeypatch.setattr(type(result.model[-1]), "plot", lambda *_: 1 / 0, raising=False)
    assert "ZeroDivisionError" in Page(write_report(result, tmp_path, awkward)).text
    assert result_in(tmp_path)["estimate"]["score"] == result.estimate.score


def test_figures_show_the_results_own_numbers(study, awkward):
    result = study(awkward)
    front = search_of(result).front_
    assert plot_front(result, axes()).lines[0].get_xydata().tolist() == [[p.size, p.score] for p in front]
    widths = [bar.get_width() for bar in plot_frequency(result, axes()).patches]
    assert widths == sorted(result.stability.frequency.values(), reverse=True)
    assert sum(int(text.get_text()) for text in plot_confusion(result, axes()).texts) == 60


def test_pixels_are_marked_where_they_lie(study, shaped):
    data = shaped("images", (4, 6, 3))
    ax = plot_features(study(data, include=["v40"], max_features=1), data, axes())
    assert ax.collections[0].get_paths()[0].vertices[:4].mean(axis=0) == pytest.approx(
        [1, 2]
    )  # 40 = (2 * 6 + 1) * 3 + 1


def test_waveforms_and_tiles_are_those_of_the_selected_features(study, shaped):
    data = shaped("signals", (16,), side=2)
    result = study(data, extractor="wavelet_packets", include=["level2_band1_pos3", "v17"], max_features=2)
    extractor = result.model[0].named_transformers_["main"]["extract"]
    index = extractor.get_feature_names_out().tolist().index("level2_band1_pos3")
    drawn = plot_features(result, data, axes()).lines[-1].get_ydata()[:16]
    assert np.corrcoef(drawn, extractor.atoms([index])[0])[0, 1] == pytest.approx(1)
    (tile,) = plot_tiling(result, data, axes()).collections[-1].get_paths()
    assert (tile.vertices[:, 1].min(), tile.vertices[:, 1].max()) == (0.25, 0.5)


@pytest.mark.parametrize("extractor", ["none", "pca", "best_basis"])
@pytest.mark.parametrize(("kind", "shape"), [("signals", (12, 2)), ("images", (5, 4)), ("images", (4, 4, 3))])
def test_every_shape_has_a_picture(study, shaped, kind, shape, extractor):
    data = shaped(kind, shape)
    ax = plot_features(study(data, extractor=extractor), data, axes())
    ax.figure.draw_without_rendering()
    assert ax.images if kind == "images" else len(ax.lines) >= 2


def test_the_files_of_a_curve(tmp_path):
    data, folds = make("dataset", "digits"), KFold(2)
    curve = dimension_curve("pca", ["euclidean", "fda"], data, dimensions=[2, 9], cv=folds)
    write_report(curve, tmp_path, data)
    points, spectrum = pd.read_csv(tmp_path / "curve.csv"), pd.read_csv(tmp_path / "eigenvalues.csv")
    np.testing.assert_allclose(points[points.classifier == "fda"].accuracy, curve.scores["fda"])
    np.testing.assert_allclose(points.f, points.accuracy - points.dimension / curve.n_features)
    exact = PCA().fit(data.X[next(folds.split(data.X))[0]])
    np.testing.assert_allclose(spectrum.share[:20], exact.explained_variance_ratio_[:20])
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"curve", "f", "scree"}


def test_the_files_of_a_comparison(tmp_path):
    data = make("dataset", "breast_cancer")
    found = compare({"$a^$": "euclidean", "<b": "fda"}, data)
    assert "<b" in Page(write_report(found, tmp_path, data)).text
    assert pd.read_csv(tmp_path / "pairs.csv").p_corrected[0] == pytest.approx(found.pairs[0].p_corrected)
    assert pd.read_csv(tmp_path / "estimates.csv").low[1] == pytest.approx(found.evaluations["<b"].estimate.low)
    assert (tmp_path / "figures" / "comparison.png").exists()


def test_the_command_starts_without_the_reports_libraries():
    code = "import sys, evosift.cli.command; print(sorted({'matplotlib', 'skops'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_an_undefined_point_is_not_the_peak_of_negative_scores():
    curve = {"dimensions": [1, 2, 3], "scores": {"nn": [None, -2.0, -3.0]}, "f": {"nn": [None, -2.5, -4.0]}}
    assert peak_rows(curve) == [["nn", "-2.000 at d = 2", "-2.500 at d = 2"]]


class Ranks(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        validate_data(self, X)
        return self

    def transform(self, X):
        return X.rank()


def test_the_methods_name_a_step_that_has_no_options(tmp_path):
    X, y = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc")), np.arange(40) % 2
    model = make_pipeline(Ranks(), make("extractor", "none"), EvolutionarySelector("euclidean", cv=2))
    write_report(evaluate(model, X, y, cv=2, baselines=False, refit=True), tmp_path, X, y)
    methods = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))["methods"]
    assert "Preprocessing consisted of the transform Ranks() with its default options." in methods


def test_a_report_leaves_the_users_file_alone(tmp_path):
    data = make("dataset", "breast_cancer")
    curve = dimension_curve(make("extractor", "pca"), {"nn": make("classifier", "nn")}, data, dimensions=2, cv=2)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html"):
        write_report(curve, tmp_path, data)
    (tmp_path / "report.html").rename(tmp_path / "mine.html")
    assert write_report(curve, tmp_path, data).read_text(encoding="utf-8").startswith("<!doctype")
    assert (tmp_path / "mine.html").read_text() == "mine"
