"""Where a lab keeps its recordings, and what a replay may see and touch."""

import shutil
import tempfile
import weakref
from datetime import UTC, datetime
from pathlib import Path

from ..drivers.links import Recorder, Replay


def start_recording(data_dir: Path, twins: list[str]) -> Recorder:
    """`twins` are the benches that are simulated in this process."""
    calibrations = sorted(path.name for path in (data_dir / "calibrations").glob("*.json"))
    path = data_dir / "recordings" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.jsonl"
    return Recorder(path, twins=twins, calibrations=calibrations)


def scratch_data_dir(data_dir: Path, replay: Replay) -> Path:
    """A folder with the calibrations that the recorded run had. A replay's own must never pass as measured."""
    folder = Path(tempfile.mkdtemp(prefix="lightloop-replay-"))
    weakref.finalize(replay, shutil.rmtree, folder, ignore_errors=True)
    (folder / "calibrations").mkdir()
    for path in (data_dir / "calibrations").glob("*.json"):
        if path.name in replay.facts.get("calibrations", ()):
            shutil.copy(path, folder / "calibrations")
    return folder
