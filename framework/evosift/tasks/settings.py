"""A job's settings: a composed config, checked against the signatures that it was derived from."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

import yaml

from evosift.data.dataset import Dataset
from evosift.errors import InputError, unknown
from evosift.model.aim import Aim
from evosift.model.pipelines import Scale, extracts_nothing, pipeline_for
from evosift.plugins.capabilities import KeepsColumns
from evosift.plugins.options import Range, check_values, options_of
from evosift.plugins.registry import make, registry
from evosift.report.document import plain
from evosift.selection.selector import EvolutionarySelector
from evosift.tasks.contract import declared

KINDS = ("dataset", "extractor", "classifier", "fitness", "search")
NAME = "_name_"
BASE_CONFIG = "evosift"
MISSING = "???"  # How Hydra marks an option that has no default.
WITHOUT_EFFECT = ("n_jobs", "backend", "scheduler")
_SET_ELSEWHERE = ("estimator", "search", "fitness", "independent", "random_state", "n_jobs", "checkpoint")

Section = Mapping[str, Any]


@cache
def base_config() -> Section:
    return dict(yaml.safe_load((files("evosift_conf") / f"{BASE_CONFIG}.yaml").read_text(encoding="utf-8")))


def default_names() -> dict[str, str]:
    """Return the component of each kind that evosift's own config chooses."""
    entries = base_config()["defaults"]
    return {kind: name for entry in entries if isinstance(entry, dict) for kind, name in entry.items()}


def usable_tasks() -> dict[str, Callable[..., Any]]:
    """Return the tasks by name, but for any whose section would replace another entry of the config."""
    taken = {"hydra", "experiment", "preset", *(entry.name for entry in fields(Settings))}
    return {task.name: task.factory for task in registry().components("task") if task.name not in taken}


def default_sections() -> dict[str, Section]:
    """Return the options of the selector, of the threshold, and of each task that has any."""
    selector = {key: value for key, value in defaults_of(EvolutionarySelector).items() if key not in _SET_ELSEWHERE}
    return {"selector": selector, "threshold": defaults_of(Aim)} | {
        name: found for name, task in usable_tasks().items() if (found := defaults_of(task))
    }


def defaults_of(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return the options that a config can hold, with their defaults."""
    values = {name: MISSING if option.required else option.default for name, option in options_of(factory).items()}
    kinds = (str, int, float, type(None), list, tuple, dict)
    return {name: value for name, value in values.items() if isinstance(value, kinds)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A checked config. evosift_conf/evosift.yaml has the defaults, and `of_tasks` each task's options.

    Parameters
    ----------
    task : str
        What to do: select, apply, export, compare, curve, tune, plugins, or a plugin's own task.
    seed : int
        Seeds the folds, the search and any estimator without a seed. One seed gives one result, wherever it runs.
    cv : int or "forward", optional
        The number of outer folds. By default the dataset's own train/test split, or else 5. "forward" tests each of
        five periods on the earlier rows.
    repeats : int
        How many shuffles of the outer folds to average. The study takes as many times as long.
    independent : bool
        Vouches that no rows belong together, whatever their values show.
    scale : str
        Whether to standardise before the extractor, after it, or not at all. "auto" standardises whatever may mix
        units: tables, channels that an extractor would mix, and side columns.
    permutations : int
        How often to repeat the study on shuffled labels, for a permutation test.
    baselines : bool
        Whether to score the baselines, the sizes and the drop-one effects.
    setups : list of str
        For curve and compare, the overrides of each set-up, as in `[classifier=nn, classifier=nfl classifier.k=3]`.
        A key with several values makes them too, except in a sweep.
    run : str, optional
        For apply and export, the folder of a finished selection.
    n_jobs : int
        How many cores to use: -1 is all, and -2 all but one. A sweep's jobs that run side by side divide the cores
        between them, unless this is set.
    backend : str, optional
        A joblib backend for the folds, such as loky. By default they run in threads, and only an estimator that is
        refitted for each subset gets processes.
    scheduler : str, optional
        The address of a Dask scheduler, such as `tcp://127.0.0.1:8786`. The command gives up after 4 seconds if none
        answers, and waits 10 minutes for a first worker. The rows are sent once, and a fold uses one core of its
        worker. If the scheduler is lost, the run ends with an error and can go on anywhere.
    """

    task: str
    seed: Annotated[int, Range(0, 2**32 - 1)]
    n_jobs: int
    backend: str | None
    scheduler: str | None
    cv: Annotated[int, Range(2)] | Literal["forward"] | None
    repeats: Annotated[int, Range(1)]
    independent: bool
    scale: Scale
    permutations: Annotated[int, Range(0)]
    baselines: bool
    threshold: Section
    setups: Sequence[str]
    run: str | None
    dataset: Section
    extractor: Section
    classifier: Section
    fitness: Section
    search: Section
    selector: Section
    of_tasks: Mapping[str, Section]

    @classmethod
    def of(cls, values: dict[str, Any], typed: set[str], written: set[str]) -> Settings:
        """Check a composed config. A preset's options for a component apply only if that component is in use.

        `typed` are the keys on the command line, and `written` the components' options in the user's files.
        """
        preset, given = values.pop("preset", {}), typed | written
        if any(isinstance(section := values.get(kind, {}), dict) and NAME not in section for kind in KINDS):
            raise InputError(
                f"Your config must build on evosift's, with `defaults: [{BASE_CONFIG}, _self_]`, and your config of a "
                "component on a component's, as with `defaults: [nn, _self_]`."
            )
        tasks = usable_tasks()
        of_tasks = {name: values.pop(name) for name in tasks if name in values}
        for key in set(values) - (entries := {entry.name for entry in fields(cls)} - {"of_tasks"}):
            raise unknown("evosift option", key, sorted({*entries, *of_tasks}))
        check_values("evosift", cls, values | {"of_tasks": of_tasks})
        if (task := registry().find("task", values["task"]).name) not in tasks:
            raise InputError(f"The task {task!r} has the name of an entry of the config: its plugin must rename it.")
        if values["n_jobs"] == 0:
            raise InputError("n_jobs=0 leaves no core to work: use -1 for all of them.")
        for kind in KINDS:
            section = values[kind]
            if kind in typed:
                _drop_others_options(kind, section, written - typed)
            suited = preset.get(kind, {}).get(section[NAME], {})
            section.update({option: value for option, value in suited.items() if f"{kind}.{option}" not in given})
            values[kind] = _filled(section)
            if kind != "dataset" and kind not in typed:
                _refuse_others_options(kind, section)
        is_demo = values["dataset"][NAME] == default_names()["dataset"]
        if "dataset.path" in given and is_demo and not declared(task).reads_new_rows:
            raise InputError(
                "dataset.path needs the kind of data: add dataset=table, dataset=signals or dataset=images."
            )
        for option in set(values["selector"]) & set(_SET_ELSEWHERE):
            raise InputError(
                f"selector.{option} is not an option: set classifier, search, fitness, independent, seed or n_jobs."
            )
        check_values("selector", EvolutionarySelector, values["selector"])
        if Aim.of(values["threshold"]) and task != "select":
            raise InputError(f"Only task=select chooses a threshold: leave it out of task={task}.")
        for name, section in of_tasks.items():
            if not isinstance(section, dict):
                raise InputError(f"{name}={section!r} names no option: set {name}.OPTION=VALUE.")
            of_tasks[name] = _filled(section)
            check_values(name, tasks[name], of_tasks[name], whole=name == task)
        settings = cls(**values, of_tasks=of_tasks)
        for kind in KINDS[1:]:
            settings.make(kind)
        return settings

    def name(self, kind: str) -> str:
        return str(getattr(self, kind)[NAME])

    def options(self, kind: str) -> dict[str, Any]:
        return {option: value for option, value in getattr(self, kind).items() if option != NAME}

    def is_default(self, kind: str) -> bool:
        return self.name(kind) == default_names()[kind]

    def changed_options(self, kind: str) -> dict[str, Any]:
        """Return the options of a component that differ from its own defaults."""
        defaults = self._defaults(kind)
        return {option: value for option, value in self.options(kind).items() if value != defaults.get(option, MISSING)}

    def _defaults(self, kind: str) -> dict[str, Any]:
        return defaults_of(registry().find(kind, self.name(kind)).factory)

    def make(self, kind: str) -> Any:
        """Build the configured component of a kind."""
        return make(kind, self.name(kind), **self.options(kind))

    def pipeline(self, dataset: Dataset) -> Any:
        """Build the whole unfitted procedure."""
        selector = EvolutionarySelector(
            self.make("classifier"),
            search=self.make("search"),
            fitness=self.make("fitness"),
            independent=self.independent,
            random_state=self.seed,
            **self._selector_options(dataset),
        )
        return pipeline_for(dataset, selector, self.make("extractor"), self.scale)

    def _selector_options(self, dataset: Dataset) -> dict[str, Any]:
        """Turn positions in a table's file into names, since columns are dropped and encoded before the selector."""
        options = dict(self.selector)
        extractor = self.make("extractor")
        if dataset.kind != "table" or not (isinstance(extractor, KeepsColumns) and extractor.keeps_columns):
            return options
        names = dataset.reading.get("columns", dataset.feature_names)

        def named(item: Any) -> Any:
            if isinstance(item, list):
                return list(map(named, item))
            return names[item] if type(item) is int and -len(names) <= item < len(names) else item

        groups, costs = options["feature_groups"], options["feature_costs"]
        options["include"], options["keep"] = named(options["include"]), named(options["keep"])
        if isinstance(groups, dict):
            options["feature_groups"] = {name: named(members) for name, members in groups.items()}
        elif groups and all(isinstance(group, list) for group in groups):
            options["feature_groups"] = named(groups)
        if isinstance(costs, dict):
            options["feature_costs"] = {named(feature): cost for feature, cost in costs.items()}
        return options

    def recorded(self) -> dict[str, Any]:
        """Return the config for `result.json`, without what only says where the work runs."""
        entries = {key: value for key, value in asdict(self).items() if key not in WITHOUT_EFFECT}
        of_tasks = entries.pop("of_tasks")
        return entries | of_tasks

    def match(self, stored: Section) -> bool:
        """Tell whether a recorded config is of this run.

        Options that have been added since count as at their defaults. Those of other tasks do not count, so that
        installing or removing a plugin changes no run.
        """
        now = {key: value for key, value in self.recorded().items() if key == self.task or key not in self.of_tasks}
        defaults = default_sections() | {kind: self._defaults(kind) for kind in KINDS}
        then = {key: stored.get(key, None if key in defaults else base_config().get(key, now[key])) for key in now}
        for key in now.keys() & defaults.keys():
            then[key] = {option: value for option, value in defaults[key].items() if option in now[key]} | (
                then[key] or {}
            )
        return plain(then) == plain(now)

    def spelled_as(self, stored: Section, dataset: Dataset) -> Settings:
        """Return these settings with a recorded `extractor=none`, if on this dataset that is the same run."""
        is_same = stored.get("extractor") == {NAME: "none"} and extracts_nothing(dataset, self.make("extractor"))
        return replace(self, extractor=stored["extractor"]) if is_same else self

    def other_components(self, stored: Section) -> list[str]:
        """Return the components in which a recorded config differs from this one, as they are typed."""
        then = {kind: stored[kind][NAME] for kind in KINDS if kind in stored}
        return [f"{kind}={name}" for kind, name in then.items() if name != self.name(kind)]


def _filled(section: Section) -> dict[str, Any]:
    return {option: value for option, value in section.items() if value != MISSING}


def _refuse_others_options(kind: str, section: Section) -> None:
    """Name the components that have an option which the one in use lacks, as the user may have meant one of them."""
    own = options_of(registry().find(kind, section[NAME]).factory)
    for option in section.keys() - own.keys():
        if owners := [part.name for part in registry().components(kind) if option in options_of(part.factory)]:
            choices = " or ".join(f"{kind}={name}" for name in owners)
            raise InputError(f"{kind}={section[NAME]} has no option {option!r}: add {choices}.")


def _drop_others_options(kind: str, section: dict[str, Any], written: set[str]) -> None:
    """Leave out what the user's files set for a component that the command line has replaced."""
    own = options_of(registry().find(kind, section[NAME]).factory)
    of_any = {option for component in registry().components(kind) for option in options_of(component.factory)}
    for option in list(section):
        if f"{kind}.{option}" in written and option in of_any and option not in own:
            warnings.warn(f"{kind}={section[NAME]} has no option {option}, so your config's is not used.", stacklevel=1)
            del section[option]
