"""A user's table."""

import numpy as np

from evosift import Dataset, unknown
from evosift_plugins.datasets.common import PathLike, existing, reading


def table(*, path: PathLike, target: str | int = -1) -> Dataset:
    """A table of numbers in a CSV file, or a MATLAB file with X and Y."""
    import pandas as pd
    from scipy.io import loadmat

    file = existing(path)
    with reading(file, "a table", "check the file"):
        if file.suffix == ".mat":
            content = loadmat(file)
            frame = pd.DataFrame(content["X"]).add_prefix("column_").assign(Y=content["Y"].ravel())
        else:
            frame = pd.read_csv(file)
        name = frame.columns[target] if isinstance(target, int) else target
        if name not in frame:
            raise unknown("column", name, frame.columns)
        y = np.array(frame.pop(name).tolist())
        return Dataset(
            X=frame.to_numpy(np.float64), y=y, feature_names=tuple(frame.columns), target_name=name
        )
