"""The command line as typed, turned into overrides that Hydra reads the same way."""

import os
import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from evosift.cli.settings import KINDS, experiments
from evosift.errors import InputError, unknown
from evosift.registry import registry

_OVERRIDE = re.compile(r"(\+*)(\w[^=]*)=(.*)", re.DOTALL)
_IS_PATH = re.compile(r"(.*[._])?(path|dir)|run")
_IS_ONE_COLUMN = re.compile(r"dataset\.target")


@dataclass(frozen=True)
class Invocation:
    """A command line, prepared.

    Attributes
    ----------
    arguments : list of str
        What Hydra is to parse.
    folder : Path or None
        The run's or the sweep's folder, unless the user left it to an interpolation.
    command : str
        The command that goes on with this run.
    """

    arguments: list[str]
    multirun: bool
    folder: Path | None
    command: str


def prepare(typed: Sequence[str]) -> Invocation:
    """Quote what Hydra's grammar would misread, check component names, and give the run a folder of its own."""
    multirun = any(word in ("-m", "--multirun", "hydra.mode=MULTIRUN") for word in typed)
    has_setups = not multirun and any(word in ("task=compare", "task=curve") for word in typed)
    folder_key = "hydra.sweep.dir" if multirun else "hydra.run.dir"
    typed = list(typed)
    if not any(word.lstrip("+").startswith(f"{folder_key}=") for word in typed):
        # The random part keeps apart runs that start in the same second.
        name = f"{datetime.now():%Y-%m-%d/%H-%M-%S}-{secrets.token_hex(3)}"
        typed.append(f"{folder_key}={'multirun' if multirun else 'outputs'}/{name}")
    flags, overrides, varied, folder = [], [], [], None
    for word in typed:
        if not (match := _OVERRIDE.fullmatch(word)):
            flags.append(word)
            continue
        plus, key, text = match.groups()
        values = _values(key, text, sweeps=multirun or (has_setups and not key.startswith("dataset.")))
        _check_names(key, values)
        if key == folder_key and "${" not in text:
            folder = Path(_parse(values[0]).value())
        if has_setups and len(values) > 1:
            varied.append([f"{key}={value}" for value in values])
        else:
            overrides.append(f"{_prefix(key, plus)}{key}={','.join(values)}")
    if varied:
        overrides.append(f"++setups=[{','.join(_quote(shlex.join(setup)) for setup in product(*varied))}]")
    removals = [flag for flag in flags if flag.startswith("~")]
    flags = [flag for flag in flags if flag not in removals]
    return Invocation([*overrides, *removals, *flags], multirun, folder, shlex.join(["evosift", *typed]))


def setup_overrides(setup: str) -> list[str]:
    """Return the overrides of one entry of `setups`, which are separated by spaces."""
    words = [word.lstrip("+").partition("=") for word in shlex.split(setup)]
    for key, _, value in words:
        _check_names(key, [value])
    return [f"{_prefix(key, '')}{key}={_values(key, value, sweeps=False)[0]}" for key, _, value in words]


def _prefix(key: str, typed: str) -> str:
    # Hydra would answer a mistyped key by suggesting "+", which then passes in silence. So every key is let
    # through, and `Settings` checks them all.
    return typed if key.startswith("hydra") else "" if key in (*KINDS, "experiment") else "++"


def _values(key: str, text: str, *, sweeps: bool) -> list[str]:
    """Return the value, or each value of a sweep, in Hydra's grammar."""
    try:
        parsed = _parse(text)
    except HydraException:
        parsed = None
    is_sweep = parsed is not None and parsed.is_sweep_override()
    if parsed is not None and (text == "null" or (text[:1] in "'\"" and not is_sweep)):
        return [text]
    is_path = _IS_PATH.fullmatch(key)
    if is_path or (_IS_ONE_COLUMN.fullmatch(key) and not re.fullmatch(r"-?\d+", text)):
        parts = text.split(",") if sweeps and not key.startswith("hydra") and text[:1] not in "'\"" else [text]
        if is_sweep and text[:1] in "'\"":
            return [text]
        return [_quote(os.path.expanduser(part) if is_path else part) for part in parts]  # noqa: PTH111
    if parsed is not None and not is_sweep:
        return [text]
    if parsed is not None and sweeps:
        return list(parsed.sweep_string_iterator()) if parsed.is_discrete_sweep() and "(" not in text else [text]
    if parsed is not None and (key in KINDS or "." not in key or key.split(".")[0] in set(KINDS) - {"dataset"}):
        raise InputError(f"{key}={text} lists several values: add -m to run each, or task=compare to compare them.")
    if text.startswith("[") and text.endswith("]"):
        return [f"[{','.join(_values('', item.strip(), sweeps=False)[0] for item in text[1:-1].split(','))}]"]
    return [_quote(part) for part in (text.split(",") if sweeps else [text])]


def _parse(text: str) -> Override:
    return OverridesParser.create().parse_overrides([f"key={text}"])[0]


def _quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _check_names(key: str, values: Sequence[str]) -> None:
    for name in (value.strip("'\"") for value in values if "(" not in value):
        if key in KINDS:
            registry().find(key, name)
        elif key == "experiment" and name not in (*experiments(), "null"):
            raise unknown("experiment", name, experiments())
