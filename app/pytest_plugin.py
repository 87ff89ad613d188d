"""Fixtures for a user's own tests. Every pytest run imports this, so the rest of lightloop waits for a fixture."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ..lab import Lab, Request
    from .scratch_lab import ScratchLab

# The names are prefixed, since a project that does not use lightloop may have a `hardware` marker of its own.
_MARKERS = (
    "lightloop_hardware: needs real instruments, so it skips without --lightloop-hardware",
    "lightloop_sim(seed=None): needs the twins, so it skips with --lightloop-hardware",
    "lightloop_fault(kind, **keys): the twins have this fault, as in simulation.faults; skips on hardware",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group, lab = parser.getgroup("lightloop"), "by default lab.yaml in the root folder, or else the built-in one"
    group.addoption("--lightloop-lab", metavar="FILE", help=f"The lab's description; {lab}.")
    group.addoption("--lightloop-seed", metavar="N", type=int, default=0, help="Which chip and fibres the twins have.")
    group.addoption("--lightloop-hardware", action="store_true", help="Run on the instruments that lab.yaml names.")
    parser.addini("lightloop_lab", f"The lab's description, from the root folder; {lab}.")


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if config.getoption("lightloop_hardware"):
        if config.getoption("numprocesses", None):
            raise pytest.UsageError("--lightloop-hardware: a bench takes one process at a time, so leave out -n")
        from ..drivers.errors import InputError
        from .scratch_lab import require_hardware

        try:
            require_hardware(_lab_file(config))
        except InputError as error:
            raise pytest.UsageError(f"--lightloop-hardware: {error}") from None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("lightloop_hardware"):
        barred, reason = {"lightloop_sim", "lightloop_fault"}, "needs the twins"
    else:
        barred, reason = {"lightloop_hardware"}, "needs hardware; give --lightloop-hardware"
    for item in items:
        if any(marker.name in barred for marker in item.iter_markers()):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture
def lab(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Lab]:
    """A lightloop lab on fresh, seeded twins, or with --lightloop-hardware the real one. It stores temporarily."""
    with closing(_new_lab(request, tmp_path_factory.mktemp("lightloop"))) as made:
        yield made


@pytest.fixture
def calibrated_lab(
    request: pytest.FixtureRequest,
    tmp_path_factory: pytest.TempPathFactory,
    _lightloop_calibrated: Callable[[int], Path],
) -> Iterator[Lab]:
    """As `lab`, with its rings calibrated: twins once for all tests, and hardware by its stored calibrations."""
    with closing(_new_lab(request, tmp_path_factory.mktemp("lightloop"))) as made:
        if made.is_real("radar"):
            made.borrow(made.own_data_dir, "calibrations")
        else:
            made.borrow(_lightloop_calibrated(made.sim_seed), "calibrations", "twins")
        yield made


@pytest.fixture(scope="session")
def _lightloop_calibrated(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Callable[[int], Path]:
    @cache
    def folder_for(seed: int) -> Path:
        from .jobs import calibrate_rings
        from .scratch_lab import ScratchLab

        twins = ScratchLab(_lab_file(pytestconfig), tmp_path_factory.mktemp("lightloop-calibrated"), sim_seed=seed)
        twins.forget_faults()
        calibrate_rings(twins)
        return twins.data_dir

    return folder_for


def _new_lab(request: pytest.FixtureRequest, folder: Path) -> ScratchLab:
    from ..lab.operator import ACTIONS, prompt
    from .scratch_lab import ScratchLab

    config, node = request.config, request.node

    def ask(wanted: Request) -> None:
        if config.getoption("capture") != "no":
            pytest.fail(f"this needs an operator, so run pytest with -s: {wanted.text}", pytrace=False)
        prompt(wanted)

    def seed_of(seed: int | None = None) -> int:
        return int(config.getoption("lightloop_seed") if seed is None else seed)

    marker = node.get_closest_marker("lightloop_sim")
    seed = seed_of(*marker.args, **marker.kwargs) if marker else seed_of()
    made = ScratchLab(_lab_file(config), folder, hardware=config.getoption("lightloop_hardware"), sim_seed=seed)
    for fault in node.iter_markers("lightloop_fault"):
        made.plan_fault(*fault.args, **fault.kwargs)
    if node.get_closest_marker("lightloop_hardware"):
        made.on_twins = lambda kind: pytest.skip(f"needs hardware, and the {kind} bench is still sim in {made.path}")
    for action in ACTIONS:
        made.take_over(action, ask)
    return made


def _lab_file(config: pytest.Config) -> Path | None:
    """None stands for the built-in one."""
    if named := config.getoption("lightloop_lab"):
        return Path(config.invocation_params.dir / named)
    if named := config.getini("lightloop_lab"):
        return Path(config.rootpath / named)
    return path if (path := config.rootpath / "lab.yaml").exists() else None
