"""The task that lists every component."""

import json
from contextlib import suppress

from evosift.errors import InputError
from evosift.plugins.options import Option, describe, options_of
from evosift.plugins.registry import EVALUATOR, HOOKS, OBSERVERS, Component, registry
from evosift.report.terminal import wrapped
from evosift.tasks import Done, Job

_HEADINGS = {"reader": "Readers of new rows for task=apply, by dataset", "baseline": "Baselines of every selection"}


def plugins(job: Job, /) -> Done:
    """List every component with its package, summary and options."""
    return Done(plugin_lines())


def plugin_lines() -> list[str]:
    """Return the components by kind, the packages with other hooks, and last what is wrong."""
    known, lines = registry(), []
    clashes = []
    for kind in HOOKS:
        components = known.components(kind)
        lines += [_HEADINGS.get(kind, f"{kind}="), ""]
        lines += [line for component in components for line in _described(component)] + [""]
        for name in dict.fromkeys(component.name for component in components):
            try:
                known.find(kind, name)
            except InputError as clash:
                clashes.append(str(clash))
    for title, hooks in (("Fast evaluators", [EVALUATOR]), ("Observers", OBSERVERS)):
        names = {found.plugin_name for hook in hooks for found in getattr(known.manager.hook, hook).get_hookimpls()}
        installed = sorted({name.partition(":")[0] for name in names if ":" in name})
        lines += wrapped(", ".join(installed) or "none", f"{title}: ")
    problems = [f"The plugin {part} did not load ({cause})." for part, cause in known.broken.items()] + clashes
    return lines + [line for problem in problems for line in ["", *wrapped(problem, "Problem: ")]]


def _described(component: Component) -> list[str]:
    prefix = {"reader": "dataset", "task": component.name}.get(component.kind, component.kind)
    lines = [f"  {component.name} ({component.package})  {component.summary}".rstrip()]
    for option in options_of(component.factory).values():
        allowed = describe(option.hint)
        lines += [f"      {prefix}.{option.name}={default_text(option)}" + f"  ({allowed})" * (allowed != "an object")]
    return lines


def default_text(option: Option) -> str:
    """Return an option's default as it would be typed."""
    if option.required:
        return "REQUIRED"
    with suppress(TypeError):
        return json.dumps(option.default, separators=(",", ":"), ensure_ascii=False).replace('"', "")
    return f"<{type(option.default).__name__}>"
