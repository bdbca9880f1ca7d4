"""Hydra's config, derived from signatures on the way in and checked against them on the way out."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from typing import Annotated, Any, Literal

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, DictConfig, OmegaConf

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.model.pipelines import Scale, pipeline_for
from evosift.plugins.options import Range, check_values, options_of
from evosift.plugins.registry import make, registry
from evosift.selection.selector import EvolutionarySelector

KINDS = ("dataset", "extractor", "classifier", "fitness", "search")
NAME = "_name_"
BASE_CONFIG = "evosift"
DEMO_DATASET = "digits"
WITHOUT_EFFECT = ("n_jobs", "backend", "scheduler")
_SET_ELSEWHERE = ("estimator", "search", "fitness", "random_state", "n_jobs", "checkpoint")

Section = Mapping[str, Any]


def experiments() -> list[str]:
    """Return the names of the presets."""
    return sorted(path.name.removesuffix(".yaml") for path in (files("evosift_conf") / "experiment").iterdir())


def store_configs(tasks: Mapping[str, Callable[..., Any]], *, with_options: bool = True) -> None:
    """Give Hydra one config for each component, and one with the options of the selector and the tasks."""
    store = ConfigStore.instance()
    for kind in KINDS:
        for component in registry().components(kind):
            options = defaults_of(component.factory) if with_options else {}
            store.store(component.name, {NAME: component.name} | options, kind)
    selector = {key: value for key, value in defaults_of(EvolutionarySelector).items() if key not in _SET_ELSEWHERE}
    sections = {name: defaults for name, task in tasks.items() if (defaults := defaults_of(task))}
    store.store("signatures", {"selector": selector} | sections)


def defaults_of(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return the options that a config can hold, with their defaults."""
    values = {name: MISSING if option.required else option.default for name, option in options_of(factory).items()}
    plain = (str, int, float, type(None), list, tuple, dict)
    return {name: value for name, value in values.items() if isinstance(value, plain)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A checked config. evosift_conf/evosift.yaml says what each entry means."""

    task: Literal["select", "curve", "compare", "tune", "apply", "plugins"]
    seed: Annotated[int, Range(0, 2**32 - 1)]
    n_jobs: int
    backend: str | None
    scheduler: str | None
    cv: Annotated[int, Range(2)] | None
    scale: Scale
    permutations: Annotated[int, Range(0)]
    baselines: bool
    setups: Sequence[str]
    run: str | None
    dataset: Section
    extractor: Section
    classifier: Section
    fitness: Section
    search: Section
    selector: Section
    curve: Section
    compare: Section
    tune: Section = field(default_factory=dict)

    @classmethod
    def of(
        cls, config: DictConfig, typed: set[str], written: set[str], tasks: Mapping[str, Callable[..., Any]]
    ) -> "Settings":
        """Check a composed config. A preset's options for a component apply only if that component is in use.

        `typed` are the keys on the command line, and `written` the components' options in the user's files.
        """
        own_part = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        values: Any = OmegaConf.to_container(own_part, resolve=True)
        preset, given = values.pop("preset", {}), typed | written
        if any(isinstance(section := values.get(kind, {}), dict) and NAME not in section for kind in KINDS):
            raise InputError(
                f"Your config must build on evosift's, with `defaults: [{BASE_CONFIG}, _self_]`, and your config of a "
                "component on a component's, as with `defaults: [nn, _self_]`."
            )
        check_values("evosift", cls, values)
        if values["n_jobs"] == 0:
            raise InputError("n_jobs=0 leaves no core to work: use -1 for all of them.")
        for kind in KINDS:
            section = values[kind]
            if kind in typed:
                _drop_others_options(kind, section, written - typed)
            suited = preset.get(kind, {}).get(section[NAME], {})
            section.update({option: value for option, value in suited.items() if f"{kind}.{option}" not in given})
            values[kind] = {option: value for option, value in section.items() if value != MISSING}
        if "dataset.path" in given and values["dataset"][NAME] == DEMO_DATASET and values["task"] != "apply":
            raise InputError(
                "dataset.path needs the kind of data: add dataset=table, dataset=signals or dataset=images."
            )
        for option in set(values["selector"]) & set(_SET_ELSEWHERE):
            raise InputError(f"selector.{option} is not an option: set classifier, search, fitness, seed or n_jobs.")
        check_values("selector", EvolutionarySelector, values["selector"])
        for name in set(tasks) & set(values):
            check_values(name, tasks[name], values[name])
        settings = cls(**values)
        for kind in KINDS[1:]:
            settings.make(kind)
        return settings

    def name(self, kind: str) -> str:
        return str(getattr(self, kind)[NAME])

    def options(self, kind: str) -> dict[str, Any]:
        return {option: value for option, value in getattr(self, kind).items() if option != NAME}

    def make(self, kind: str) -> Any:
        """Build the configured component of a kind."""
        return make(kind, self.name(kind), **self.options(kind))

    def pipeline(self, dataset: Dataset) -> Any:
        """Build the whole unfitted procedure."""
        selector = EvolutionarySelector(
            self.make("classifier"),
            search=self.make("search"),
            fitness=self.make("fitness"),
            random_state=self.seed,
            **self._selector_options(dataset),
        )
        return pipeline_for(dataset, selector, self.make("extractor"), self.scale)

    def _selector_options(self, dataset: Dataset) -> dict[str, Any]:
        """Turn positions in a table's file into names, since columns are dropped and encoded before the selector."""
        options = dict(self.selector)
        if dataset.kind != "table" or self.name("extractor") != "none":
            return options
        names = dataset.reading.get("columns", dataset.feature_names)

        def named(item: Any) -> Any:
            if isinstance(item, list):
                return list(map(named, item))
            return names[item] if type(item) is int and -len(names) <= item < len(names) else item

        groups, costs = options["feature_groups"], options["feature_costs"]
        options["include"] = named(options["include"])
        if isinstance(groups, dict):
            options["feature_groups"] = {name: named(members) for name, members in groups.items()}
        elif groups and all(isinstance(group, list) for group in groups):
            options["feature_groups"] = named(groups)
        if isinstance(costs, dict):
            options["feature_costs"] = {named(feature): cost for feature, cost in costs.items()}
        return options

    def identity(self) -> dict[str, Any]:
        """Return all that can change the result."""
        return {key: value for key, value in asdict(self).items() if key not in WITHOUT_EFFECT}

    def completed(self, stored: Section) -> dict[str, Any]:
        """Return a stored identity with the defaults of the options that its components have gained since."""
        defaults = {kind: defaults_of(registry().find(kind, self.name(kind)).factory) for kind in KINDS}
        defaults["selector"] = defaults_of(EvolutionarySelector)
        gained = {
            key: {option: value for option, value in section.items() if option in getattr(self, key)}
            for key, section in defaults.items()
        }
        return {key: gained[key] | value if key in gained else value for key, value in stored.items()}


def _drop_others_options(kind: str, section: dict[str, Any], written: set[str]) -> None:
    """Leave out what the user's files set for a component that the command line has replaced."""
    own = options_of(registry().find(kind, section[NAME]).factory)
    of_any = {option for component in registry().components(kind) for option in options_of(component.factory)}
    for option in list(section):
        if f"{kind}.{option}" in written and option in of_any and option not in own:
            warnings.warn(f"{kind}={section[NAME]} has no option {option}, so your config's is not used.", stacklevel=1)
            del section[option]
