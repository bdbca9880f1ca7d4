"""What a task declares before it runs, and what it returns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from evosift.plugins.registry import registry


@dataclass(frozen=True)
class Done:
    """What a task returns: the lines to print, the objective that a sweeper maximises, and a sweep's table's cell."""

    lines: list[str]
    objective: float | None = None
    outcome: str = "done"


@dataclass(frozen=True, kw_only=True)
class task:
    """A decorator that declares what the command must know of a task before it runs.

    Parameters
    ----------
    files : collection of str
        What it may write beside `result.json`, so that a file in the way is found before the work is done.
    resumes : bool
        It hands `job.checkpoint` to a study, which finds out whether the work there is its own.
    setups_vary : collection of str
        The keys or sections in which its set-ups may differ. With any, `key=a,b` makes set-ups and not a sweep.
    reads_new_rows : bool
        `dataset.*` are options for a reader of new rows, to which the model of `run` is applied.
    in_library : callable, optional
        Its counterpart in Python, which `from evosift import NAME` then gives.
    """

    files: Collection[str] = ()
    resumes: bool = False
    setups_vary: Collection[str] = ()
    reads_new_rows: bool = False
    in_library: Callable[..., Any] | None = None

    def __call__[Factory: Callable[..., Any]](self, function: Factory) -> Factory:
        vars(function)["declared"] = self
        return function


def declared(name: object) -> task:
    """Return what the task of that name declares, which is nothing if it has no decorator or does not exist."""
    function = next((found.factory for found in registry().components("task") if found.name == name), None)
    return getattr(function, "declared", task())
