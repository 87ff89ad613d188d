"""A run in progress: each measurement is stored as it is taken, retried if it fails, and not repeated on a resume."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..drivers.errors import Drifted, InputError, InstrumentError, LightloopError
from ..physics.units import Array
from .bench import Bench
from .codec import dumps, loads, require_text_keys, revives
from .config import LabConfig
from .differences import first_difference
from .journal import Journal
from .operator import Request
from .pace import Pace
from .retries import retried

T = TypeVar("T")


@dataclass
class Result:
    """What a procedure found: figures for the command line, and arrays with their dimensions' names."""

    summary: dict[str, Any]
    arrays: dict[str, tuple[tuple[str, ...], Array]] = field(default_factory=dict)


class Watcher(Protocol):
    def stage(self, label: str, steps: int) -> None: ...

    def advance(self) -> None: ...

    def pause(self) -> None:
        """The terminal is needed, until the next `stage` or `advance`."""


def new_journal(folder: Path, facts: dict[str, Any]) -> Journal:
    started = datetime.now(UTC)
    name = f"{started:%Y%m%d-%H%M%S}-{started.microsecond // 1000:03d}{secrets.token_hex(1)}"
    opening = {"run": name, "started": started.isoformat(timespec="seconds"), "status": "running"}
    return Journal(folder / f"{name}.sqlite", facts | opening)


class Run:
    """A procedure takes its randomness from `rng`, and each measurement through `step`.

    On a resume the procedure runs again from its start, and the steps that are stored return their values.
    """

    def __init__(self, journal: Journal, bench: Bench, seed: int, watcher: Watcher | None, config: LabConfig) -> None:
        self.id, self.path = journal.path.stem, journal.path
        self._rng, self._rng_used = np.random.default_rng(seed), False
        self._first_rng_state = self._rng.bit_generator.state
        self.retry_for_s, self.check_tolerance = config.retry_for_s, config.check_tolerance
        self.steps_done = 0
        self.resumed = self.finished = False
        self.drift_accepted_at: list[int] = []
        self.truth: Callable[[str, Any], object] | None = None  # stored beside a step, and never given to the procedure
        self._journal, self._bench, self._watcher = journal, bench, watcher
        self._pace = Pace(journal)
        self._stored, spent_s = journal.extent()
        self._began_s, self._replayed_s = bench.clock.now() - spent_s, 0.0
        self._trusted, self._aside = 0, False
        self._drift_unchecked = self._accept_drift = False

    def resume(self, accepted_at: list[int], accept_drift: bool) -> None:
        self.resumed, self._drift_unchecked = True, self._stored > 0
        self.drift_accepted_at, self._accept_drift = accepted_at, accept_drift
        self.note(status="running")
        self._journal.forget("error")
        self.event("resumed", f"after {self._stored:,} steps")

    @property
    def rng(self) -> np.random.Generator:
        self._rng_used = True
        return self._rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._rng, self._rng_used = rng, True

    @property
    def bench_s(self) -> float:
        """The bench time up to here, without pauses."""
        return self._replayed_s if self.steps_done < self._stored else self._elapsed_s()

    @property
    def recalled(self) -> bool:
        """Whether the last step came from the journal."""
        return 0 < self.steps_done <= self._stored

    def stage(self, label: str, steps: int) -> None:
        """Announce about how many steps come next, or 0 if that is not known."""
        self._pace.stage(label, steps)
        if self._watcher:
            self._watcher.stage(label, steps)

    def advance(self) -> None:
        """Count progress that is not a measurement."""
        self._pace.advance(self.recalled)
        if self._watcher:
            self._watcher.advance()

    def step(self, name: str, measure: Callable[[], T], **inputs: Any) -> T:
        """Take one measurement and store it. `measure` sets up whatever it needs, and may be called again."""
        return self.step_with(name, measure, inputs)

    def step_with(self, name: str, measure: Callable[[], T], inputs: dict[str, Any]) -> T:
        """As `step`, for inputs of any name."""
        if self._aside:
            value = self._measure(name, measure, self._rng_state())
            self.event("drift reading", name, {"inputs": inputs, "value": value})
            return value
        asked = dumps(inputs)
        value = self._recall(name, asked) if self.steps_done < self._stored else self._take(name, measure, asked)
        self.steps_done += 1
        self.advance()
        return value

    def check_drift(self, complaint: Callable[[], str], reference: int = 0) -> None:
        """Once on a resume, when the stored steps are used up, ask what has changed. Its steps are kept as events.

        `reference` is the last of the steps that it compares with.
        """
        if not self._drift_unchecked or self.steps_done < self._stored:
            return
        if reference > self._stored:
            self._drift_unchecked = False
            self.event("drift check", "not possible: the run had stopped before its reference was complete")
            return
        self._drift_unchecked, self._aside = False, True
        try:
            found = complaint()
        finally:
            self._aside = False
        self.event("drift check", found or "no change")
        if found and not self._accept_drift:
            advice = "Put that right, start a new run, or use --accept-drift"
            raise Drifted(f"the bench has changed since the run stopped: {found}. {advice}")
        if found:
            self.drift_accepted_at.append(self.steps_done)
            self.note(drift_accepted_at=self.drift_accepted_at)

    def trust(self) -> None:
        """A check has passed, so the steps up to here are beyond doubt."""
        self._trusted = self.steps_done

    @contextmanager
    def provisional(self, *doubts: type[Exception], whole: bool = False) -> Iterator[None]:
        """One of these errors withdraws the steps since the last `trust`, so that a resume takes them again.

        With `whole`, it withdraws all that were taken within.
        """
        self.trust()
        began = self.steps_done
        try:
            yield
        except doubts as error:
            self.withdraw(began if whole else self._trusted, error)
            raise

    def withdraw(self, kept: int, reason: Exception) -> None:
        """Set aside all steps after the first `kept`. The run must then stop."""
        self.note(drift_accepted_at=[step for step in self.drift_accepted_at if step < kept])
        if count := self._journal.withdraw(kept, str(reason)):
            self.event("withdrawn", f"{count:,} steps, since {reason}")

    def note(self, **facts: Any) -> None:
        self._journal.note(**facts)

    def note_request(self, request: Request) -> None:
        self._journal.add_request(self._elapsed_s(), request.action, request.values, request.text)

    def event(self, kind: str, text: str, value: object = None) -> None:
        self._journal.add_event(self._elapsed_s(), kind, text, value)

    def finish(self, result: Result) -> None:
        if self.steps_done < self._stored:
            raise self._changed(f"it ends after {self.steps_done:,} steps, and the run has {self._stored:,}")
        summary = result.summary | ({"drift_accepted": True} if self.drift_accepted_at else {})
        self.note(summary=summary, arrays=result.arrays, bench_seconds=self._elapsed_s(), status="finished")
        self.finished = True

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.steps_done:,} steps>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, Exception):
                with suppress(LightloopError):  # a full disk must not hide the first error
                    self.note(error=str(error), status="failed")
                    self.event("stopped", str(error))
        finally:
            self._journal.close()
            if self._watcher:
                self._watcher.pause()

    def _take(self, name: str, measure: Callable[[], T], asked: str) -> T:
        before = self._rng_state()
        value = self._measure(name, measure, before)
        if type(value) is not float:
            require_text_keys(value)
        rng = dumps(after) if self._rng_used and (after := self._rng_state()) != before else None
        truth = dumps(self.truth(name, value)) if self.truth else None
        self._bench.after_step()
        self._journal.add_step(self.steps_done + 1, self._elapsed_s(), name, asked, dumps(value), rng=rng, truth=truth)
        return value

    def _recall(self, name: str, asked: str) -> Any:
        self._replayed_s, stored_name, stored_inputs, value, rng = self._journal.step(self.steps_done + 1)
        if (name, asked) != (stored_name, stored_inputs):
            then, now = {"name": stored_name, **loads(stored_inputs)}, {"name": name, **loads(asked)}
            if difference := first_difference(then, now, tolerance=1e-6):  # libraries may round differently
                raise self._changed(f"at step {self.steps_done + 1:,}, {difference}")
        if rng:
            self.rng.bit_generator.state = loads(rng)
        return revives(value)

    def _rng_state(self) -> Mapping[str, Any]:
        """Reading it would be a tenth of a sweep's own time, and a sweep draws nothing."""
        return self._rng.bit_generator.state if self._rng_used else self._first_rng_state

    def _measure(self, name: str, measure: Callable[[], T], rng_state: Mapping[str, Any]) -> T:
        try:
            return measure()
        except InstrumentError as error:
            first = error
        return self._retry(name, measure, rng_state, first)  # out here, so that no later error seems to follow from it

    def _retry(self, name: str, measure: Callable[[], T], rng_state: Mapping[str, Any], first: InstrumentError) -> T:
        def again() -> T:
            self._rng.bit_generator.state = rng_state
            self._bench.restore()
            return measure()

        def wait(error: InstrumentError, wait_s: float) -> None:
            self.event("retry", f"{name}: {error}", {"step": self.steps_done + 1, "wait_s": wait_s})
            self._bench.clock.sleep(wait_s)

        return retried(first, again, wait, self.retry_for_s)

    def _changed(self, how: str) -> InputError:
        return InputError(f"run {self.id} cannot be resumed, because the procedure has changed: {how}")

    def _elapsed_s(self) -> float:
        return self._bench.clock.now() - self._began_s
