import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import evosift_plugins

PLUGINS = Path(evosift_plugins.__file__).parent
KERNEL = "from evosift_plugins.kernels.compiling import inlined, kernel\n"
INTRINSIC = """
from numba import types
from numba.extending import intrinsic
@intrinsic
def value(_):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, 1)
"""
# Each user's kernel gets the number 1 from another file, in a way of its own.
SOURCES = {
    "__init__": "",
    "called": KERNEL + "@kernel\ndef value(): return 1",
    "kernels/lowered": INTRINSIC,
    "far": "VALUE = 1",
    "near": KERNEL + "from .far import VALUE\n@inlined\ndef value(): return VALUE",
    "dotted": "VALUE = 1",
    "steady": "VALUE = 1",
    "reader": "VALUE = 1",
}
USERS = {
    "called": ("from evosift_plugins.called import value", "value()"),
    "lowered": ("from evosift_plugins.kernels import (\n    lowered,\n)", "lowered.value()"),
    "far": ("from evosift_plugins.near import value", "value()"),
    "dotted": ("import evosift_plugins.dotted as other", "other.VALUE"),
    "steady": ("from evosift_plugins.steady import VALUE", "VALUE"),
}
PROGRAM = f"""
import importlib, evosift_plugins.reader
kernels = {{name: importlib.import_module("evosift_plugins.uses_" + name).answer for name in {list(USERS)}}}
print({{name: (kernel(), "cached" if kernel.stats.cache_hits else "compiled") for name, kernel in kernels.items()}})
"""


def test_a_kernel_is_compiled_again_just_when_a_source_of_it_changes(tmp_path):
    package = tmp_path / "evosift_plugins"
    shutil.copytree(PLUGINS / "kernels", package / "kernels")
    users = {f"uses_{name}": f"{KERNEL}{a}\n@kernel\ndef answer(): return {b}" for name, (a, b) in USERS.items()}
    for name, source in (SOURCES | users).items():
        (package / f"{name}.py").write_text(source)

    def run():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return ast.literal_eval(subprocess.check_output([sys.executable, "-Bc", PROGRAM], env=environment, text=True))

    assert run() == dict.fromkeys(USERS, (1, "compiled"))
    for name in ("called", "kernels/lowered", "far", "dotted", "reader"):
        (package / f"{name}.py").write_text(SOURCES[name].replace("1", "2"))
    assert run() == dict.fromkeys(USERS, (2, "compiled")) | {"steady": (1, "cached")}


def test_no_kernel_uses_a_name_of_the_core():
    """Edits to the core compile nothing again, so what a kernel took from there would go stale."""
    n_kernels = 0
    for path in PLUGINS.rglob("*.py"):
        if "evosift_plugins.kernels.compiling import" not in (source := path.read_text(encoding="utf-8")):
            continue
        statements = ast.parse(source).body
        imports = [s for s in statements if isinstance(s, ast.ImportFrom) and s.module.split(".")[0] == "evosift"]
        of_core = {alias.asname or alias.name for statement in imports for alias in statement.names}
        for function in [s for s in statements if isinstance(s, ast.FunctionDef) and s.decorator_list]:
            used = {node.id for line in function.body for node in ast.walk(line) if isinstance(node, ast.Name)}
            assert not used & of_core, f"{function.name} in {path}"
            n_kernels += 1
    assert n_kernels > 50
