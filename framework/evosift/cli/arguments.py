"""The command line as typed, turned into overrides that Hydra reads the same way."""

import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from hydra.core.utils import setup_globals
from joblib import cpu_count
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evosift.cli.quoting import expanded, is_sweep, key_of, one_value, quote, swept_values, unquoted
from evosift.cli.settings import KINDS, experiments
from evosift.errors import InputError, unknown
from evosift.registry import registry

_OVERRIDE = re.compile(r"(\+*)(\w[\w./@:-]*)=(.*)", re.DOTALL)
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
_SWEEP_FLAGS = ("-m", "--multirun")
_CONFIG_FLAGS = ("--config-dir", "-cd", "--config-name", "-cn", "--config-path", "-cp")
_SHOWING_FLAGS = ("--help", "-h", "--hydra-help", "--cfg", "-c", "--info", "-i", "--shell-completion", "-sc")
_OTHER_FLAGS = ("--resolve", "--package", "-p", "--run", "-r")
_FLAGS_WITH_VALUES = (*_CONFIG_FLAGS, "--cfg", "-c", "--info", "-i", "--package", "-p")
_EXTRAS = {
    "joblib": ("joblib", "hydra_joblib_launcher"),
    "submitit_local": ("submitit", "hydra_submitit_launcher"),
    "submitit_slurm": ("submitit", "hydra_submitit_launcher"),
    "optuna": ("optuna", "hydra_optuna_sweeper"),
}


@dataclass(frozen=True)
class Invocation:
    """A command line, prepared.

    Attributes
    ----------
    arguments : list of str
        What Hydra is to parse.
    values : dict
        For each key that was set, its value, or its values in a sweep.
    multirun : bool
        Whether a sweep is to run, and not only to be shown.
    wants_help : bool
        Whether to show the help, which is left to Hydra if the user brings configs of their own.
    folder : Path or None
        The run's or the sweep's folder, unless its name depends on the config.
    command : str
        The command that goes on with this run.
    """

    arguments: list[str]
    values: dict[str, list[str]]
    multirun: bool
    wants_help: bool
    folder: Path | None
    command: str


def prepare(typed: Sequence[str]) -> Invocation:
    """Quote what Hydra's grammar would misread, check component names, and give the run a folder of its own."""
    flags = _flags(typed)
    given = {match[2]: (match[1], match[3]) for word in typed if (match := _OVERRIDE.fullmatch(word))}
    texts = {key: text for key, (_, text) in given.items()}
    multirun = any(flag in _SWEEP_FLAGS for flag in flags) or texts.get("hydra.mode") == "MULTIRUN"
    has_setups = not multirun and texts.get("task") in ("compare", "curve")
    own_configs = any(flag.partition("=")[0] in _CONFIG_FLAGS for flag in flags)
    folder_key = _FOLDER_KEYS[multirun]
    folder = _folder(texts.get(folder_key) or texts.get(_FOLDER_KEYS[not multirun]), multirun)
    kept = [word for word in typed if key_of(word) not in _FOLDER_KEYS]
    given = {key: pair for key, pair in given.items() if key not in _FOLDER_KEYS}
    given |= {key: ("++", text) for key, text in _sweeper_defaults(texts).items() if key not in given}

    overrides, varied, values = [f"{folder_key}={quote(folder)}"], [], {}
    for key, (plus, text) in given.items():
        sweeps = not key.startswith("hydra") and (multirun or (has_setups and not key.startswith("dataset.")))
        found = swept_values(key, text) if sweeps else [_single(key, text)]
        _check_names(key, found, own_configs=own_configs)
        values[key] = expanded(found)
        if has_setups and len(values[key]) > 1:
            varied.append([f"{key}={value}" for value in values[key]])
        else:
            overrides.append(f"{_prefix(key, plus)}{key}={','.join(found)}")
    if varied:
        overrides.append(f"++setups=[{','.join(quote(shlex.join(setup)) for setup in product(*varied))}]")
    return Invocation(
        arguments=[*overrides, *flags],
        values=values,
        multirun=multirun and not any(flag.partition("=")[0] in _SHOWING_FLAGS for flag in flags),
        wants_help=bool({"-h", "--help"} & set(flags)) and not own_configs,
        folder=None if "${" in folder else Path(folder),
        command=shlex.join(["evosift", *kept, f"{folder_key}={folder}"]),
    )


def first_job(invocation: Invocation) -> list[str]:
    """Return the overrides of a run, or of the first job of a sweep."""
    return [f"{_prefix(key, '')}{key}={found[0]}" for key, found in invocation.values.items() if key[:5] != "hydra"]


def setup_overrides(setup: str) -> list[str]:
    """Return the overrides of one entry of `setups`, which are separated by spaces."""
    words = [word.lstrip("+").partition("=") for word in shlex.split(setup)]
    for key, equals, value in words:
        if not equals:
            raise InputError(f"The set-up {setup!r} must be made of key=value, as in classifier=nn.")
        _check_names(key, [value])
    return [f"{_prefix(key, '')}{key}={_single(key, value)}" for key, _, value in words]


def _flags(typed: Sequence[str]) -> list[str]:
    """Return Hydra's flags with their values, and refuse any other word that is not an override."""
    known, flags = (*_SWEEP_FLAGS, *_CONFIG_FLAGS, *_SHOWING_FLAGS, *_OTHER_FLAGS), []
    for before, word in zip(["", *typed], typed, strict=False):
        if _OVERRIDE.fullmatch(word):
            continue
        if word.startswith("-") and (name := word.partition("=")[0]) not in known:
            raise InputError(f"Unknown flag {name}. Options are set with key=value: see evosift --help.")
        if not word.startswith("-") and before not in _FLAGS_WITH_VALUES:
            raise InputError(
                f"{word!r} is not of the form key=value. A table is read with: dataset=table dataset.path=FILE"
            )
        flags.append(word)
    return flags


def _folder(text: str | None, multirun: bool) -> str:
    """Return the folder's name, with the time and the environment filled in so that a run can go on there."""
    if not text:
        # The random part keeps apart runs that start in the same second.
        return f"{'multirun' if multirun else 'outputs'}/{datetime.now():%Y-%m-%d/%H-%M-%S}-{secrets.token_hex(3)}"
    name = unquoted(one_value("dir", text))
    setup_globals()
    try:
        return str(OmegaConf.create({"name": name}).name)
    except OmegaConfBaseException:
        if multirun:
            raise InputError(f"hydra.sweep.dir={text} may refer to ${{now:...}} and ${{oc.env:...}} only.") from None
        return name


def _sweeper_defaults(texts: dict[str, str]) -> dict[str, str]:
    """Return the settings of Hydra's plugins whose own defaults do not suit."""
    sweeper = texts.get("hydra/sweeper", "basic")
    if sweeper == "basic" and texts.get("hydra/launcher") == "submitit_local":
        return {"hydra.sweeper.max_batch_size": str(cpu_count())}  # It starts a whole batch at once.
    if sweeper != "optuna":
        return {}
    # Optuna would look for the lowest score, and propose other jobs when an interrupted sweep goes on.
    seed = {} if texts.get("hydra/sweeper/sampler") == "grid" else {"hydra.sweeper.sampler.seed": "0"}
    return {"hydra.sweeper.direction": "maximize"} | seed


def _single(key: str, text: str) -> str:
    is_ours = not key.startswith(("dataset.", "hydra", "selector.include"))
    if is_ours and key != "run" and is_sweep(swept_values(key, text)):
        raise InputError(f"{key}={text} lists several values: add -m to run each, or task=compare to compare them.")
    return one_value(key, text)


def _prefix(key: str, typed: str) -> str:
    # Hydra would answer a mistyped key by suggesting "+", which then passes in silence. So every key is let
    # through, and `Settings` checks them all.
    return typed if key.startswith("hydra") else "" if key in (*KINDS, "experiment") else "++"


def _check_names(key: str, values: Sequence[str], *, own_configs: bool = False) -> None:
    for name in (unquoted(value) for value in expanded(list(values)) if not value.startswith("glob(")):
        if key in ("hydra/launcher", "hydra/sweeper") and name in _EXTRAS:
            extra, module = _EXTRAS[name]
            if not (find_spec("hydra_plugins") and find_spec(f"hydra_plugins.{module}")):
                raise InputError(f"{key}={name} is not installed: pip install 'evosift[{extra}]'")
        elif key.partition(".")[0] == "preset":
            raise InputError(f"{key} is not an option: choose a preset with experiment=NAME.")
        elif key in KINDS and not own_configs:
            registry().find(key, name)
        elif key == "experiment" and name not in (*experiments(), "null") and not own_configs:
            raise unknown("experiment", name, experiments())
