"""A task: `evosift task=spread` finds the columns that vary most."""

import numpy as np

from evosift import Count
from evosift.report import Document, Folder
from evosift.tasks import Done, Job, task


@task(files=["spread.csv"])
def spread(job: Job, /, *, top: Count = 3) -> Done:
    """Rank the columns of a dense, numeric dataset by their standard deviation."""

    def work() -> list[tuple[str, float]]:
        deviations = np.nanstd(np.asarray(job.dataset.X, dtype=float), axis=0)
        return sorted(zip(job.dataset.feature_names, deviations, strict=True), key=lambda pair: -pair[1])

    def write(ranking: list[tuple[str, float]], folder: Folder) -> Document:
        folder.csv("spread.csv", ["column", "deviation"], ranking)
        return {"widest": [name for name, _ in ranking[:top]], "files": folder.files}

    widest = ", ".join(job.once(work, write)["widest"])
    return Done([f"These columns vary most: {widest}"], outcome=widest)
