"""How the built-in plugins compile their loops. Import this module lazily: it loads numba."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that releases the GIL, once per machine where a cache folder can be written."""
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True, **options)
    except RuntimeError:
        return numba.njit(function, nogil=True, error_model="numpy", **options)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it, so that its vectors stay in registers."""
    return numba.njit(function, error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
