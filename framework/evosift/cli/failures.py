"""Any failure, as one line."""

import os
import sys
from typing import NoReturn

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from evosift.errors import InputError, unknown


def fail(error: BaseException) -> NoReturn:
    """End the process with one line, or with the traceback if EVOSIFT_TRACEBACK is set."""
    if os.environ.get("EVOSIFT_TRACEBACK"):
        raise error
    of_configs = HydraException | OmegaConfBaseException | YAMLError
    is_bad_input = isinstance(error, ValueError | OSError | MemoryError | of_configs)
    sys.exit(f"Error: {one_line(error)}{'' if is_bad_input else ' (EVOSIFT_TRACEBACK=1 shows where.)'}")


def one_line(error: BaseException) -> str:
    """Say what went wrong."""
    line = str(error).strip().partition("\n")[0]
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return str(unknown(group, name, error.options))
    if isinstance(error, YAMLError):
        return f"A config is not valid YAML: {' '.join(str(error).split())}"
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use {error.filename or 'a file'}: {error.strerror}. Mend that, or choose another folder."
    if isinstance(error, HydraException) and error.__cause__ is not None:
        return f"{line.rstrip('.')}: {one_line(error.__cause__)}"
    if isinstance(error, InputError | HydraException | OmegaConfBaseException):
        return line
    return f"{type(error).__name__}: {line}" if line else type(error).__name__
