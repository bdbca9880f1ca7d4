"""Discovery of plugins, and look-up of their components by kind and name."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

import pluggy

from evosift import hookspecs
from evosift.errors import InputError, unknown
from evosift.options import check_values

HOOKS = {
    "dataset": "evosift_datasets",
    "extractor": "evosift_extractors",
    "classifier": "evosift_classifiers",
    "fitness": "evosift_fitness",
    "search": "evosift_searches",
    "reader": "evosift_readers",
}


@dataclass(frozen=True)
class Component:
    """A named factory, and the plugin that offers it."""

    name: str
    factory: Callable[..., Any]
    plugin: str


class Registry:
    """The installed plugins."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("evosift")
        self.manager.add_hookspecs(hookspecs)
        self.broken: dict[str, str] = {}
        # pluggy's own loader stops at the first broken entry point and skips a repeated name silently.
        found = {f"{e.dist.name if e.dist else '?'}:{e.name}": e for e in entry_points(group="evosift")}
        for name in sorted(found):
            try:
                self.manager.register(found[name].load(), name)
                self.manager.check_pending()
            except Exception as error:
                if self.manager.has_plugin(name):
                    self.manager.unregister(name=name)
                self.broken[name] = f"{type(error).__name__}: {error}"

    def components(self, kind: str) -> list[Component]:
        """Return every component of a kind, sorted by name."""
        if kind not in HOOKS:
            raise unknown("kind of component", kind, HOOKS)
        found = [
            Component(name, factory, implementation.plugin_name)
            for implementation in getattr(self.manager.hook, HOOKS[kind]).get_hookimpls()
            for name, factory in implementation.function().items()
        ]
        return sorted(found, key=lambda component: component.name)

    def find(self, kind: str, name: str) -> Component:
        """Return the one component of that kind and name."""
        components = self.components(kind)
        matches = [component for component in components if component.name == name]
        if not matches:
            failed = "".join(f" The plugin {plugin} did not load ({why})." for plugin, why in self.broken.items())
            raise InputError(f"{unknown(kind, name, [c.name for c in components])}{failed}")
        if len(matches) > 1:
            plugins = " and ".join(match.plugin for match in matches)
            raise InputError(f"The {kind} {name!r} is offered by {plugins}: uninstall or rename one.")
        return matches[0]


_lock = threading.RLock()
_registry: Registry | None = None


def registry() -> Registry:
    """Return this process's registry. It is built on first use, because cluster workers run no `main`."""
    global _registry
    with _lock:
        if _registry is None:
            _registry = Registry()
        return _registry


@contextmanager
def registered(plugin: object) -> Iterator[None]:
    """Make the hooks of `plugin`, an object or a module, take part for the length of a `with` block."""
    manager = registry().manager
    manager.register(plugin)
    try:
        manager.check_pending()
        yield
    finally:
        manager.unregister(plugin)


def make(kind: str, name: str, /, **options: Any) -> Any:
    """Build a component.

    Parameters
    ----------
    kind : {"dataset", "extractor", "classifier", "fitness", "search"}
    name : str
        A built-in's name or an installed plugin's.
    **options
        The component's options.

    Examples
    --------
    >>> make("classifier", "nn", k=3)
    NearestNeighborClassifier(k=3)
    """
    factory = registry().find(kind, name).factory
    check_values(f"{kind} {name!r}", factory, options)
    return factory(**options)


def resolve(kind: str, component: Any) -> Any:
    """Return `component`, or if it is a name, what `make` builds for it."""
    return make(kind, component) if isinstance(component, str) else component
