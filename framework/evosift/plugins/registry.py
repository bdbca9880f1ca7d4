"""Discovery of plugins, and look-up of their components by kind and name."""

import inspect
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from importlib.metadata import entry_points
from typing import Any

import pluggy

from evosift.errors import InputError, unknown
from evosift.plugins import hookspecs
from evosift.plugins.options import check_values, options_of

HOOKS = {
    "dataset": "evosift_datasets",
    "extractor": "evosift_extractors",
    "classifier": "evosift_classifiers",
    "fitness": "evosift_fitness",
    "search": "evosift_searches",
    "prior": "evosift_priors",
    "baseline": "evosift_baselines",
    "reader": "evosift_readers",
    "task": "evosift_tasks",
}
OBSERVERS = ("evosift_search_progress", "evosift_search_finished", "evosift_study_progress")
EVALUATOR = "evosift_evaluator"
CONVERTER = "evosift_converter"
THIS_PROCESS = "this process"


@dataclass(frozen=True)
class Component:
    """A named factory, and the plugin that offers it: `package:entry point`, or `THIS_PROCESS`."""

    kind: str
    name: str
    factory: Callable[..., Any]
    plugin: str

    @property
    def package(self) -> str:
        return self.plugin.partition(":")[0]

    @property
    def summary(self) -> str:
        """The first line of the factory's own docstring."""
        return inspect.cleandoc(self.factory.__doc__ or "").partition("\n")[0]


class Hooks:
    """A plugin made of functions by name."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        vars(self).update(functions)


class Registry:
    """Plugins and their components.

    Attributes
    ----------
    broken : dict
        The cause for each plugin, hook or component that did not load.
    """

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("evosift")
        self.manager.add_hookspecs(hookspecs)
        self.broken: dict[str, str] = {}
        self.offers: dict[object, list[Component]] = {}
        self._task_hooks: list[tuple[Callable[[], Any], str]] = []  # Not yet called: a library user needs no task.

    def load_installed(self) -> None:
        """Add every entry point. What fails is noted in `broken`, and the rest goes on."""
        # pluggy's own loader stops at the first broken entry point and skips a repeated name silently.
        found = {f"{e.dist.name if e.dist else '?'}:{e.name}": e for e in entry_points(group="evosift")}
        # pluggy asks the latest plugin first, so another package's evaluator can replace a built-in one.
        for name in sorted(found, key=lambda name: (not name.startswith("evosift:"), name)):
            with self._noting(name):
                hooks = self.hooks_of(found[name].load())
                package = found[name].module.partition(".")[0]
                guarded = {hook: _guarded(function, hook, name, package) for hook, function in hooks.items()}
                self.attach(Hooks(guarded), name)
                for kind in (kind for kind in HOOKS if HOOKS[kind] in hooks):
                    if kind == "task":
                        self._task_hooks.append((hooks[HOOKS[kind]], name))
                    else:
                        self._collect(kind, hooks[HOOKS[kind]], name)

    def hooks_of(self, plugin: object) -> dict[str, Callable[..., Any]]:
        """Return the hooks of a module or an object by name, refusing those that would be passed over in silence."""
        hooks = {}
        for name in dir(plugin):
            if self.manager.parse_hookimpl_opts(plugin, name) is not None:
                hooks[name] = getattr(plugin, name)
            elif name.startswith("evosift_") and inspect.isroutine(getattr(plugin, name)):
                raise InputError(f"The function {name} is not marked as a hook: put @evosift.hookimpl above it.")
        for name in set(hooks).difference(known := [*HOOKS.values(), EVALUATOR, CONVERTER, *OBSERVERS]):
            raise unknown("hook", name, known)
        if not hooks:
            raise InputError("It has no hook: a plugin is a module or an object with functions marked @hookimpl.")
        return hooks

    def attach(self, plugin: object, name: str) -> None:
        """Hand a plugin to pluggy, which checks the arguments of its hooks."""
        try:
            self.manager.register(plugin, name)
        except pluggy.PluginValidationError as error:
            self.manager.unregister(name=name)
            raise InputError(" ".join(str(error).split())) from error

    def components(self, kind: str) -> list[Component]:
        """Return every component of a kind, sorted by name."""
        if kind not in HOOKS:
            raise unknown("kind of component", kind, HOOKS)
        if kind == "task":
            with _lock:
                while self._task_hooks:
                    self._collect(kind, *self._task_hooks.pop(0))
        found = [component for offer in list(self.offers.values()) for component in offer if component.kind == kind]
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

    def _collect(self, kind: str, hook: Callable[[], Any], plugin: str) -> None:
        offer = self.offers.setdefault(plugin, [])
        with self._noting(f"{plugin}'s hook {HOOKS[kind]}"):
            for name, factory in _factories(hook).items():
                with self._noting(f"{plugin}'s {kind} {name!r}"):
                    offer.append(_component(kind, name, factory, plugin))

    @contextmanager
    def _noting(self, part: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.broken[part] = _cause(error)


def _cause(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0].rstrip(".")
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"


def _factories(hook: Callable[[], Any]) -> Mapping[Any, Any]:
    if not isinstance(factories := hook(), Mapping):
        raise InputError(f"{hook.__name__} returned {type(factories).__name__}: return a dict of names and factories.")
    return factories


def _component(kind: str, name: Any, factory: Any, plugin: str) -> Component:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_-]*[A-Za-z][A-Za-z0-9_-]*", name):
        raise InputError(f"The name {name!r} cannot be typed as {kind}=NAME: use letters, digits, _ and -.")
    if not callable(factory):
        raise InputError(f"The factory of {name!r} must be a function or a class, not {type(factory).__name__}.")
    try:
        options = options_of(factory)
    except (TypeError, ValueError) as error:
        raise InputError(f"The signature of {name!r} cannot be read ({error}): wrap it in a function.") from error
    for option in options.values():
        # Any other object is simply left out of the config.
        if isinstance(option.default, str | int | float | list | tuple | dict) and not _is_plain(option.default):
            raise InputError(
                f"A config cannot hold the default of {name}'s option {option.name}: use None, or Python's own "
                "numbers, text without '${', and lists or dicts of those."
            )
    return Component(kind, name, factory, plugin)


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) in (str, int) and _is_plain(item) for key, item in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return type(value) in (type(None), bool, int, float) or (type(value) is str and "${" not in value)


def _guarded(function: Callable[..., Any], hook: str, plugin: str, package: str) -> Callable[..., Any]:
    """Make an installed hook that every run calls warn of its failure, unless the run uses that plugin."""
    if hook in HOOKS.values() or inspect.isgeneratorfunction(function):
        return function
    names, warned = list(inspect.signature(function).parameters), threading.Event()

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            answer = function(*arguments)
            if hook == EVALUATOR and answer is not None and not callable(answer):
                raise TypeError(f"{hook} returned {type(answer).__name__}, not an evaluator or None")
        except Exception as error:
            estimator = dict(zip(names, arguments, strict=False)).get("estimator")
            is_own = type(estimator).__module__.partition(".")[0] == package
            if hook == EVALUATOR and (is_own or isinstance(error, InputError | MemoryError)):
                raise
            if not warned.is_set():
                warned.set()
                warnings.warn(f"The plugin {plugin} failed in {hook}, and was skipped ({_cause(error)}).", stacklevel=2)
            return None
        return answer

    return call


_lock = threading.RLock()
_registry: Registry | None = None


def registry() -> Registry:
    """Return this process's registry. It is built on first use, because cluster workers run no `main`."""
    global _registry
    with _lock:
        if _registry is None:
            _registry = Registry()  # Set before loading, since a plugin may call `make` as it loads.
            try:
                _registry.load_installed()
            except BaseException:
                _registry = None
                raise
        return _registry


def register[Factory: Callable[..., Any]](kind: str, name: str, factory: Factory) -> Factory:
    """Give a component a name in this process, with no package, and return `factory`.

    Registering a name again replaces it, so a notebook's cell can be run twice. An installed name is refused.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> _ = register("classifier", "bayes", GaussianNB)
    >>> make("classifier", "bayes", var_smoothing=0.1)
    GaussianNB(var_smoothing=0.1)
    >>> unregister("classifier", "bayes")
    """
    for other in registry().components(kind):
        if other.name == name and other.plugin != THIS_PROCESS:
            raise InputError(f"The {kind} {name!r} is already offered by {other.plugin}: choose another name.")
    registry().offers[kind, name] = [_component(kind, name, factory, THIS_PROCESS)]
    return factory


def unregister(kind: str, name: str) -> None:
    """Undo `register`."""
    if registry().offers.pop((kind, name), None) is None:
        raise InputError(f"The {kind} {name!r} was not added by register, so it cannot be removed.")


@contextmanager
def registered(plugin: object) -> Iterator[None]:
    """Make the hooks of `plugin`, an object or a module, take part for the length of a `with` block.

    Unlike an installed plugin's, their errors are raised.
    """
    known = registry()
    hooks, key = known.hooks_of(plugin), f"{type(plugin).__name__} at {id(plugin):#x}"
    offer = [
        _component(kind, name, factory, THIS_PROCESS)
        for kind in HOOKS
        if HOOKS[kind] in hooks
        for name, factory in _factories(hooks[HOOKS[kind]]).items()
    ]
    with _lock:
        known.attach(plugin, key)
        known.offers[key] = offer
    try:
        yield
    finally:
        with _lock:
            del known.offers[key]
            known.manager.unregister(name=key)


def make(kind: str, name: str, /, **options: Any) -> Any:
    """Build a component.

    Parameters
    ----------
    kind : {"dataset", "extractor", "classifier", "fitness", "search"}
    name : str
        A built-in's name, an installed plugin's, or one given to `register`.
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


def report_progress(done: int, total: int) -> None:
    """Tell the observers, such as the command's progress bar, how many of a study's fits are done."""
    registry().manager.hook.evosift_study_progress(done=done, total=total)


def is_local(kind: str, component: Any) -> bool:
    """Tell whether `component` is a name that another process would not know."""
    return isinstance(component, str) and registry().find(kind, component).plugin == THIS_PROCESS
