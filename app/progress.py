"""A run's progress, on stderr."""

import math
import sys

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ..drivers.prompt import in_notebook
from .wording import duration

_UPDATE_EVERY_S, _NOTEBOOK_EVERY_S, _LOG_EVERY_S = 0.05, 0.25, 10.0


class ProgressBar:
    """A bar with the time left for each stage. In a log file, a line now and then."""

    def __init__(self) -> None:
        self._progress = Progress(
            TextColumn("{task.description:<18}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=Console(stderr=True),
            transient=True,
            speed_estimate_period=3600,  # long enough to average over the operator's actions
            redirect_stdout=False,
        )
        self._notebook = in_notebook()  # there, rich would need widgets
        self._live = self._progress.console.is_terminal and not self._notebook
        self._logged = self._updated = -math.inf
        self._done = self._total = 0
        self._line_open = False

    def stage(self, label: str, steps: int) -> None:
        for task in self._progress.task_ids:
            self._progress.remove_task(task)
        self._progress.add_task(label, total=steps or None)
        self._done, self._total, self._logged = 0, steps, -math.inf
        self._show()

    def advance(self) -> None:
        self._done += 1
        if self._progress.get_time() - self._updated >= _UPDATE_EVERY_S:  # rich takes longer than a quick step
            self._show()

    def pause(self) -> None:
        if self._live:
            self._progress.stop()
        elif self._line_open:
            self._logged = -math.inf
            self._show()
            print(file=sys.stderr, flush=True)
        self._line_open, self._updated = False, -math.inf

    def _show(self) -> None:
        self._updated = now = self._progress.get_time()
        for task in self._progress.tasks:
            total = max(self._total, self._done) if self._total else None
            self._progress.update(task.id, completed=self._done, total=total)
            if self._live:
                self._progress.start()
            elif now - self._logged >= (_NOTEBOOK_EVERY_S if self._notebook else _LOG_EVERY_S):
                self._logged, self._line_open = now, self._notebook
                left = f", {duration(task.time_remaining)} left" if task.time_remaining else ""
                line = f"{task.description}: {self._done}/{total or '?'}{left}"
                bar = "█" * (20 * self._done // total if total else 0)
                sys.stderr.write(f"\r{bar:░<20} {line:<60}" if self._notebook else f"{line}\n")
                sys.stderr.flush()
