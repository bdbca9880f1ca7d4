"""The `evosift` command. It is the only code that imports Hydra."""

from evosift.cli.main import main

__all__ = ["main"]
