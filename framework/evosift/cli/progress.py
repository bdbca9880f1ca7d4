"""The progress bar. It follows a run through the observer hooks, as any plugin can."""

import sys
import threading
import time

from tqdm import tqdm

from evosift.genetic import Budget, Step
from evosift.plugins.hookspecs import hookimpl


class _Bar(tqdm):
    """A bar with a lock for threads. tqdm's own is a semaphore, which an interrupted worker would leak."""


_Bar.set_lock(threading.RLock())


class Progress:
    """Shows the share of a study that is done and the time left."""

    def __init__(self, title: str = "", *, visible: bool = True) -> None:
        self._done = 0
        self._running: dict[int, tuple[float, float]] = {}  # By thread: when its search began, and its share done.
        self._ended = 0
        self._first: tuple[float, float] | None = None  # The time and position after the first scores, which compile.
        self._lock = threading.Lock()
        self.bar = _Bar(
            total=1,
            bar_format=(title and f"{title}: ") + "{percentage:3.0f}% |{bar}| {elapsed} gone{postfix}",
            delay=1.5,
            mininterval=0.2 if sys.stderr.isatty() else 10,
            miniters=0,
            leave=False,
            disable=not visible,
        )

    @hookimpl
    def evosift_study_progress(self, done: int, total: int) -> None:
        with self._lock:
            self._ended = max(self._ended - (done - self._done), 0)
            self._done, self.bar.total = done, total
            self._show()

    @hookimpl
    def evosift_search_progress(self, step: Step, budget: Budget) -> None:
        with self._lock:
            began = self._running.get(threading.get_ident(), (time.monotonic(), 0))[0]
            share = max(step.evaluations / budget.evaluations, (time.monotonic() - began) / (budget.seconds or 1))
            self._running[threading.get_ident()] = began, min(share, 1)
            self._show()
            self._first = self._first or (time.monotonic(), self.bar.n)

    @hookimpl
    def evosift_search_finished(self) -> None:
        with self._lock:
            self._running.pop(threading.get_ident(), None)
            self._ended += 1

    def _show(self) -> None:
        if self.bar.disable:
            return
        # A tenth of a fit is kept for what follows its search.
        position = self._done + 0.9 * (self._ended + sum(share for _, share in self._running.values()))
        position, text = max(min(position, self.bar.total), self.bar.n), f"{self._done} of {self.bar.total} fits done"
        if self._first and position > self._first[1] and (spent := time.monotonic() - self._first[0]) > 1:
            left = spent * (self.bar.total - position) / (position - self._first[1])
            text = f"{tqdm.format_interval(left)} left, {text}"
        self.bar.set_postfix_str(text, refresh=False)
        self.bar.update(position - self.bar.n)
