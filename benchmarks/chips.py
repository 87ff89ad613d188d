"""The reference chip, or one of 8 banks of 8 rings, which fills the heater source's outputs."""

import yaml

from lightloop.lab.config import STARTER


def write_lab(folder, large):
    config = yaml.safe_load(STARTER.read_text(encoding="utf-8"))
    if large:
        lines = {f"delay_{n}": {"driver": "manual_delay", "travel_ps": 560} for n in range(8)}
        config["instruments"] |= lines | {"evs": config["instruments"]["evs"] | {"max_total_mw": 4500}}
        banks = [
            {"evs_outputs": list(range(8 * n, 8 * n + 8)), "delay_line": f"delay_{n}", "fixed_delay_ps": 200 * n}
            for n in range(8)
        ]
        radar = config["radar"]
        radar |= {"banks": banks, "channels_nm": [1548 + 1.25 * n for n in range(8)], "layers": radar["layers"][:1]}
        radar["inputs"] = [{"wavelength_nm": 1550.5, "awg_channel": 1}, {"wavelength_nm": 1553, "awg_channel": 2}]
        config["simulation"] = {"radar": {"q": [6400, 12_800], "least_crosstalk": 0.001}}
    folder.mkdir(exist_ok=True)
    (folder / "lab.yaml").write_text(yaml.safe_dump(config))
    return folder / "lab.yaml"
