"""Fast evolutionary feature selection with an honest estimate of how well it works."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evosift.data.dataset import Dataset, Layout, NewRows
    from evosift.data.dependence import find_clock, names_identifier
    from evosift.data.features import Feature
    from evosift.data.task_rule import looks_continuous
    from evosift.errors import InputError, unknown
    from evosift.export import export_model
    from evosift.plugins.hookspecs import Factories, hookimpl
    from evosift.plugins.options import Count, NonNegative, Range, Share, check_options, check_values
    from evosift.plugins.registry import make, register, registered, unregister
    from evosift.report import load_model, write_report
    from evosift.scoring import cross_val_subsets
    from evosift.selection.problem import Fitness, PriorSource, Problem
    from evosift.selection.selector import EvolutionarySelector
    from evosift.study import compare, dimension_curve, evaluate, pipeline_for, progress, validate

__all__ = [
    "Count",
    "Dataset",
    "EvolutionarySelector",
    "Factories",
    "Feature",
    "Fitness",
    "InputError",
    "Layout",
    "NewRows",
    "NonNegative",
    "PriorSource",
    "Problem",
    "Range",
    "Share",
    "check_options",
    "check_values",
    "compare",
    "cross_val_subsets",
    "dimension_curve",
    "evaluate",
    "export_model",
    "find_clock",
    "hookimpl",
    "load_model",
    "looks_continuous",
    "make",
    "names_identifier",
    "pipeline_for",
    "progress",
    "register",
    "registered",
    "unknown",
    "unregister",
    "validate",
    "write_report",
]

# Lower layers come first, so that none is imported before those that it builds on.
_MODULES = (
    "errors",
    "plugins.options",
    "plugins.hookspecs",
    "data.features",
    "data.dataset",
    "data.dependence",
    "plugins.registry",
    "scoring",
    "data.task_rule",
    "selection.problem",
    "selection.selector",
    "study",
    "report",
    "export",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import on first use, so that the command is already running when the slow imports begin."""
        if name in _MODULES:
            return import_module(f"evosift.{name}")
        if name not in __all__:
            return _offered_by_a_task(name)
        modules = (import_module(f"evosift.{module}") for module in _MODULES)
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]

    def _offered_by_a_task(name: str) -> Any:
        # Python asks here before it imports a subpackage, and tools probe for private names: neither needs plugins.
        if name.isidentifier() and not name.startswith("_") and find_spec(f"evosift.{name}") is None:
            function = import_module("evosift.tasks.contract").declared(name).in_library
            if function is not None:
                return function
        raise AttributeError(f"module 'evosift' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
