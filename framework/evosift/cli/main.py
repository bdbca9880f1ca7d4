"""The entry point. It imports the rest late, so that Ctrl-C during those seconds ends the command quietly too."""

import atexit
import gc
import sys
from collections.abc import Sequence

from evosift.cli.output import INTERRUPTED

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the `evosift` command. Set EVOSIFT_TRACEBACK=1 to see where an error came from."""
    typed = sys.argv[1:] if arguments is None else arguments
    # Searching the libraries' objects for garbage, as they load and again at exit, takes a sixth of a short run.
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        if "--version" in typed:
            from importlib.metadata import version

            print(f"evosift {version('evosift')}")
        else:
            from evosift.cli.command import run_command

            run_command(typed)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    finally:
        gc.set_threshold(*thresholds)
