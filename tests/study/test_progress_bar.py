"""Progress in a terminal, in a notebook and in a log."""

import io
import os
import re
import subprocess
import sys

import pytest
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB

import evosift
from evosift.study import progress_bar

X, y = load_wine(return_X_y=True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def selector():
    return evosift.EvolutionarySelector(GaussianNB(), max_evaluations=20, cv=2, random_state=0)


WORK = {
    "fit": (lambda: selector().fit(X, y).get_support().tolist(), "subsets scored"),
    "evaluate": (lambda: evosift.evaluate(selector(), X, y, cv=2, baselines=False).selections, "1 of 2 fits done"),
    "compare": (lambda: evosift.compare({"a": GaussianNB(), "b": GaussianNB()}, X, y, cv=2).pairs, "3 of 4 fits done"),
    "curve": (lambda: evosift.dimension_curve("pca", [GaussianNB()], X, y, cv=2).dimensions, "1 of 2 fits done"),
}


@pytest.mark.parametrize("name", WORK)
def test_a_log_gets_whole_lines_and_the_result_stays(name, monkeypatch, capsys):
    monkeypatch.setattr(progress_bar, "SECONDS_BETWEEN_LINES", 0)
    work, count = WORK[name]
    expected = work()
    assert not capsys.readouterr().err
    with evosift.progress():
        for _ in range(2):  # Each call starts anew.
            assert work() == expected
            log = capsys.readouterr().err
            shares = [int(share) for share in re.findall(r"^(\d+)%", log, re.MULTILINE)]
            assert count in log
            assert (shares, log[-1], log.count("\r")) == (sorted(shares), "\n", 0)
            assert len(shares) == log.count("\n")


def test_a_terminal_gets_a_bar_that_is_wiped_after_an_error_too(monkeypatch):
    monkeypatch.setattr(progress_bar, "SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())

    def fail():
        with evosift.progress("{x}"):
            evosift.study.report_progress(1, 4)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert re.fullmatch(r"\r\{x\}: +0% \|.*\r +\r", terminal.getvalue())


def test_a_notebook_without_widgets_gets_a_bar_and_no_warning():
    script = """
import sys, types
from evosift.study import progress, progress_bar, report_progress
shell = types.SimpleNamespace(get_ipython=lambda: None)
sys.modules |= {"ipykernel": shell, "ipykernel.zmqshell": shell, "IPython": shell, "ipywidgets": None}
progress_bar.SECONDS_BEFORE_A_BAR = 0
with progress():
    report_progress(0, 2)
"""
    env = {name: value for name, value in os.environ.items() if name != "QT_API"}
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, env=env)
    assert "0% |" in ended.stderr
    assert "Warning" not in ended.stderr
