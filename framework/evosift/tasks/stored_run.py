"""What the tasks that use a finished run share: its model's hash, and the new rows that the user names."""

import hashlib

from evosift.data.dataset import NewRows
from evosift.model.stored import Model
from evosift.report.final_model import model_path
from evosift.tasks.job import Job


def names_new_rows(job: Job) -> bool:
    return "dataset.path" in job.typed and job.settings.options("dataset").get("path") is not None


def read_new_rows(job: Job, model: Model) -> NewRows:
    """Only what the user typed reaches the reader: nothing in the run's folder can name a file or set an option."""
    settings, typed = job.settings, job.typed
    options = {option: value for option, value in settings.options("dataset").items() if f"dataset.{option}" in typed}
    if str(options.get("target")).casefold() == model.layout.target_name.casefold():
        del options["target"]  # It is left over from the command that made the run, and changes nothing.
    return model.read(**options, reader=settings.name("dataset") if "dataset" in typed else None)


def model_hash(run: str) -> str:
    return hashlib.sha256(model_path(run).read_bytes()).hexdigest()
