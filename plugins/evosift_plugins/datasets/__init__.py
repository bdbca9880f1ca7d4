"""Built-in datasets, and the readers that give new rows the same columns."""

from evosift import Factories, hookimpl
from evosift_plugins.datasets.recordings import dataset as recorded
from evosift_plugins.datasets.sources.bundled import breast_cancer, digits
from evosift_plugins.datasets.sources.heartbeats import mitbih, read_heartbeats
from evosift_plugins.datasets.sources.images import images, orl, read_images
from evosift_plugins.datasets.sources.signals import read_signals, signals
from evosift_plugins.datasets.sources.table import read_table, table


@hookimpl
def evosift_datasets() -> Factories:
    return {
        "digits": digits,
        "breast_cancer": breast_cancer,
        "table": table,
        "signals": signals,
        "recordings": recorded.recordings,
        "images": images,
        "orl": orl,
        "mitbih": mitbih,
    }


@hookimpl
def evosift_readers() -> Factories:
    return {
        "digits": read_images,
        "breast_cancer": read_table,
        "table": read_table,
        "signals": read_signals,
        "recordings": recorded.read_recordings,
        "images": read_images,
        "orl": read_images,
        "mitbih": read_heartbeats,
    }
