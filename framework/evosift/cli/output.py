"""What the command gives back: standard output, whose reader may have gone, and its exit status."""

import os
import sys

INTERRUPTED = 130


def say(*lines: str) -> None:
    """Print lines. If the reader has closed the pipe, as `head` does, drop them and let the run finish its files."""
    try:
        print(*lines, sep="\n", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit.
