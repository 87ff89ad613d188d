"""The likely remedy for an instrument that fails its check."""

from ..drivers import ClippedError, InUse, LightloopError, LinkError, LinkTimeout, ReplayMismatch, WrongModel
from ..lab.config_instruments import InstrumentConfig, OwnConfig

_AWG = "Start the Soft Front Panel, and use the address of the PC that runs it, not the chassis's."
_WEB = "Check the power and the network cable, and open the address in a browser. Without DHCP, it is {}."
_SERIAL = "Check the port's name, and close any other program that has it open."

_ABSENT = {
    "m8195a": _AWG,
    "m8194a": _AWG,
    "infiniium": "Check the address, and that the scope's application is running with remote access on.",
    "aq6370": "Choose Ethernet on its front panel, use port 10001, check user and password, and close other programs.",
    "waveanalyzer": _WEB.format("169.254.3.8 or 169.254.12.8"),
    "waveshaper": _WEB.format("169.254.6.8"),
    "evs": _SERIAL,
    "mdl002": _SERIAL,
}
_SILENT = {
    "infiniium": "Press Stop, or connect by HiSLIP: another program may have left it waiting for a trigger.",
    "aq6370": "Stop any sweep on its front panel, and check that the address is this instrument's.",
    "evs": "Check that this is the board's port, that it runs the firmware, and that TX and RX are crossed.",
    "mdl002": "Check that this is the line's port, and that it is powered, under remote control and done homing.",
}
_REFUSING = {
    "m8195a": "The bench needs all four channels (option 004). Reset it in the Soft Front Panel, and try again.",
    "m8194a": "The bench needs all four channels (option 004). Reset it in the Soft Front Panel, and try again.",
    "infiniium": "Change radar.capture to values that it can take, or press Default Setup and try again.",
    "evs": "Match OUTPUTS in the firmware's main.py to evs_outputs, and check the cable if frames were damaged.",
    "aq6370": "Set resolution_nm to the finest that it has; if that is too coarse, this bench needs another OSA.",
    "waveanalyzer": "Close other programs that use it, and check port, and that its band covers the bench's light.",
    "waveshaper": "Check port, and that frequency.inputs_thz lie within its band.",
    "mdl002": "Check travel_ps, and cycle its power so that it homes.",
}


def remedy(item: InstrumentConfig, error: LightloopError, connected: bool = False) -> str:
    if isinstance(error, ReplayMismatch):
        return "Replay with the command, options and lab.yaml that made the recording."
    if isinstance(error, InUse):
        return "Wait for that program, or end it."
    if isinstance(error, WrongModel):
        return "Correct its address or its driver in lab.yaml; two addresses may be swapped."
    if isinstance(error, ClippedError):
        return "Widen radar.capture.range_v: the signal leaves it even with the AWG off."
    own = isinstance(item, OwnConfig)
    if own and not isinstance(error, LinkError):
        return f"Check its options in lab.yaml, and its driver, {item.driver}."
    if not isinstance(error, LinkError):
        return _REFUSING[item.driver] if connected or "framing" not in str(error) else "Correct that file or key."
    if getattr(item, "address", "").upper().startswith(("USB", "GPIB")) and getattr(item, "visa_library", "") == "@py":
        return (
            "pyvisa-py needs pyusb for USB and gpib-ctypes for GPIB. With a VISA installed, set visa_library: '@ivi'."
        )
    if own:
        return "Check its address and its cable, and close any other program that has it open."
    if connected or isinstance(error, LinkTimeout):
        return _SILENT.get(item.driver, _ABSENT[item.driver])
    return _ABSENT[item.driver]
