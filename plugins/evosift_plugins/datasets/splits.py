"""Whether a dataset's own split can be scored."""

from dataclasses import replace

import numpy as np

from evosift import Dataset, InputError
from evosift_plugins.datasets.messages import listed


def check_test_classes(data: Dataset) -> Dataset:
    """Note the classes that only the test rows have, and refuse test rows that have no others."""
    if data.test_mask is None or data.task == "regression":
        return data
    known, tested = np.unique(data.y[~data.test_mask]), np.unique(data.y[data.test_mask])
    if not len(unseen := np.setdiff1d(tested, known)):
        return data
    if len(unseen) == len(tested):
        raise InputError(
            f"The test rows have the classes {listed(unseen)}, but the training rows {listed(known)}: spell them alike."
        )
    note = f"No training row has the class {listed(unseen)}, so its test rows can only be predicted wrongly."
    return replace(data, notes=(*data.notes, note))
