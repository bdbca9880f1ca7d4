"""Built-in datasets, and the readers that give new rows the same columns."""

from evosift import Factories, hookimpl
from evosift_plugins.datasets.bundled import breast_cancer, digits
from evosift_plugins.datasets.heartbeats import mitbih
from evosift_plugins.datasets.images import orl
from evosift_plugins.datasets.table import table


@hookimpl
def evosift_datasets() -> Factories:
    return {
        "digits": digits,
        "breast_cancer": breast_cancer,
        "table": table,
        "orl": orl,
        "mitbih": mitbih,
    }
