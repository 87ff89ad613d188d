import io

import pytest

from lightloop.drivers import MDL002, InstrumentError, LightloopError, LimitError, ManualDelay


def test_a_motor_has_arrived_when_the_move_returns(rig):
    line = rig.open(MDL002, "delay_1")
    assert line.move_to(320) == rig.twins["delay_1"].position_ps() == 320
    assert rig.clock.now() > 10
    assert line.move_by(-20.5) == 299.5


def test_a_motor_that_sticks_is_stopped_and_reported(rig):
    line, twin = rig.open(MDL002, "delay_1"), rig.twins["delay_1"]
    head_for = twin._head_for
    twin._head_for = lambda target_ps: head_for(min(target_ps, 40))
    with pytest.raises(InstrumentError, match="stopped at 40 ps on its way to 100"):
        line.move_to(100)


def test_an_interrupted_move_stops_the_motor(rig):
    line = rig.open(MDL002, "delay_1")

    def ctrl_c():
        cancel()
        raise KeyboardInterrupt

    cancel = rig.clock.every(2, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        line.move_to(500)
    rig.clock.sleep(60)
    assert line.position_ps() == pytest.approx(64, abs=8)


def test_a_manual_line_asks_until_its_scale_reads_right_and_only_for_a_change(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("93.0\nwhat?\n39,0 mm\n\n"))
    line = ManualDelay(travel_ps=600, name="tap 2")
    with pytest.raises(InstrumentError, match="position is not known"):
        line.move_by(10)
    assert line.move_to(130) == line.move_to(130) == line.position_ps() == pytest.approx(130.09, abs=0.01)
    assert capsys.readouterr().err.count("Set tap 2 to 130.0 ps (38.97 mm of air path).") == 3
    assert line.move_by(70) == 200.1
    with pytest.raises(LimitError, match="outside its travel"):
        line.move_to(601)
    with pytest.raises(LightloopError, match="no terminal to ask at"):
        line.move_to(5)
    with pytest.raises(InstrumentError, match="position is not known"):
        line.position_ps()


def test_a_reading_from_a_users_own_prompt_is_confirmed_too():
    with pytest.raises(InstrumentError, match=r"set to 130 ps, and its scale reads 103\.0 ps"):
        ManualDelay(lambda delay_ps: 103, travel_ps=600).move_to(130)
