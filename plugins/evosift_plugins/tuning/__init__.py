"""The thesis's meta-GA (section 5.2): tune the SGA on a regression model of its own runs."""

from evosift import Factories, hookimpl


@hookimpl
def evosift_tasks() -> Factories:
    from evosift_plugins.tuning.task import tune

    return {"tune": tune}
