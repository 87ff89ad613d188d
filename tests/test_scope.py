"""The Infiniium driver on its own, with the AWG's signal through the chip on channel 1 and its marker on channel 3."""

import numpy as np
import pytest

from lightloop.drivers import M8195A, ClippedError, Infiniium, InstrumentError, LimitError, Waveform

TONE = {1: Waveform(np.sin(2 * np.pi * np.arange(1280) / 64), 0.8)}
TONE_HZ = 30e9 / 64
VIEW = {"window_s": (-10e-9, 100e-9), "trigger": "CHAN3"}


@pytest.fixture
def rig(make_rig):
    return make_rig({"radar.capture.trigger": "CHAN3"})


@pytest.fixture
def awg(rig):
    awg = rig.open(M8195A, "radar_awg")
    awg.play(TONE, sync=True)
    return awg


@pytest.fixture(params=["direct", "hislip"])
def scope(rig, request):
    return rig.open(Infiniium, "scope", request.param)


def phasor(volts, time_s):
    return 2 * np.mean((volts - volts.mean()) * np.exp(-2j * np.pi * TONE_HZ * time_s), axis=-1)


def test_channels_of_one_acquisition_share_their_times(awg, scope):
    scope.configure(channel=[1, 3], range_v={1: (0, 0.04), 3: (-0.4, 0.4)}, **VIEW)
    light, marker = scope.capture_channels().values()
    assert np.array_equal(light.time_s, marker.time_s)
    assert np.interp([-2e-9, 0, 2e-9], marker.time_s, marker.volts) == pytest.approx([-0.25, 0, 0.25], abs=0.1)
    assert abs(phasor(light.volts, light.time_s)) > 1e-3
    with pytest.raises(LimitError, match="use capture_channels"):
        scope.capture()
    scope.configure(channel=3, range_v=(-0.4, 0.4), slope="falling", sample_rate_hz=5e9, **VIEW)
    marker = scope.capture()
    assert (marker.step_s, np.interp(2e-9, marker.time_s, marker.volts)) == pytest.approx((0.2e-9, -0.25), rel=0.05)


def test_averages_lower_the_noise_and_are_all_taken_after_the_call(awg, scope):
    for averages in (1, 64):
        scope.configure(channel=2, range_v=(-0.01, 0.01), averages=averages, **VIEW)
        assert scope.capture().volts.std() == pytest.approx(2e-4 / np.sqrt(averages), rel=0.1)
    scope.configure(channel=1, range_v=(0, 0.04), averages=64, **VIEW)
    loud = scope.capture()
    awg.play({1: Waveform(np.zeros(1280), 0.8)}, sync=True)
    quiet = scope.capture()
    assert abs(phasor(quiet.volts, quiet.time_s)) < abs(phasor(loud.volts, loud.time_s)) / 100


def test_segments_come_in_one_download_each_with_its_own_origin(rig, awg, scope):
    scope.configure(channel=1, range_v=(0, 0.04), **VIEW)
    heard = rig.listen("scope")
    segments = scope.capture_segments(20)[1]
    assert [command[0] for command in heard].count(":WAV:DATA?") == 1
    assert segments.volts.shape == segments.time_s.shape == (20, 2221)
    assert np.ptp(segments.start_s) > 25e-12
    assert np.ptp(np.angle(phasor(segments.volts, segments.time_s))) < 0.05  # 25 ps would be 0.07
    periods = segments.triggered_s / (1280 / 30e9)
    assert periods == pytest.approx(np.rint(periods), abs=1e-3)
    assert scope.capture().volts.shape == (2221,)


def test_the_scope_is_armed_before_the_source_fires(rig, awg, scope):
    awg.set_trigger("triggered")
    awg.play(TONE, sync=True)
    scope.configure(channel=1, range_v=(0, 0.04), window_s=(0, 300e-9), trigger="CHAN3")
    trace = scope.capture(fire=awg.trigger)
    during, after = (np.abs(trace.time_s - middle_s) < 8e-9 for middle_s in (62e-9, 200e-9))
    assert trace.volts[during].std() > 3 * trace.volts[after].std()

    def three():
        for _ in range(3):
            awg.trigger()
            rig.clock.sleep(0.25)

    assert scope.capture_segments(3, fire=three)[1].triggered_s == pytest.approx([0, 0.25, 0.5], abs=0.01)
    scope.configure(channel=1, range_v=(0, 0.04), averages=3, **VIEW)
    assert scope.capture(fire=three).volts.any()
    with pytest.raises(InstrumentError, match="no trigger"):
        scope.capture(fire=awg.trigger, timeout_s=0.1)


@pytest.mark.parametrize("averages", [1, 16])
def test_a_lost_trigger_is_an_error_and_never_the_old_trace_or_a_hung_scope(awg, scope, averages):
    scope.configure(channel=1, range_v=(0, 0.04), averages=averages, **VIEW)
    scope.capture()
    awg.mute()
    with pytest.raises(InstrumentError, match="no trigger within"):
        scope.capture(timeout_s=0.1)
    assert scope.query(":RST?") == "STOP"
    awg.play(TONE, sync=True)
    assert scope.capture().volts.size


def test_clipping_is_an_error_and_autoscale_cures_it(awg, scope):
    scope.configure(channel=[1, 3], range_v={1: (0, 0.04), 3: (-0.2, 0.2)}, averages=4, **VIEW)
    with pytest.raises(ClippedError, match=r"channel 3 is clipped: it leaves range_v, -0\.2 to 0\.2 V"):
        scope.capture_channels()
    ranges_v = scope.autoscale()
    for channel, trace in scope.capture_channels().items():
        assert 0.2 < np.ptp(trace.volts) / np.ptp(ranges_v[channel]) < 0.8
    assert scope.query(":ACQ:AVER:COUN?;:ACQ:AVER?;:TRIG:EDGE:SOUR?") == "4;1;CHAN3"


def test_an_input_that_has_left_50_ohms_gives_no_data_and_is_set_again(rig, awg, scope):
    scope.configure(channel=1, **VIEW)
    rig.twins["scope"].connect().feed(b":CHAN1:INP DC\n")
    with pytest.raises(InstrumentError, match="no longer at 50 ohms"):
        scope.capture()
    assert scope.capture().volts.size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"channel": 5}, "a channel must be"),
        ({"channel": [1, 2], "range_v": {1: (0, 1)}}, "a range for each"),
        ({"range_v": (0, np.nan)}, "range_v must be two finite"),
        ({"window_s": 1e-6}, "window_s must be two finite"),
        ({"window_s": (0, 1)}, "over the limit"),
        ({"trigger": "EXT"}, "must be one of AUX"),
        ({"averages": 2.5}, "whole number"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_sent(rig, settings, message):
    scope, heard = rig.open(Infiniium, "scope"), rig.listen("scope")
    with pytest.raises(LimitError, match=message):
        scope.configure(**{"channel": 1} | VIEW | settings)
    assert not heard


def test_a_sweep_mode_changed_at_the_front_panel_gives_no_untriggered_trace(rig, scope):
    scope.configure(channel=1, **VIEW)
    rig.twins["scope"].connect().feed(b":TRIG:SWE AUTO\n")
    with pytest.raises(InstrumentError, match="no trigger"):
        scope.capture(timeout_s=0.1)
