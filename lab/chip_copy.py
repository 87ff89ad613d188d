"""Reads the ring calibration that `simulation.radar.copy_of` names."""

import hashlib
from pathlib import Path

from ..drivers.errors import InputError
from ..sims.measured_chip import MeasuredChip
from .codec import loads
from .config_benches import RadarConfig

_FORMAT_VERSION = 2  # the newest of calibrations that is known here


def read_chip(path: Path, radar: RadarConfig) -> tuple[MeasuredChip, str]:
    """Also gives what tells this chip from any other, wherever its file is."""

    def refusal(reason: str) -> InputError:
        return InputError(f"simulation.radar.copy_of: {path} {reason}")

    if not path.is_file():
        raise refusal("is not a file; name a rings-*.json from the data folder's calibrations")
    wiring = {"radar.channels_nm": list(radar.channels_nm), "evs_outputs": [list(b.evs_outputs) for b in radar.banks]}
    try:
        text = path.read_text(encoding="utf-8").strip()
        stored = loads(text)
        if stored["version"] > _FORMAT_VERSION:
            raise refusal(f"has format version {stored['version']}, which needs a newer lightloop")
        if stored.get("method") != "model":
            raise refusal("is not a ring calibration by the method `model`")
        for key, value in wiring.items():
            if stored["bench"][key] != value:
                raise refusal(f"has {key} = {stored['bench'][key]}, and this bench {value}")
        return MeasuredChip.from_data(stored["data"], radar.shape), hashlib.sha256(text.encode()).hexdigest()
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise refusal(f"is damaged, or no calibration ({error!r})") from error
