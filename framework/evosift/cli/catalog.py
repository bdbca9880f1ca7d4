"""The tasks by name. A task takes a job, and its keyword arguments are the options of its config section."""

from collections.abc import Callable

from evosift.cli.apply import apply
from evosift.cli.job import Done
from evosift.cli.plugins import plugins
from evosift.cli.studies import compare, curve, select
from evosift.cli.tune import tune

TASKS: dict[str, Callable[..., Done]] = {
    "select": select,
    "curve": curve,
    "compare": compare,
    "tune": tune,
    "apply": apply,
    "plugins": plugins,
}
