"""A user's own measurements, each in one call: open the bench, record, shut down, and perhaps resume."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from ..drivers.errors import InputError
from ..lab import Lab, Result, Run, StoredRun
from ..lab.codec import dumps, loads, require_text_keys
from ..lab.datasets import index_names, labelled
from ..lab.differences import first_difference
from ..procedures.sweep import checked_settings, sweep_grid
from .arguments import require_choice
from .wording import on_hardware


def sweep(
    lab: Lab,
    measure: Callable[..., Any],
    /,
    *,
    bench: str | None = None,
    resume: bool | str = False,
    progress: bool = True,
    **settings: Any,
) -> StoredRun:
    """Call `measure(bench, **point)` at each point of the grid of `settings`, and store what it returns.

    It may return a number, text, an array, a `Spectrum`, a `Trace`, or a dict of those. The last setting changes
    fastest. The other options are those of `run_procedure`.
    """
    grid = checked_settings(settings)
    _check_call(measure, ("bench",), grid)

    def procedure(run: Run, opened: Any) -> Result:
        return sweep_grid(run, partial(measure, opened), grid)

    inputs = {"settings": grid, "order": list(grid)}
    return _run(lab, f"sweep of {_name(measure)}", procedure, inputs, bench, 0, resume, False, progress)


def run_procedure(
    lab: Lab,
    procedure: Callable[..., Any],
    /,
    *,
    bench: str | None = None,
    seed: int = 0,
    resume: bool | str = False,
    accept_drift: bool = False,
    progress: bool = True,
    **inputs: Any,
) -> StoredRun:
    """Run `procedure(run, bench, **inputs)` on the `radar`, `frequency` or `own` bench, by default the lab's first.

    It may return nothing, a dict, an xarray `Dataset` or a `Result`. With `resume`, the same call continues
    the newest run of this function, or the run with that id.
    """
    _check_call(procedure, ("run", "bench"), inputs)
    for name, value in inputs.items():
        try:
            require_text_keys(value)
            dumps(value)
        except TypeError as error:
            raise InputError(f"the input {name}: {error}") from None

    def counted(run: Run, opened: Any) -> Any:
        run.stage(_name(procedure), 0)  # until it announces a stage of its own
        return procedure(run, opened, **inputs)

    return _run(lab, _name(procedure), counted, inputs, bench, seed, resume, accept_drift, progress)


def _run(
    lab: Lab,
    name: str,
    procedure: Callable[[Run, Any], Any],
    inputs: dict[str, Any],
    kind: str | None,
    seed: int,
    resume: bool | str,
    accept_drift: bool,
    progress: bool,
) -> StoredRun:
    kind = kind or next(iter(lab.config.benches))
    require_choice("the bench", kind, *lab.config.benches)
    with ExitStack() as stack:
        if resume:
            earlier = _earlier(lab, name, resume, {"seed": seed} | inputs)
            if earlier.facts["status"] == "finished":
                return earlier
            stack.enter_context(lab.resuming(earlier.id, accept_drift=accept_drift))
        stack.callback(setattr, lab, "watcher", lab.watcher)
        if not progress:
            lab.watcher = None
        elif lab.watcher is None:
            from .progress import ProgressBar

            lab.watcher = ProgressBar()
        bench = stack.enter_context(getattr(lab, kind)())
        run = stack.enter_context(lab.record(bench, name, seed, **inputs))
        returned = procedure(run, bench)
        if not run.finished:
            run.finish(_as_result(returned))
    stored = StoredRun(run.path)
    if progress and stored.facts["simulated"]:
        print(f"Run {stored.id} was simulated. {on_hardware(stored.facts['bench_seconds'])}.", file=sys.stderr)
    return stored


def _name(function: Callable[..., Any]) -> str:
    """The brackets keep a user's `train` apart from ours."""
    while isinstance(function, partial):
        function = function.func
    return f"{getattr(function, '__name__', type(function).__name__)}()"


def _check_call(function: Callable[..., Any], first: tuple[str, ...], named: dict[str, Any]) -> None:
    try:
        signature(function).bind(*first, **named)
    except TypeError as error:
        raise InputError(f"{_name(function)} must take ({', '.join([*first, *named])}): {error}") from None


def _earlier(lab: Lab, name: str, which: bool | str, asked: dict[str, Any]) -> StoredRun:
    stored = lab.runs.open(which) if isinstance(which, str) else next(lab.runs.newest_of(name), None)
    if stored is None:
        raise InputError(f"there is no run of {name} in {lab.runs.folder}")
    then = {"procedure": stored.facts["procedure"], "seed": stored.facts["seed"]} | stored.inputs
    if difference := first_difference(then, loads(dumps({"procedure": name} | asked))):
        raise InputError(f"run {stored.id} cannot be resumed: {difference}")
    if lab.sim and not stored.facts["simulated"]:
        raise InputError(f"run {stored.id} was made on hardware, so it cannot be resumed on twins")
    if stored.facts["simulated"] and which is True and not lab.sim and not _on_twins(lab, stored):
        raise InputError(f"the newest run of {name}, {stored.id}, is a rehearsal; name the run to resume by its id")
    return stored


def _on_twins(lab: Lab, stored: StoredRun) -> bool:
    """Whether lab.yaml itself gives the addresses at which the run found its twins."""
    now = {name: at for kind in lab.config.benches for name, at in lab.config.addresses_of(kind).items()}
    return any(now.get(name) == item["address"] for name, item in stored.facts["instruments"].items())


def _as_result(returned: Any) -> Result:
    if returned is None:
        return Result({})
    if isinstance(returned, Result):
        result = returned
    elif isinstance(returned, dict):
        arrays = {name: value for name, value in returned.items() if isinstance(value, np.ndarray) and value.ndim}
        summary = {name: value for name, value in returned.items() if name not in arrays}
        result = Result(summary, {name: (index_names(name, value.ndim), value) for name, value in arrays.items()})
    elif hasattr(returned, "data_vars"):
        texts = {
            name: np.array(item.values.tolist()) for name, item in returned.variables.items() if item.dtype == object
        }
        variables = {name: (item.dims, texts.get(name, item.values)) for name, item in returned.variables.items()}
        result = Result(dict(returned.attrs), variables)
    else:
        return _as_result({"result": returned})
    try:
        require_text_keys(result.summary)
        labelled(result.arrays)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the result cannot be stored: {error}. The readings are kept, so mend it and resume"
        ) from None
    return result
