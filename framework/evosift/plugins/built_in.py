"""Which code came with evosift, and so is known as well as the core is."""

from evosift.plugins.registry import HOOKS, registry


def is_built_in(code: object) -> bool:
    """Tell whether a class or a function lies in the core, or in a package that the same distribution installed."""
    shipped = (part.factory for kind in HOOKS for part in registry().components(kind) if part.package == "evosift")
    return package_of(code) == "evosift" or package_of(code) in map(package_of, shipped)


def package_of(code: object) -> str:
    return str(getattr(code, "__module__", "")).partition(".")[0]
