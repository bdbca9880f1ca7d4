"""Ways to run the `evosift` command: in this process, which is quick, or in one that can be sent signals."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path

from evosift import hookimpl
from evosift.cli import main

SMALL = ["dataset=breast_cancer", "classifier=nn", "selector.max_evaluations=40", "cv=3", "baselines=false"]
BY_DEFAULT = ["dataset=breast_cancer", "selector.max_evaluations=10", "cv=3", "baselines=false"]


@dataclass(frozen=True)
class Ended:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The one line of a refusal."""
        lines = [line for line in self.err.split("\n") if line.strip() and "fits done" not in line]
        assert self.status != 0
        assert len(lines) == 1, self.err
        return lines[0]


def evosift(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(word) for word in arguments])
        except SystemExit as end:
            status = 1 if isinstance(end.code, str) else end.code
            err.write(f"{end.code}\n" if isinstance(end.code, str) else "")
    return Ended(status, out.getvalue(), err.getvalue())


def findings(folder):
    """A run's result, without what depends on how it was run."""
    result = json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))
    return {key: value for key, value in result.items() if key not in ("seconds", "command")}


@contextmanager
def started(*arguments, **options):
    """Start the command in a process group of its own, as a shell does."""
    command = [sys.executable, "-m", "evosift", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    with subprocess.Popen(command, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(pattern, process):
    deadline = time.monotonic() + 300
    while not any(Path().glob(pattern)):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Watcher:
    """Counts searches, and calls `action` once when a study has done `after` fits."""

    def __init__(self, after=None, action=None):
        self.searches, self.already_done, self._after, self._action = 0, None, after, action

    @hookimpl
    def evosift_study_progress(self, done):
        self.already_done = done if self.already_done is None else self.already_done
        if done == self._after:
            self._after = None
            self._action()

    @hookimpl
    def evosift_search_finished(self):
        self.searches += 1


def press_ctrl_c():
    raise KeyboardInterrupt
