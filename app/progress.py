"""A run's progress, on stderr."""

import sys
import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from .wording import duration

_LOG_EVERY_S = 10.0


class ProgressBar:
    """A bar with the time left for each stage. In a log file, a line now and then."""

    def __init__(self) -> None:
        self._progress = Progress(
            TextColumn("{task.description:<18}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=Console(stderr=True),
            transient=True,
            speed_estimate_period=3600,  # long enough to average over the operator's actions
            redirect_stdout=False,
        )
        self._live = self._progress.console.is_terminal
        self._logged = 0.0

    def stage(self, label: str, steps: int) -> None:
        for task in self._progress.task_ids:
            self._progress.remove_task(task)
        self._progress.add_task(label, total=steps)
        self._logged = -_LOG_EVERY_S
        self._show()

    def advance(self) -> None:
        for task in self._progress.tasks:
            self._progress.update(task.id, advance=1, total=max(task.total or 0, task.completed + 1))
            self._show()

    def pause(self) -> None:
        if self._live:
            self._progress.stop()

    def _show(self) -> None:
        if self._live:
            self._progress.start()
        elif time.monotonic() - self._logged >= _LOG_EVERY_S:
            self._logged = time.monotonic()
            task = self._progress.tasks[0]
            left = "" if task.time_remaining is None else f", {duration(task.time_remaining)} left"
            print(f"{task.description}: {task.completed:.0f}/{task.total:.0f}{left}", file=sys.stderr, flush=True)
