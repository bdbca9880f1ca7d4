"""The progress bar. It follows a run through the observer hooks, as any plugin can."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from evosift.genetic import Budget, Step
from evosift.plugins.hookspecs import hookimpl
from evosift.plugins.registry import registered

SECONDS_BEFORE_A_BAR = 1.5
SECONDS_BETWEEN_LINES = 10.0
_SHARE_OF_THE_SEARCH = 0.9  # The rest of a fit follows its search.


@contextmanager
def progress(title: str = "", *, visible: bool = True) -> Iterator[None]:
    """Show the progress of each `fit`, `evaluate`, `compare` or curve inside a `with` block. No result changes.

    A terminal or a notebook gets a bar, which goes when the work is done. Where the standard error stream is a file or
    a pipe, it gets a line every 10 seconds.

    Examples
    --------
    >>> from evosift import EvolutionarySelector, make
    >>> data = make("dataset", "breast_cancer")
    >>> with progress():
    ...     selector = EvolutionarySelector().fit(data.X, data.y)
    """
    if not visible:
        yield
        return
    with closing(Progress(title)) as observer, registered(observer):
        yield


class Progress:
    """Shows the share that is done and the time left: of a study, or of a search outside any."""

    def __init__(self, title: str = "") -> None:
        self._prefix = title and f"{title}: "
        can_redraw = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._bar_class = _bar_class() if can_redraw else None
        self._work: _Work | None = None
        self._display: _Bar | _Lines | None = None
        self._lock = threading.RLock()

    @hookimpl
    def evosift_study_progress(self, done: int, total: int) -> None:
        with self._lock:
            if self._work and (self._work.n_fits != total or done < self._work.n_done):
                self.close()
            work = self._work = self._work or _Work(total)
            work.n_searched, work.n_done = max(work.n_searched - (done - work.n_done), 0), done
            if done < total:
                self._show(work)
            else:
                self.close()

    @hookimpl
    def evosift_search_progress(self, step: Step, budget: Budget) -> None:
        with self._lock:
            work = self._work = self._work or _Work(None)
            work.note(step, budget)
            self._show(work)
            work.first = work.first or (time.monotonic(), work.share)

    @hookimpl
    def evosift_search_finished(self) -> None:
        with self._lock:
            if work := self._work:
                work.running.pop(threading.get_ident(), None)
                work.n_searched += 1
                if work.n_fits is None and not work.running:
                    self.close()

    def close(self) -> None:
        """Take the bar away. Further work gets a new one."""
        with self._lock:
            if self._display:
                self._display.close()
            self._work = self._display = None

    def _show(self, work: _Work) -> None:
        if self._display is None:
            self._display = _Bar(self._bar_class, self._prefix) if self._bar_class else _Lines(self._prefix)
        self._display.show(work.advance(), work.text())


@dataclass
class _Work:
    """How far a study of `n_fits` has come, or for None, a search on its own."""

    n_fits: int | None
    n_done: int = 0
    n_searched: int = 0  # Fits whose search has ended, but which are not done.
    n_scored: int = 0
    share: float = 0.0
    running: dict[int, tuple[float, float]] = field(default_factory=dict)  # By thread: a search's start and share done.
    threads: set[int] = field(default_factory=set)
    first: tuple[float, float] | None = None  # The time and the share after the first scores, which compile.
    began: float = field(default_factory=time.monotonic)

    def note(self, step: Step, budget: Budget) -> None:
        self.threads.add(threading.get_ident())
        began = self.running.get(threading.get_ident(), (time.monotonic(), 0))[0]
        share = max(
            step.evaluations / budget.evaluations, (time.monotonic() - began) / (budget.seconds or float("inf"))
        )
        self.running[threading.get_ident()], self.n_scored = (began, min(share, 1)), step.evaluations

    def advance(self) -> float:
        """Return the share that is done, which never falls."""
        searching = [share for _, share in self.running.values()]
        if self.n_fits is None:
            share = min(searching)
        else:
            # A fit may hold several searches, as for a threshold, but a thread has only one fit under way.
            under_way = min(self.n_searched + sum(searching), len(self.threads))
            share = (self.n_done + _SHARE_OF_THE_SEARCH * under_way) / self.n_fits
        self.share = max(min(share, 1), self.share)
        return self.share

    def text(self) -> str:
        now = time.monotonic()
        parts = [f"{_clock(now - self.began)} gone"]
        if self.first and self.share > self.first[1] and (spent := now - self.first[0]) > 1:
            parts.append(f"{_clock(spent * (1 - self.share) / (self.share - self.first[1]))} left")
        count = f"{self.n_done} of {self.n_fits} fits done" if self.n_fits else f"{self.n_scored:,} subsets scored"
        return ", ".join([*parts, count])


class _Bar:
    """Redraws itself, in a terminal or a notebook."""

    def __init__(self, bar_class: Any, prefix: str) -> None:
        layout = prefix.replace("{", "{{").replace("}", "}}") + "{percentage:3.0f}% |{bar}| {desc}"
        self._bar = bar_class(
            total=1, bar_format=layout, delay=SECONDS_BEFORE_A_BAR, mininterval=0.2, miniters=0, leave=False
        )

    def show(self, share: float, text: str) -> None:
        self._bar.set_description_str(text, refresh=False)
        self._bar.update(share - self._bar.n)

    def close(self) -> None:
        self._bar.n = 1  # A notebook would keep a bar that is not full, in red.
        self._bar.close()


class _Lines:
    """Writes whole lines, since a file or a pipe cannot take a bar back."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self._latest = prefix, time.monotonic()

    def show(self, share: float, text: str) -> None:
        if time.monotonic() - self._latest >= SECONDS_BETWEEN_LINES and sys.stderr is not None:
            self._latest = time.monotonic()
            print(f"{self._prefix}{share:.0%}, {text}", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


@cache
def _bar_class() -> Any:
    """Return tqdm's bar for this place, with a lock for threads. Its own is a semaphore, which a worker could leak."""
    from tqdm import TqdmWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TqdmWarning)  # Without ipywidgets, a notebook gets the bar of text.
        from tqdm.auto import tqdm

    bar_class: Any = type("Bar", (tqdm,), {})
    bar_class.set_lock(threading.RLock())
    return bar_class


def _clock(seconds: float) -> str:
    from tqdm import tqdm

    return str(tqdm.format_interval(seconds))
