"""What a command line and its configs ask for together: a run or a sweep, its overrides, and its folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from joblib import cpu_count
from omegaconf import DictConfig, OmegaConf

from evosift.cli.arguments import GROUPS, SEARCH_PATH, CommandLine, Values, as_setups, sign_for
from evosift.cli.configs import Configs, experiments
from evosift.cli.quoting import as_typed, expanded, is_sweep, key_of, one_value, pair_of, quote, shell_line, unquoted
from evosift.errors import InputError, unknown
from evosift.plugins.registry import registry
from evosift.tasks.contract import declared
from evosift.tasks.settings import KINDS

_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")


@dataclass(frozen=True)
class Invocation:
    """A command line, prepared.

    Attributes
    ----------
    overrides : list of str
        What Hydra is to run.
    values : dict
        For each key that was set, each of its values.
    config : DictConfig
        The first job's, with `hydra.output_subdir` as the user set it. Hydra is told to write nothing there, since it
        would do so before the job has claimed its folder.
    """

    line: CommandLine
    configs: Configs
    overrides: list[str]
    values: Values
    multirun: bool
    folder: Path
    config: DictConfig

    @property
    def command(self) -> str:
        """The command that goes on with this run."""
        kept = [word for word in self.line.words if key_of(word) not in _FOLDER_KEYS]
        return shell_line(["evosift", *kept, f"{_FOLDER_KEYS[self.multirun]}={self.folder}"])

    def command_for(self, job_overrides: Sequence[str]) -> str:
        """Return the command that repeats one job, in the user's own words wherever a sweep did not vary them."""
        line, flags = self.line, self.line.flags
        texts = {key: text for key, text in line.texts.items() if not key.startswith("hydra") or key == SEARCH_PATH}
        for key, value in map(pair_of, job_overrides if self.multirun else ()):
            if key not in texts or one_value(key, texts[key]) not in self.values[key]:
                texts[key] = as_typed(key, value)
        words = [f"{line.signs.get(key, '')}{key}={text}" for key, text in texts.items()]
        if self.configs.are_own and self.config.hydra.mode == RunMode.MULTIRUN:
            words.append("hydra.mode=RUN")
        configs = {"path": flags.config_path, "dir": flags.config_dir, "name": flags.config_name}
        named = [word for flag, value in configs.items() if value for word in (f"--config-{flag}", value)]
        return shell_line(["evosift", *named, *words])


def first_job(line: CommandLine, configs: Configs) -> list[str]:
    """Return the overrides of a run, or of the first job or set-up of several."""
    values = {key: expanded(found) for key, found in line.values(multirun=True).items()}
    if not configs.are_own:  # Otherwise Hydra knows the names, and says so later.
        _check_names(values)
    firsts = {key: found[:1] for key, found in values.items() if not is_sweep(found[:1])}
    return _overrides(firsts, _signs(line, configs))


def prepare(line: CommandLine, configs: Configs) -> Invocation:
    """Read the mode, the task and the folder off the composed config, so that they may be set anywhere."""
    config = configs.compose(first_job(line, configs))
    multirun = line.flags.multirun or config.hydra.mode == RunMode.MULTIRUN
    has_setups = not multirun and bool(declared(config.get("task")).setups_vary)
    values, signs = line.values(multirun=multirun, has_setups=has_setups), _signs(line, configs)
    if has_setups and (varied := {key: found for key, found in values.items() if len(expanded(found)) > 1}):
        values = {key: found for key, found in values.items() if key not in varied} | {"setups": [as_setups(varied)]}
        signs["setups"] = "++"
        if "classifier" in varied:  # The options that these share, such as k, need not be the default's.
            values["classifier"] = expanded(varied["classifier"])[:1]

    swept: Values = {}
    if multirun:
        swept = _sweep_of(config, line)
        # The sweeper lets a typed key overrule its `params` only if both are spelt alike.
        signs |= {key_of(key): key.removesuffix(key_of(key)) for key in config.hydra.sweeper.get("params") or {}}
    every_value = {key: expanded(found) for key, found in (swept | values).items()}
    folder = _folder(config, line, multirun, [key for key, found in every_value.items() if is_sweep(found)])
    fixed = {
        _FOLDER_KEYS[multirun]: quote(folder),
        "hydra.mode": "MULTIRUN" if multirun else "RUN",
        "hydra.output_subdir": "null",
    } | (_sweeper_defaults(config, line) if multirun else {})
    overrides = _overrides({key: found for key, found in values.items() if key not in fixed}, signs)
    overrides += [f"++{key}={value}" for key, value in fixed.items()]
    every_value |= {key: [value] for key, value in fixed.items()}
    return Invocation(line, configs, overrides, every_value, multirun, Path(folder), config)


def _overrides(values: Values, signs: dict[str, str]) -> list[str]:
    return [f"{signs[key]}{key}={','.join(found)}" for key, found in values.items()]


def _signs(line: CommandLine, configs: Configs) -> dict[str, str]:
    """Return the plus signs that Hydra is to see before each key."""
    return {
        key: typed if key.startswith("hydra") or configs.is_own_group(key) else sign_for(key)
        for key, typed in line.signs.items()
    }


def _check_names(values: Values) -> None:
    for key in set(GROUPS) & set(values):
        for name in (unquoted(value) for value in values[key] if not is_sweep([value])):
            if key in KINDS:
                registry().find(key, name)
            elif name not in (*experiments(), "null"):
                raise unknown("experiment", name, experiments())


def _sweep_of(config: DictConfig, line: CommandLine) -> Values:
    """Return what a config, and not the command line, says about the jobs of a sweep."""
    sweeper, params = config.hydra.runtime.choices["hydra/sweeper"], config.hydra.sweeper.get("params") or {}
    is_typed = any(key.startswith("hydra.sweeper.params") for key in line.texts)
    values = {} if is_typed else {key_of(key): [str(text)] for key, text in params.items()}
    return values | ({} if sweeper == "basic" else {"hydra/sweeper": [sweeper]})


def _folder(config: DictConfig, line: CommandLine, multirun: bool, varied: list[str]) -> str:
    """Return the folder's name, with the time and all else filled in so that a run can go on there."""
    key, other = _FOLDER_KEYS[multirun], _FOLDER_KEYS[not multirun]
    key = other if other in line.texts and key not in line.texts else key
    section: Any = OmegaConf.to_container(OmegaConf.select(config, key.removesuffix(".dir")))
    for reference in (
        re.findall(r"\$\{(?:hydra[.:]runtime\.choices\.)?([\w.:]+)", str(section["dir"])) if multirun else ()
    ):
        if "override_dirname" in reference or any(f"{reference}.".startswith(f"{name}.") for name in varied):
            raise InputError(f"{key} refers to {reference}, which differs between jobs: use hydra.sweep.subdir.")
    HydraConfig.instance().set_config(config)  # For ${hydra:...}.
    return str(Path(str(OmegaConf.select(config, key, throw_on_missing=True))).expanduser())


def _sweeper_defaults(config: DictConfig, line: CommandLine) -> dict[str, str]:
    """Return the settings of Hydra's plugins whose own defaults do not suit."""
    choices, sweeper, defaults = config.hydra.runtime.choices, config.hydra.sweeper, {}
    if choices["hydra/sweeper"] == "optuna":
        # Optuna would look for the lowest score, and propose other jobs when an interrupted sweep goes on.
        defaults["hydra.sweeper.direction"] = "maximize"
        if "seed" in sweeper.sampler and sweeper.sampler.seed is None:
            defaults["hydra.sweeper.sampler.seed"] = "0"
    elif choices["hydra/launcher"] == "submitit_local" and sweeper.get("max_batch_size", 0) is None:
        defaults["hydra.sweeper.max_batch_size"] = str(cpu_count())  # It starts a whole batch at once.
    return {key: value for key, value in defaults.items() if key not in line.texts}
