"""The code in the docs runs, and their links lead somewhere."""

import doctest
import importlib
import pkgutil
import re

import pytest

import evosift
import evosift_plugins
from pages import PAGES, blocks_of, follow

WITH_PYTHON = [page for page in PAGES if any(language == "python" for language, *_ in blocks_of(page))]


@pytest.mark.parametrize("page", [page for page in WITH_PYTHON if not page.startswith(("tutorial", "sweeps"))])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page)


@pytest.mark.parametrize("page", PAGES)
def test_links_exist(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", PAGES[page].read_text(encoding="utf-8"))
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []


@pytest.mark.parametrize("package", [evosift, evosift_plugins])
def test_docstring_examples(package):
    names = [module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
