"""Controllers, and the one control period that live runs and scenarios share."""

from thermotwin.control.catalogue import CONTROLLERS, design
from thermotwin.control.controller import Controller
from thermotwin.control.pid import Gains, Pid
from thermotwin.physics.process import Process

__all__ = ["CONTROLLERS", "Controller", "Gains", "Pid", "Process", "design"]
