"""Fast evolutionary feature selection with an honest estimate of how well it works."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evosift.dataset import Dataset, Layout, NewRows
    from evosift.errors import InputError, unknown
    from evosift.hookspecs import Factories, hookimpl
    from evosift.options import Count, NonNegative, Range, Share, check_options
    from evosift.problem import Fitness, Problem
    from evosift.registry import make, register, registered, unregister
    from evosift.report import load_model, write_report
    from evosift.scoring import cross_val_subsets
    from evosift.selector import EvolutionarySelector
    from evosift.study import compare, dimension_curve, evaluate, pipeline_for, tune
    from evosift.tasks import looks_continuous

__all__ = [
    "Count",
    "Dataset",
    "EvolutionarySelector",
    "Factories",
    "Fitness",
    "InputError",
    "Layout",
    "NewRows",
    "NonNegative",
    "Problem",
    "Range",
    "Share",
    "check_options",
    "compare",
    "cross_val_subsets",
    "dimension_curve",
    "evaluate",
    "hookimpl",
    "load_model",
    "looks_continuous",
    "make",
    "pipeline_for",
    "register",
    "registered",
    "tune",
    "unknown",
    "unregister",
    "write_report",
]

# Lower layers come first, so that none is imported before those that it builds on.
_MODULES = (
    "errors",
    "options",
    "hookspecs",
    "dataset",
    "registry",
    "scoring",
    "tasks",
    "problem",
    "selector",
    "study",
    "report",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import on first use, so that the command is already running when the slow imports begin."""
        if name in _MODULES:
            return import_module(f"evosift.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'evosift' has no attribute {name!r}")
        modules = (import_module(f"evosift.{module}") for module in _MODULES)
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
