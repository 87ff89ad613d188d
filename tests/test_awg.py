"""The AWG drivers on their own, judged by what reaches the twin's outputs."""

import numpy as np
import pytest

from lightloop.drivers import M8194A, M8195A, InstrumentError, LimitError, Waveform


@pytest.fixture
def awg(rig):
    return rig.open(M8195A, "radar_awg")


@pytest.fixture
def outputs(rig):
    return rig.twins["radar_awg"].outputs


def ramp(length, vpp=0.5, offset_v=0.0):
    return Waveform(np.linspace(-1, 1, length), vpp, offset_v)


@pytest.mark.parametrize(
    ("settings", "channels", "on", "rate_hz", "shortest", "step"),
    [
        ({"mode": "single", "sample_rate_hz": 65e9}, [1], [1], 65e9, 2560, 512),
        ({"mode": "Single", "memory": "internal"}, [1], [1], 60e9, 128, 128),
        ({"mode": "dual"}, [1, 4], [1, 4], 30e9, 1280, 256),
        ({"mode": "four", "sample_rate_hz": 16e9}, [1, 2, 3, 4], [1, 2, 3, 4], 16e9, 640, 128),
        ({"mode": "dual", "memory": {1: "extended", 4: "internal"}}, [1, 4], [1, 4], 60e9, 2560, 512),
        ({"mode": "duplicate", "sample_rate_hz": 14e9}, [1, 2], [1, 2, 3, 4], 14e9, 640, 128),
        ({"mode": "marker"}, [1], [1], 60e9, 2560, 512),
    ],
)
def test_each_mode_and_memory_plays(awg, outputs, settings, channels, on, rate_hz, shortest, step):
    awg.configure(**settings)
    assert (awg.sample_rate_hz, awg.fit_length(1), awg.fit_length(shortest + 1)) == (rate_hz, shortest, shortest + step)
    awg.play({n: ramp(shortest, 0.1 * n, 0.01) for n in channels})
    assert list(outputs()) == awg.outputs_on() == on
    for n, signal in outputs().items():
        peak_v = 0.05 * (n if n in channels else n - 2)
        assert signal.rate_hz == rate_hz
        assert signal.volts == pytest.approx(0.01 + np.linspace(-peak_v, peak_v, shortest), abs=peak_v / 250)


@pytest.mark.parametrize(("rate_hz", "mode", "markers"), [(96e9, "marker", (2, 3)), (110e9, "dual_marker", (3, 4))])
def test_the_m8194a_has_its_own_bands_and_marker_channels(rig, rate_hz, mode, markers):
    awg = rig.open(M8194A, "frequency_awg")
    awg.configure(mode=mode, sample_rate_hz=rate_hz)
    bits = np.arange(128) < 32
    awg.play({1: ramp(128)}, markers={markers[0]: bits, markers[1]: ~bits})
    played = rig.twins["frequency_awg"].outputs()
    assert [(played[n].volts > 0).tolist() for n in markers] == [bits.tolist(), (~bits).tolist()]
    assert played[1].rate_hz == rate_hz
    with pytest.raises(LimitError, match=r"95\.6 to 100\.2, 107\.2"):
        awg.configure(sample_rate_hz=105e9)
    with pytest.raises(LimitError, match="only extended memory"):
        awg.load({1: ramp(128)}, segment=2)
    with pytest.raises(LimitError, match="200 to 300 MHz"):
        awg.set_reference_clock("external", 10e6)


def test_padding_is_asked_for_and_keeps_either_the_pulse_or_the_period(awg, outputs):
    with pytest.raises(LimitError, match='needs 1280 samples, not 100; pad="zeros"'):
        awg.play({1: ramp(100)})
    awg.play({1: ramp(100), 2: ramp(1300)}, pad="zeros")
    assert (outputs()[1].volts.size, outputs()[1].volts[99], outputs()[1].volts[100:].any()) == (1536, 0.25, False)
    awg.play({1: ramp(100)}, pad="repeat")
    assert (outputs()[1].volts.reshape(64, 100) == outputs()[1].volts[:100]).all()


def test_a_long_waveform_goes_in_ascending_chunks_with_its_markers(rig, awg, outputs, rng):
    codes, heard = rng.integers(-127, 128, 1_200_128), rig.listen("radar_awg")
    awg.play({1: Waveform(codes / 127, 1.0)}, sync=True)
    chunks = [(int(command[2]), len(command[3])) for command in heard if command[0].endswith("DATA")]
    assert chunks == [(0, 1_024_000), (512_000, 1_024_000), (1_024_000, 352_256)]
    assert np.array_equal(np.rint(outputs()[1].volts * 254), codes)
    assert np.array_equal(outputs()[3].volts > 0, np.arange(codes.size) < codes.size / 2)


def test_segments_are_stored_once_and_switched_without_an_upload(rig, awg, outputs):
    for segment, length in ((1, 1280), (7, 2560), (1, 1536)):
        awg.load({1: ramp(length), 2: ramp(length, 0.1 * segment)}, segment=segment)
    assert (awg.segments(), awg.segments(2), awg.outputs_on()) == ({1: 1536, 7: 2560},) * 2 + ([],)
    heard = rig.listen("radar_awg")
    for segment, length in ((7, 2560), (1, 1536)):
        awg.start(segment)
        assert (outputs()[1].volts.size, outputs()[2].volts[-1]) == (length, pytest.approx(0.05 * segment))
    assert not [command for command in heard if "DATA" in command[0]]
    awg.max_vpp = 0.6
    with pytest.raises(LimitError, match="over max_vpp"):
        awg.start(7)
    awg.delete(7)
    assert awg.segments() == {1: 1536}
    rig.twins["radar_awg"].OPTIONS = "004"
    with pytest.raises(LimitError, match="lacks the sequencer option"):
        awg.load({1: ramp(1280)}, segment=2)


def test_what_is_playing_is_not_sent_again_even_by_a_new_driver(rig, awg):
    assert awg.play({1: ramp(1280)})
    heard = rig.listen("radar_awg")
    assert not awg.play({1: ramp(1280)})
    assert all(command[0].endswith("?") for command in heard)
    assert rig.open(M8195A, "radar_awg").play({1: ramp(1280, 0.2)})
    assert not {":ABOR", ":TRAC1:DATA"} & {command[0] for command in heard}
    for interference in (b":ABOR\n", b":OUTP1 OFF\n", b"*RST\n"):
        awg.play({1: ramp(1280)})
        rig.twins["radar_awg"].connect().feed(interference)
        assert awg.play({1: ramp(1280)})
        assert rig.twins["radar_awg"].outputs()


def test_segments_never_play_at_a_rate_that_something_else_has_set(rig, awg, outputs):
    awg.load({1: ramp(1280)})
    awg.set_number(":FREQ:RAST", 64e9)
    with pytest.raises(InstrumentError, match="has been changed since segment 1"):
        awg.start()
    awg.load({1: ramp(1280)})
    awg.start()
    assert outputs()[1].rate_hz == awg.sample_rate_hz == 30e9


def test_a_rehearsal_erases_nothing_on_any_channel(rig):
    rig.twins["frequency_awg"].connect().feed(b":INST:DACM FOUR;:TRAC4:DEF 1,256\n")
    awg = rig.open(M8194A, "frequency_awg")
    assert (awg.rehearse({1: ramp(128)}), awg.segments(4)) == ("it holds waveforms from elsewhere", {1: 256})


def test_an_external_clock_is_used_only_if_it_is_there(rig, awg):
    with pytest.raises(InstrumentError, match="sees no such reference clock"):
        awg.set_reference_clock("external", 10e6)
    assert awg.query(":ROSC:SOUR?") == "INT"
    rig.twins["radar_awg"].external_clock_hz = 1e9
    awg.set_reference_clock("external", 1e9)
    assert awg.query(":ROSC:SOUR?;RANG?") == "EXT;RANG2"
    awg.play({1: ramp(1280)})


def test_a_protection_trip_is_raised_with_the_outputs_off(rig):
    rig.twins["frequency_awg"].on(":STATus:QUEStionable:VOLTage:CONDition?", lambda: 2)
    awg = rig.open(M8194A, "frequency_awg")
    with pytest.raises(InstrumentError, match="output 2 shut itself off"):
        awg.play({1: ramp(128), 2: ramp(128)})
    assert (awg.outputs_on(), awg.playing) == ([], False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda awg: awg.play({1: Waveform(np.full(1280, 1.01), 0.5)}), "from -1 to 1"),
        (lambda awg: awg.play({1: Waveform(np.full(1280, np.nan), 0.5)}), "from -1 to 1"),
        (lambda awg: awg.play({1: Waveform(np.ones(1280, complex), 0.5)}), "real samples"),
        (lambda awg: awg.play({1: np.zeros(1280)}), "given by channel"),
        (lambda awg: awg.play({3: ramp(1280)}), r"channels \(1, 2\)"),
        (lambda awg: awg.play({1: ramp(1280, 0.07)}), "outside 0.075 to 1"),
        (lambda awg: awg.play({1: ramp(1280, 0.5, -0.9)}), "leaves -1 to 3.3 V"),
        (lambda awg: awg.play({1: ramp(1280, 0.5, 0.2)}), "over max_vpp"),
        (lambda awg: awg.play({1: ramp(1280)}, markers={4: np.arange(1280) // 16 % 2}), "64 samples apart"),
        (lambda awg: awg.play({1: ramp(1280)}, markers={2: np.zeros(1280)}), r"markers on channels \(3, 4\)"),
        (lambda awg: awg.configure(mode="dual", sample_rate_hz=60e9), r"26\.88 to 32\.5 or 13\.44 to 16\.25"),
        (lambda awg: awg.configure(mode="triple"), "must be one of single, dual"),
        (lambda awg: awg.start(3), "has not been loaded"),
        (lambda awg: awg.trigger(), "needs set_trigger"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_sent(rig, call, message):
    awg, heard = rig.open(M8195A, "radar_awg", max_vpp=0.8, name="mine"), rig.listen("radar_awg")
    with pytest.raises(LimitError, match=f"^mine: .*{message}"):
        call(awg)
    assert not heard


def test_a_lasers_reference_cannot_be_left_out_and_outlives_the_block(rig):
    with M8194A(rig.link("frequency_awg"), references=[1]) as awg:
        with pytest.raises(LimitError, match="the reference on 1 must be in it"):
            awg.play({2: ramp(128)})
        awg.play({1: ramp(128), 2: ramp(128)})
    assert list(rig.twins["frequency_awg"].outputs()) == [1]
