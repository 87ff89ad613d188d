import itertools
from contextlib import closing

import numpy as np
import pytest

from lightloop.app import jobs, upkeep
from lightloop.drivers import InstrumentError, LimitError, LinkError, Waveform
from lightloop.sims.radar_bench import RadarPhysics


def outputs(lab, kind="radar"):
    """The AWG channels that are on, and the highest heater voltage."""
    with closing(lab.connect(kind, roles=("awg", "evs"))) as station:
        awg, evs = station.instruments[f"{kind}_awg"], station.instruments.get("evs")
        return [n for n in range(1, 5) if awg.query(f":OUTP{n}?") == "1"], evs and evs.volts().max()


def switch_on(bench):
    bench.wire("playback")
    bench.play({1: Waveform(np.zeros(2560), 0.5)})
    bench.heat(np.full((3, 4), 5.0))


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_exception_turns_everything_off_even_when_holding(lab, error):
    def fail():
        with lab.radar() as bench:
            switch_on(bench)
            bench.hold()
            raise error

    with pytest.raises(error):
        fail()
    assert outputs(lab) == ([], 0)


def test_one_instruments_failure_does_not_skip_the_others(lab):
    def gone():
        raise LinkError("radar_awg is gone")

    def fail():
        with lab.radar() as bench:
            switch_on(bench)
            bench.awg.make_safe = gone

    with pytest.raises(InstrumentError, match=r"may still be live(.|\n)*radar_awg is gone"):
        fail()
    assert outputs(lab) == ([1, 3], 0)


def test_the_lasers_reference_stays_on(lab):
    with lab.frequency() as bench:
        bench.read(np.zeros((2, 4)))
    upkeep.make_safe(lab)
    assert outputs(lab, "frequency")[0] == [1]


def test_weights_stay_only_when_held_and_until_made_safe(calibrated):
    jobs.set_weights(calibrated, np.zeros((3, 4)))
    assert outputs(calibrated) == ([], 0)
    jobs.set_weights(calibrated, np.zeros((3, 4)), hold=True)
    upkeep.check(calibrated)
    with closing(calibrated.connect("radar")) as station:
        station.clock.sleep(3600)
    assert outputs(calibrated)[1] > 3
    upkeep.make_safe(calibrated)
    assert outputs(calibrated) == ([], 0)


@pytest.mark.parametrize(
    ("volts", "message"), [(9.01, "max_volts"), (-0.1, "outside 0"), (np.nan, "nan V"), (8.5, "max_total_mw")]
)
def test_heater_limits_are_enforced_by_the_driver(lab, volts, message):
    with lab.radar() as bench:
        with pytest.raises(LimitError, match=message):
            bench.evs.set_volts(np.full(12, volts))
        assert not bench.evs.volts().any()


def test_heaters_ramp_at_the_slew_limit_both_ways(lab, monkeypatch):
    seen = [(0.0, 0.0)]
    monkeypatch.setattr(
        RadarPhysics, "apply_volts", lambda physics, volts: seen.append((physics._clock.now(), volts[0]))
    )
    with lab.radar() as bench:
        bench.heat(np.full((3, 4), 8.0))
    assert len(seen) > 16
    for (then, before), (now, after) in itertools.pairwise(seen):
        assert abs(after - before) <= min(1.03, 50 * (now - then))


def test_the_awgs_limit_follows_the_wiring_state_which_changes_with_it_off(lab):
    loud = {1: Waveform(np.zeros(2560), 0.8)}
    with lab.radar() as bench:
        with pytest.raises(LimitError, match=r"over max_vpp, 0$"):
            bench.awg.play(loud)
        switch_on(bench)
        seen = []
        bench.operator.take_over("wiring", lambda request: seen.append(bench.awg.query(":OUTP1?")))
        bench.wire("antennas")
        assert seen == ["0"]
        with pytest.raises(LimitError, match=r"over max_vpp, 0\.3"):
            bench.awg.play(loud)


def test_long_waits_keep_the_lease_and_a_lost_one_spoils_no_reading(lab):
    with lab.radar() as bench:
        switch_on(bench)
        bench.clock.sleep(600)
        assert bench.evs.volts() == pytest.approx(5, abs=1e-3)
        with bench.evs.link.exchange(1):  # as if the host had frozen
            bench.clock.sleep(12)
        with pytest.raises(InstrumentError, match="watchdog"):
            bench.sweep(1550, 1551)


def test_a_board_that_was_reset_spoils_no_reading(lab):
    with lab.radar() as bench:
        switch_on(bench)
        board = bench._station._twins.bench.twins["evs"]
        board.restore({"codes": [0] * 12, "limit": 0, "lease_ms": 0, "tripped": False})
        with pytest.raises(InstrumentError, match="it was reset"):
            bench.sweep(1550, 1551)


def test_a_raw_command_cannot_get_round_the_awgs_limit(lab):
    with lab.radar() as bench:
        bench.wire("antennas")
        for message in (":VOLT1 1", "outp2 on", ":OUTPut1:STATe 1;*WAI", ":SOUR:VOLT:HIGH 2"):
            with pytest.raises(LimitError, match="would bypass max_vpp"):
                bench.awg.write(message)
        for call in (lambda: bench.awg.query(":VOLT 1;*OPC?"), lambda: bench.awg.set_number(":OUTP1", 1)):
            with pytest.raises(LimitError, match="would bypass max_vpp"):
                call()
        assert (bench.awg.query(":VOLT1?;:OUTP1?"), bench.awg.write(":OUTP1 OFF")) == ("+5.000000000000E-01;0", None)


def test_a_ramp_starts_from_the_real_output(lab, monkeypatch):
    with lab.radar() as bench:
        bench.heat(np.full((3, 4), 8.0))
        bench.hold()
    seen = []
    monkeypatch.setattr(RadarPhysics, "apply_volts", lambda physics, volts: seen.append(volts[0]))
    with lab.radar() as bench:
        bench.heat(np.full((3, 4), 6.0))
        assert seen == pytest.approx([8, 7, 6], abs=0.05)
