import pytest
from conftest import ROOT

from lightloop.drivers import InputError
from lightloop.lab import Lab, write_starter
from lightloop.lab.config import STARTER
from lightloop.lab.config_file import load_config

TEXT = STARTER.read_text(encoding="utf-8")


def load(tmp_path, old, new):
    assert old in TEXT
    (tmp_path / "lab.yaml").write_text(TEXT.replace(old, new, 1), encoding="utf-8")
    return load_config(tmp_path / "lab.yaml")


def test_the_root_file_is_the_one_that_init_writes(tmp_path):
    assert write_starter(tmp_path).read_bytes() == (ROOT / "lab.yaml").read_bytes()
    with pytest.raises(InputError, match="exists already"):
        write_starter(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_volts: 9", "max_volt: 9", r"instruments.evs.max_volt: unknown key; allowed here are driver, .*max_volts"),
        ("fsr_nm: 10", "fsr_nm: ten", "radar.chip.fsr_nm: must be a valid number.*not ten"),
        ("settle_s: 0.1", "settle_s: nan", "radar.chip.settle_s: must be a finite number"),
        ("averages: 16", "averages: 0", "radar.capture.averages: must be greater than or equal to 1"),
        ("trigger: AUX", "trigger: EXT", "radar.capture.trigger: must be 'AUX', 'CHAN1'"),
        ("driver: infiniium", "driver: tektronix", "instruments.scope.driver: must be one of m8195a, .*not tektronix"),
        ("address: sim  # COM3", "address: http://evs", "instruments.evs.address: must be sim, or a serial port"),
        ("  scope: scope", "  scope: evs", r"radar.scope: must name an instrument with driver infiniium \(scope\)"),
        ("delay_line: delay_2", "delay_line: delay_1", r"radar.banks\[2\].delay_line: must have its own instrument"),
        ("[4, 5, 6, 7]", "[4, 5, 6, 64]", r"radar.banks\[1\].evs_outputs\[3\]: must be less than or equal to 63"),
        ("tap_spacing_ps: 400", "tap_spacing_ps: 800", r"radar.layers\[1\].tap_spacing_ps: needs 600 ps from delay_1"),
        ("version: 1", "version: 2", "version: must be 1"),
        ("max_total_mw: 800", "gain: 2", "instruments.evs.gain is already given on line"),
    ],
)
def test_an_error_names_the_line_the_key_and_what_is_allowed(tmp_path, old, new, message):
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: {message}"):
        load(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    max_volts: 9\n", "", "instruments.evs.max_volts: is missing"),
        ("max_volts: 9", "max_volts: 11", "max_volts must be at most 10"),
        ("address: sim  # COM3", "address: COM3", "all real or all sim.*still sim: radar_awg, scope"),
        (
            "[4, 5, 6, 7]",
            "[4, 5, 6, 3]",
            "line 64: radar: banks must have evs_outputs that all differ, but 3 appears twice",
        ),
        ("wavelength_nm: 1550.8", "wavelength_nm: 1550.9", r"inputs\[0\].wavelength_nm must be one of channels_nm"),
        ("playback_vpp: 0.8", "playback_vpp: 0.95", "at most wiring_states.playback.max_vpp"),
        ("193.517, 193.551]", "193.517, 193.55]", "inputs_thz must be whole steps of spacing_ghz"),
        ("sideband_ghz: 10", "sideband_ghz: 1", "sideband_ghz must be 0, or at least ±5"),
        ("tap_spacing_ps: 400", "tap_spacing_ps: 480", "needs 560 ps from delay_2, and 60 ps more"),
        ("version: 1", "version: [1", "not valid YAML"),
    ],
)
def test_inconsistent_files_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, old, new)


def test_the_schema_decides_what_is_a_number(tmp_path):
    assert load(tmp_path, "max_total_mw: 800", "max_total_mw: 8e2").instruments["evs"].max_total_mw == 800
    assert load(tmp_path, "name: chip-1", "name: 007").radar.chip.name == "007"


def test_a_driver_is_named_in_any_case(tmp_path):
    assert load(tmp_path, "driver: m8195a", "driver: M8195A").instruments["radar_awg"].driver == "m8195a"


def test_an_alias_bomb_is_refused(tmp_path):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="over the limit"):
        load(tmp_path, "version: 1", "\n".join(["k0: &k0 [x]", *levels]))


def test_a_lab_with_one_bench_says_which_is_missing(make_lab):
    gone = [
        "frequency",
        *(f"instruments.{name}" for name in ("frequency_awg", "frequency_osa", "filter_0", "filter_1")),
    ]
    with pytest.raises(InputError, match="no `frequency` section"), make_lab(dict.fromkeys(gone)).frequency():
        pass


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(InputError, match="lightloop init"):
        Lab(tmp_path / "lab.yaml")


def test_a_no_break_space_is_named(lab):
    lab.path.write_text(lab.path.read_text().replace("version: 1", "version:\xa01"), encoding="utf-8")
    with pytest.raises(InputError, match="line 1: it has a no-break space"):
        Lab(lab.path)
