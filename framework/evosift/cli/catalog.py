"""The built-in tasks, offered through the hook as a third party's are."""

from evosift.plugins.hookspecs import Factories, hookimpl


@hookimpl
def evosift_tasks() -> Factories:
    from evosift.tasks.apply import apply
    from evosift.tasks.export import export
    from evosift.tasks.plugins import plugins
    from evosift.tasks.studies import compare, curve, select

    return {"select": select, "curve": curve, "compare": compare, "apply": apply, "export": export, "plugins": plugins}
