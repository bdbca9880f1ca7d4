"""Follows a page of the manual as a reader would, in the working folder."""

import os
import re
import runpy
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from evosift.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}

_BLOCK = re.compile(r"^( *)```(\w+)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def blocks_of(page: str) -> list[tuple[str, str, int]]:
    """Return the language, the code and the number of lines above, for each fenced block."""
    text = PAGES[page].read_text(encoding="utf-8")
    return [
        (found[2], re.sub(rf"(?m)^{found[1]}", "", found[3]), text.count("\n", 0, found.start(3)))
        for found in _BLOCK.finditer(text)
    ]


def follow(page: str, *, commands: bool = False, added: Sequence[str] = ()) -> dict:
    """Run a page's Python blocks in one namespace, and return that.

    With `commands`, its `sh` blocks run too, with the words `added` after each `evosift`, and a `yaml` block is saved
    under the name in its first line.
    """
    names = {"__name__": "page"}
    for language, code, lines_above in blocks_of(page):
        if language == "python":
            exec(compile("\n" * lines_above + code, PAGES[page], "exec"), names)  # A traceback shows the page's line.
        elif language == "sh" and commands:
            for command in re.split(r"\n| && ", code.replace("\\\n", "").strip()):
                _run(shlex.split(command, comments=True), added)
        elif language == "yaml" and commands:
            path = Path(code.partition("\n")[0].removeprefix("# "))
            path.parent.mkdir(exist_ok=True)
            path.write_text(code, encoding="utf-8")
    return names


def follow_tutorial(kind: str) -> tuple[Path, dict]:
    """Follow a tutorial with the working folder as the clone, and return its last folder and its namespace."""
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    names = follow(f"tutorial-{kind}.md", commands=True, added=["n_jobs=1"])
    return Path.cwd(), names


def _run(words: list[str], added: Sequence[str]) -> None:
    """Run a command in this process, which spares each the time of the imports."""
    match words:
        case ["evosift", *arguments]:
            main([*arguments, *added])
        case ["python", script]:
            runpy.run_path(script, run_name="__main__")
        case ["mkdir", "-p", folder]:
            Path(folder).mkdir(parents=True, exist_ok=True)
        case ["cd", folder]:
            os.chdir(folder)
        case ["pip", "install", _]:
            pass  # The tests' environment has every extra that a page asks for.
        case _:
            raise ValueError(f"The tests cannot run {shlex.join(words)!r}.")
