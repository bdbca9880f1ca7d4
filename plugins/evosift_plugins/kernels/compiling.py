"""How the built-in plugins compile their loops. Import this module lazily: it loads numba."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba

_ROOT = Path(__file__).parents[2]
# Parsing the sources instead would slow every start. A stray match costs at most a needless compilation.
_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that releases the GIL, once per machine where a cache folder can be written."""
    # numba's cache watches only the function's own file, though the machine code also holds the kernels, intrinsics
    # and constants of other files. It names its files after the function, so a new name means a new compilation.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True, **options)
    except RuntimeError:
        return numba.njit(function, nogil=True, error_model="numpy", **options)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it, so that its vectors stay in registers."""
    return numba.njit(function, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@cache
def _fingerprint(module: str) -> str:
    """Hash the source of a module and of all the plugins' modules that it imports, directly or through others."""
    reached, waiting = set(), {module}
    while waiting:
        reached |= waiting
        waiting = {imported for name in waiting for imported in _imports(name)} - reached
    return hashlib.sha256("".join(map(_source, sorted(reached))).encode()).hexdigest()[:12]


@cache
def _imports(module: str) -> set[str]:
    """Return the plugins' modules that a module imports."""
    package = module if _path(module).is_dir() else module.rpartition(".")[0]
    candidates = set()
    for origin, names in _IMPORT.findall(_source(module)):
        members = re.findall(r"[\w.]+", names)
        if origin:
            origin = resolve_name(origin, package)
            members = [origin, *(f"{origin}.{member}" for member in members if _path(origin).is_dir())]
        candidates.update(members)
    return {name for name in candidates if name.partition(".")[0] == "evosift_plugins" and _source(name)}


@cache
def _source(module: str) -> str:
    """Return a module's source, or nothing for a name that is no module."""
    path = _path(module)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def _path(module: str) -> Path:
    return _ROOT.joinpath(*module.split("."))
