"""What `task=NAME` runs, and what a plugin needs to add a task. Nothing here imports Hydra."""

from evosift.tasks.contract import Done, task
from evosift.tasks.job import Job
from evosift.tasks.settings import Settings

__all__ = ["Done", "Job", "Settings", "task"]
