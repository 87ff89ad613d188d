import numpy as np
import pytest

from lightloop.drivers import FilterProfile, InputError, LimitError, Passband, WaveShaper

ROWS = [(f"193.{n}", "3.5", "-1.5", "2") for n in range(245, 257)]


@pytest.fixture
def shaper(rig):
    return rig.open(WaveShaper, "filter_0")


def passed(profile):
    return [column[profile.passes].tolist() for column in (profile.ghz, profile.attenuation_db, profile.port)]


def test_bands_go_to_their_ports_and_a_load_waits_for_the_light(rig, shaper):
    began_s = rig.clock.now()
    assert shaper.load([Passband(193.0, 10), Passband(193.01, 10, attenuation_db=6, port=4)])
    assert rig.clock.now() - began_s > 1.1
    assert passed(shaper.profile()) == [list(range(192_995, 193_015)), [0] * 10 + [6] * 10, [1] * 10 + [4] * 10]
    assert not shaper.load(shaper.profile())
    assert shaper.load(shaper.profile(), force=True)
    with pytest.raises(LimitError, match="port must be a whole number from 1 to 4"):
        shaper.load([Passband(193.0, 10, port=5)])


def test_any_phase_over_the_whole_band_survives_the_unit_and_a_file(shaper, tmp_path):
    thz = shaper.frequency_thz
    assert (thz.size, thz[0], thz[-1]) == (5360, 191.1, 196.459)
    shaper.load(FilterProfile(thz, phase_rad=-50 * (thz - 194) ** 2))
    shaper.profile().write_wsp(tmp_path / "chirp.wsp")
    saved = FilterProfile.read_wsp(tmp_path / "chirp.wsp")
    assert np.exp(1j * saved.phase_rad) == pytest.approx(np.exp(-50j * (thz - 194) ** 2), abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "".join("\t".join(row) + "\r\n" for row in ROWS) + "\r\n",
        "".join(f"  {f.rstrip('0')}\t  {a} {p}   {n}\n" for f, a, p, n in ROWS),
        "\ufeffMy filter\nTHz;dB;rad;port\n" + "".join(";".join(row).replace(".", ",") + "\n" for row in ROWS),
        "\n\n".join(",".join(row) for row in reversed(ROWS)),
    ],
    ids=["the maker's", "padded", "a spreadsheet's", "descending"],
)
def test_wsp_files_as_people_save_them(shaper, tmp_path, text):
    (tmp_path / "a.wsp").write_bytes(text.encode())
    shaper.load([Passband(195, 50)])
    shaper.load(FilterProfile.read_wsp(tmp_path / "a.wsp"))
    assert passed(shaper.profile()) == [list(range(193_245, 193_257)), [3.5] * 12, [2] * 12]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("193.249", "0", "0", "1"), "line 4: frequencies must be 0.001 THz apart"),
        (("193.2484", "0", "0", "1"), "line 4: the frequency must be a whole number of GHz"),
        (("1551.3", "0", "0", "1"), "line 4: the frequency must be in THz"),
        (("193.248", "-1", "0", "1"), "line 4: the attenuation must not be negative"),
        (("193.248", "0", "nan", "1"), "line 4: 'nan' is not a number"),
        (("193.248", "0", "0", "1.5"), "line 4: the port must be a whole number"),
        (("193.248", "0", "0", "0"), "at 193.245 THz is under 10 GHz wide"),
    ],
)
def test_a_bad_wsp_file_names_its_fault_and_changes_nothing(shaper, tmp_path, row, message):
    (tmp_path / "a.wsp").write_text("".join("\t".join(cells) + "\n" for cells in [*ROWS[:3], row, *ROWS[4:]]))
    with pytest.raises(InputError, match=message):
        shaper.load(FilterProfile.read_wsp(tmp_path / "a.wsp"))
    assert not shaper.profile().passes.any()


def test_a_file_for_a_wider_unit_loads_unless_it_passes_light_out_of_band(shaper):
    thz = np.arange(191_050, 196_476) / 1e3
    shaper.load(FilterProfile(thz, np.where((thz > 196) & (thz < 196.4605), 0, 60)))  # with a row at its stop
    assert shaper.profile().passes.sum() == 459
    with pytest.raises(LimitError, match=r"passes 191\.05 THz, outside 191\.1 to 196\.459"):
        shaper.load(FilterProfile(thz))


def test_a_ucf_takes_the_nearest_row_and_extends_its_edges(tmp_path):
    (tmp_path / "a.ucf").write_text("-0.1\t60\t0\n0\t0\t0\n0.1\t60\t0\n")
    profile = FilterProfile.read_ucf(tmp_path / "a.ucf", 194, 400, port=3)
    assert passed(profile) == [list(range(193_950, 194_050)), [0] * 100, [3] * 100]
    (tmp_path / "a.ucf").write_text("0 5 1")
    assert passed(FilterProfile.read_ucf(tmp_path / "a.ucf", 194, 30))[1] == [5] * 30
    with pytest.raises(InputError, match="has 3 columns, and should have THz"):
        FilterProfile.read_wsp(tmp_path / "a.ucf")
    (tmp_path / "a.ucf").write_text("194.0 5 1")
    with pytest.raises(InputError, match="line 1: the first column must be an offset"):
        FilterProfile.read_ucf(tmp_path / "a.ucf", 194, 30)


def test_a_first_row_with_a_stray_word_is_not_dropped_as_a_title(tmp_path):
    (tmp_path / "a.wsp").write_text("about " + "".join("\t".join(row) + "\n" for row in ROWS))
    with pytest.raises(InputError, match="line 1: 'about' is not a number"):
        FilterProfile.read_wsp(tmp_path / "a.wsp")
