"""What both AWGs do alike with their outputs: keep them within limits, and switch them."""

import math
import re
from collections.abc import Collection
from contextlib import suppress

from ..clock import Clock
from ..errors import LightloopError, SwitchedOff
from ..instrument import exclusive
from ..links import StreamLink
from ..scpi import ScpiInstrument
from .segment import MARKER_CHANNEL, Segment

CHANNELS = (1, 2, 3, 4)
_RAISES_OUTPUT = re.compile(r"VOLT[^;?]*(;|$)|OUTP[A-Z]*\d?(:STAT[A-Z]*)?\s*(ON|1|$)(;|\s*$)", re.IGNORECASE)

Levels = dict[int, tuple[float, float]]


class KeysightOutputs(ScpiInstrument):
    """`max_vpp` limits each signal's amplitude plus twice its offset.

    Channels in `references` are exempt from it, and stay on in the safe state, because a laser is locked to them.
    """

    ADJUSTABLE = (*ScpiInstrument.ADJUSTABLE, "max_vpp")
    AMPLITUDE_VPP: tuple[float, float]
    WINDOW_V: tuple[float, float]
    OFF_GROUND_V = math.inf
    _live: tuple[str, Levels] | None  # what `play` put on the outputs

    def __init__(
        self,
        link: str | StreamLink,
        *,
        max_vpp: float = math.inf,
        references: Collection[int] = (),
        name: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.max_vpp = max_vpp
        self.references = frozenset(references)
        self._on: tuple[int, ...] = ()  # the outputs that this driver has turned on
        self._watched = False
        self._played: Segment | None = None  # what `restore` puts back
        super().__init__(link, name=name, clock=clock)

    @property
    def playing(self) -> bool:
        """Whether this driver has turned outputs on since it last turned them off."""
        return bool(self._on)

    def outputs_on(self) -> list[int]:
        return [channel for channel in CHANNELS if self._integer(f":OUTP{channel}?")]

    @exclusive
    def mute(self) -> None:
        """Turn the signal outputs off."""
        self._played = None
        self._mute()

    def make_safe(self) -> None:
        self.mute()

    @exclusive
    def hold(self) -> None:
        """Keep the outputs on after this program has gone, unless its `with` block ends in an error."""
        self._held = True

    def _run_mode(self) -> str:
        return "continuous"

    def _check_status(self) -> None:
        """Raise for a fault that it reports."""

    def _is_running(self) -> bool:
        return self._run_mode() != "continuous" or bool(self._integer(":STAT:OPER:RUN:COND?"))

    def _check_running(self) -> None:
        self._check_status()
        if not self._is_running():
            raise self._fault("it did not start")

    def _forget(self) -> None:
        self._live = None

    def _check_levels(self, levels: Levels, sync: bool) -> None:
        (least, most), (low, high) = self.AMPLITUDE_VPP, self.WINDOW_V
        for channel, (vpp, offset_v) in levels.items():
            level = f"{vpp:g} Vpp{f' around {offset_v:g} V' * bool(offset_v)} on channel {channel}"
            if not least <= vpp <= most:
                raise self._refuse(f"{level} is outside {least:g} to {most:g} Vpp")
            if not low <= offset_v - vpp / 2 <= offset_v + vpp / 2 <= high:
                raise self._refuse(f"{level} leaves {low:g} to {high:g} V")
            if abs(offset_v) - vpp / 2 > self.OFF_GROUND_V:
                raise self._refuse(
                    f"{level} is over {self.OFF_GROUND_V:g} V from ground, to which the load is terminated"
                )
            exempt = channel in self.references or (sync and channel == MARKER_CHANNEL)
            if not (exempt or vpp + 2 * abs(offset_v) <= self.max_vpp):
                raise self._refuse(f"{level} is over max_vpp, {self.max_vpp:g}")

    def _still_on(self, channels: Collection[int]) -> bool:
        return self._is_running() and all(self._integer(f":OUTP{n}?") for n in channels)

    def _mute(self) -> None:
        self._forget()
        self._on = ()
        if signals := [channel for channel in CHANNELS if channel not in self.references]:
            self._write(";".join(f":OUTP{channel} OFF" for channel in signals))

    def _vetted(self, message: str) -> str:
        if self.max_vpp != math.inf and _RAISES_OUTPUT.search(message):
            raise self._refuse(f"{message} would bypass max_vpp; set levels and outputs through play() or start()")
        if "?" not in message:  # the caller has taken charge of its state
            self._played, self._watched = None, False
        return super()._vetted(message)

    def _set_levels(self, levels: Levels) -> None:
        for channel, (vpp, offset_v) in levels.items():
            self._set(f":VOLT{channel}:OFFS", 0, tolerance=1e-3)  # the old offset may not admit the new amplitude
            self._set(f":VOLT{channel}", vpp, tolerance=1e-3)
            if offset_v:
                self._set(f":VOLT{channel}:OFFS", offset_v, tolerance=1e-3)

    def _switch_on(self, levels: Levels) -> None:
        self._set_levels(levels)
        self._going_live(lambda: self)  # with no watchdog, it has to outlive its last reference
        try:
            self._write(";".join(f":OUTP{channel} ON" for channel in levels))
            self._check_running()
            if off := [channel for channel in levels if not self._integer(f":OUTP{channel}?")]:
                raise self._fault(f"output {off[0]} did not stay on; its protection may have tripped", SwitchedOff)
        except BaseException:
            with suppress(LightloopError):  # the first error is the one to tell, and the shutdown tries again
                self._mute()
            raise
        self._on, self._watched = tuple(levels), True
