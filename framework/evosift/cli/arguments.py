"""The command line as typed, turned into overrides that Hydra reads the same way."""

import argparse
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from typing import NoReturn

from evosift.cli.quoting import expanded, is_sweep, one_value, quote, swept_values, unquoted
from evosift.errors import InputError
from evosift.tasks.settings import KINDS

Values = dict[str, list[str]]
"""For each key that is set, its value in Hydra's grammar, or its values in a sweep."""

GROUPS = (*KINDS, "experiment")
SEARCH_PATH = "hydra.searchpath"
_OVERRIDE = re.compile(r"(\+*)(\w[\w./@:-]*)=(.*)", re.DOTALL)
_EXTRAS = {
    "joblib": ("joblib", "hydra_joblib_launcher"),
    "submitit_local": ("submitit", "hydra_submitit_launcher"),
    "submitit_slurm": ("submitit", "hydra_submitit_launcher"),
    "optuna": ("optuna", "hydra_optuna_sweeper"),
}


class Flags(argparse.ArgumentParser):
    """Hydra's flags."""

    def __init__(self) -> None:
        super().__init__("evosift", add_help=False, allow_abbrev=False)
        self.add_argument("overrides", nargs="*", help="Words of the form key=value.")
        self.add_argument("--help", "-h", action="store_true", help="Show the components and their options.")
        self.add_argument("--hydra-help", action="store_true", help="Show this page.")
        self.add_argument("--run", "-r", action="store_true", help="Run one job, which is the default.")
        self.add_argument("--multirun", "-m", action="store_true", help="Run a job for each combination of values.")
        self.add_argument("--config-dir", "-cd", help="A folder of your own configs.")
        self.add_argument("--config-path", "-cp", help="The same, and its config.yaml is the one to start from.")
        self.add_argument("--config-name", "-cn", help="The config to start from.")
        self.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="Show the config: job, hydra or all.")
        self.add_argument("--resolve", action="store_true", help="With --cfg: fill in interpolations.")
        self.add_argument("--package", "-p", help="With --cfg: show only this part.")
        self.add_argument("--info", "-i", nargs="?", const="all", help="Show how the config is composed.")
        self.add_argument("--shell-completion", "-sc", action="store_true", help='eval "$(evosift -sc install=bash)"')

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.partition(' (choose')[0]}. Options are set with key=value: see evosift --help.")


@dataclass(frozen=True)
class CommandLine:
    """The words after `evosift`: the flags, and for each key its text and any plus signs before it."""

    words: list[str]
    flags: argparse.Namespace
    texts: dict[str, str]
    signs: dict[str, str]

    @classmethod
    def of(cls, words: Sequence[str]) -> CommandLine:
        overrides = [match for word in words if (match := _OVERRIDE.fullmatch(word))]
        flags = Flags().parse_intermixed_args([word for word in words if not _OVERRIDE.fullmatch(word)])
        for word in flags.overrides:
            raise InputError(
                f"{word!r} is not of the form key=value. A table is read with: dataset=table dataset.path=FILE"
            )
        texts = {match[2]: match[3] for match in overrides}
        for key, text in texts.items():
            _check_key(key, text)
        return cls(list(words), flags, texts, {match[2]: match[1] for match in overrides})

    def values(self, *, multirun: bool, has_setups: bool = False) -> Values:
        """Return each key's values, quoted where Hydra's grammar would misread them."""

        def may_vary(key: str) -> bool:
            return not key.startswith("hydra") and (multirun or (has_setups and not key.startswith("dataset.")))

        return {k: swept_values(k, text) if may_vary(k) else [_single(k, text)] for k, text in self.texts.items()}

    @property
    def search_path(self) -> list[str]:
        """The override of `hydra.searchpath`, if there is one. Every composition needs it."""
        return [f"{key}={one_value(key, text)}" for key, text in self.texts.items() if key == SEARCH_PATH]


def as_setups(varied: Mapping[str, list[str]]) -> str:
    """Return the value of `setups` that holds each combination of these keys' values."""
    choices = [[f"{key}={value}" for value in expanded(values)] for key, values in varied.items()]
    return f"[{','.join(quote(shlex.join(setup)) for setup in product(*choices))}]"


def setup_overrides(setup: str) -> list[str]:
    """Return the overrides of one entry of `setups`, which are separated by spaces."""
    words = [word.lstrip("+").partition("=") for word in shlex.split(setup)]
    for key, equals, value in words:
        if not equals:
            raise InputError(f"The set-up {setup!r} must be made of key=value, as in classifier=nn.")
        _check_key(key, value)
    return [f"{sign_for(key)}{key}={_single(key, value)}" for key, _, value in words]


def sign_for(key: str) -> str:
    # Hydra would answer a mistyped key by suggesting "+", which then passes in silence. So every key is let
    # through, and `Settings` checks them all.
    return "" if key in GROUPS else "++"


def _single(key: str, text: str) -> str:
    is_ours = not key.startswith(("dataset.", "hydra", "selector.include"))
    if is_ours and key != "run" and is_sweep(swept_values(key, text)):
        raise InputError(f"{key}={text} lists several values: add -m to run each, or task=compare to compare them.")
    return one_value(key, text)


def _check_key(key: str, text: str) -> None:
    if key in ("hydra/launcher", "hydra/sweeper") and (name := unquoted(text)) in _EXTRAS:
        extra, module = _EXTRAS[name]
        if not (find_spec("hydra_plugins") and find_spec(f"hydra_plugins.{module}")):
            raise InputError(f"{key}={name} is not installed: pip install 'evosift[{extra}]'")
    elif key.partition(".")[0] == "preset":
        raise InputError(f"{key} is not an option: choose a preset with experiment=NAME.")
