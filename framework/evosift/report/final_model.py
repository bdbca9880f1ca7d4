"""The model of a selection: taken from an evaluation, or opened from a run's folder."""

import os
from pathlib import Path

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.model.storage import MODEL, read_model
from evosift.model.stored import Model
from evosift.report.document import RESULT, final_of, load_document
from evosift.study import Evaluation


def model_of(evaluation: Evaluation, dataset: Dataset, name: str | None = None) -> Model:
    """Take the final model from an evaluation of `dataset`, which may be registered under `name`."""
    return Model.of(final_of(evaluation).fitted, dataset, evaluation.scoring, name)


def included_names(evaluation: Evaluation) -> set[str]:
    """Return what the user wanted in every subset: features, feature groups and the members of those."""
    final = final_of(evaluation)
    space = final.selection.space  # type: ignore[union-attr]
    required = set(map(int, space.columns(space.required)))
    members = zip(final.fitted.columns, final.fitted.column_names, strict=True)
    return {*evaluation.included, *(name for column, name in members if column in required)}


def model_path(folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    return path if path.is_file() else path / MODEL


def load_model(folder: str | os.PathLike[str]) -> Model:
    """Open the final model of a finished selection.

    Only data and the estimators of trusted libraries and of installed plugins are read: the file cannot bring code.

    Parameters
    ----------
    folder : path
        The run's folder, or its `model.skops`.
    """
    path = model_path(folder)
    if not path.is_file():
        why = load_document(path.parent).get("model_error") if (path.parent / RESULT).is_file() else None
        if why:
            raise InputError(
                f"The run in {path.parent} could not save its model ({why!r}): replace the step that holds that."
            )
        raise InputError(f"{path.parent} holds no {MODEL}: name the folder of a finished task=select run.")
    return read_model(path)
