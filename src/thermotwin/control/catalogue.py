"""Controllers by name."""

from thermotwin.control.controller import Controller
from thermotwin.control.pid import Gains, Pid
from thermotwin.control.tuning import RULES
from thermotwin.core.errors import InputError
from thermotwin.physics.process import Process

CONTROLLERS = {
    "default": "the adaptive predictor",
    "pid": "PID with the zone's own gains, or else by the SIMC rule",
    "pid-ziegler-nichols": "PID by Ziegler and Nichols' step rule",
    "pid-paper": "the heater paper's PID, in its stable reading",
    "pid-bp": "a PD with a network trained by back-propagation, in the working form",
    "pid-lm": "a PD with a network trained by Levenberg-Marquardt, in the working form",
    "pid-bp-printed": "the paper's PID+BP as printed",
    "pid-lm-printed": "the paper's PID+LM-BP as printed",
}
_RULE_OF = {"pid": "simc", "pid-ziegler-nichols": "ziegler-nichols", "pid-paper": "paper-kd"}


def check_name(controller: str) -> None:
    if controller not in CONTROLLERS:
        raise InputError(f"There is no controller {controller!r}. Choose from: {', '.join(CONTROLLERS)}.")


def design(
    process: Process,
    *,
    period: float,
    limits: tuple[float, float],
    controller: str = "default",
    gains: Gains | None = None,
) -> Controller:
    """A controller for this process, to be stepped every `period` seconds, whose commands stay within `limits`.

    It has no interlocks of its own: `control.period.ControlPeriod` adds them. `gains` are for "pid".
    """
    check_name(controller)
    if controller == "default":
        from thermotwin.control.predictor import Predictor

        return Predictor(process, period=period, limits=limits)
    if controller not in _RULE_OF:
        from thermotwin.control.neural import Printed, Working

        form = Printed if controller.endswith("printed") else Working
        return form(process, "lm" if "lm" in controller else "bp", period=period, limits=limits)
    if gains is None or controller != "pid":
        gains = RULES[_RULE_OF[controller]](process, period)
    return Pid(gains, period=period, limits=limits, law=process.law)
