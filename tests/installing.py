"""Plugin packages that are installed for the length of a test, as pip would leave them."""

import importlib
import sys
from contextlib import contextmanager
from textwrap import dedent
from unittest.mock import patch

_HEAD = "import sys\nimport numpy as np\nfrom evosift import hookimpl, make\n"


def offering(factories, kind="classifiers"):
    """The source of a plugin whose hook returns the expression `factories`."""
    return f"@hookimpl\ndef evosift_{kind}():\n    return {factories}\n"


# The source of a plugin, and what the report of it must say.
BROKEN = {
    "import": ("import no_such_module", "No module named 'no_such_module'"),
    "syntax": ("def (", "SyntaxError"),
    "exit": ("sys.exit(3)", "SystemExit: 3"),
    "empty": ("", "has no hook"),
    "misspelt": (offering("{}", "clasifiers"), "Did you mean 'evosift_classifiers'?"),
    "unmarked": ("def evosift_classifiers(): return {}", "not marked as a hook"),
    "argument": ("@hookimpl\ndef evosift_search_finished(outcom): pass", "outcom"),
    "raises": (offering("1 / 0"), "ZeroDivisionError"),
    "none": (offering("None"), "returned NoneType"),
    "list": (offering("['a']"), "returned list"),
    "name": (offering("{3: lambda: 0}"), "cannot be typed"),
    "spaced": (offering("{'a b': lambda: 0}"), "cannot be typed"),
    "instance": (offering("{'bad': 'text'}"), "must be a function or a class"),
    "signature": (offering("{'bad': dict}"), "signature of 'bad' cannot be read"),
    "numpy": (offering("{'bad': lambda x=np.float64(1): 0}"), "cannot hold the default of bad's option x"),
    "nested": (offering("{'bad': lambda x=(object(),): 0}"), "cannot hold the default of bad's option x"),
    "keys": (offering("{'bad': lambda x={(1, 2): 3}: 0}"), "cannot hold the default of bad's option x"),
    "dollar": (offering("{'bad': lambda x='${': 0}"), "cannot hold the default of bad's option x"),
}


@contextmanager
def installed(folder, **sources):
    """Install a package for each keyword, and have evosift look for plugins afresh."""
    for name, source in sources.items():
        (info := folder / f"{name}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[evosift]\nmain = {name}\n")
        (folder / f"{name}.py").write_text(_HEAD + dedent(source))
    importlib.invalidate_caches()
    try:
        with patch.object(sys, "path", [str(folder), *sys.path]), patch("evosift.plugins.registry._registry", None):
            yield
    finally:
        for name in sources:
            sys.modules.pop(name, None)
