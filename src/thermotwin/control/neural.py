"""The heater paper's controllers: a PID whose output is added to that of a 3-10-10-1 network."""

from abc import abstractmethod
from collections import deque

import numpy as np

from thermotwin.control.controller import Controller
from thermotwin.control.pid import Gains, Pid
from thermotwin.control.tuning import paper_kd, reaction
from thermotwin.core.arrays import Floats
from thermotwin.learners.perceptron import FIRST_DAMPING, Learner, Method, train
from thermotwin.physics.network import Network, Simulation
from thermotwin.physics.process import Process

LESSON_DEAD_TIMES = 4  # the time between online updates
LESSON_ROWS, OFFLINE_ROWS = 40, 1000
SETTLED = 4  # a settled reading moves by no more than this many times its noise over a lesson


class Cooperative(Controller):
    """The network is trained offline on the process model, then online after every few dead times.

    Its output is a share of the drive's range. `pid_share` is the PID's part of the last lesson's drive: the paper
    takes the network to have taken over below 5%.
    """

    def __init__(self, process: Process, method: Method, *, period: float, limits: tuple[float, float]) -> None:
        super().__init__(period, limits, process.law)
        self.process, self._span = process, self.most - self.least
        self._pid = Pid(self._gains(), period=period, limits=(self.least, self.most))
        self.training = train(*self._offline_rows(), method)
        self._learner = Learner(self.training.network, method)
        self._inputs: deque[float] = deque(maxlen=3)
        self._lesson: list[tuple[float, ...]] = []
        self._lesson_s, self._lesson_due_s = 0.0, LESSON_DEAD_TIMES * reaction(process, period)[2]
        self.pid_share = 1.0

    def assume(self, command: float) -> None:
        """The network already gives the drive that holds the model."""

    def _decide(self, setpoint: float, reading: float, dt_s: float, feedforward: float) -> float:
        self._inputs.extendleft([self._input(setpoint, reading)] * (1 if self._inputs else 3))
        learnt = self.least + self._span * float(self._learner.network.predict(np.array(self._inputs)))
        drive = self._pid.step(setpoint, reading, dt_s, learnt + feedforward)
        self._lesson.append((*self._inputs, reading, drive - feedforward, drive - feedforward - learnt))
        self._lesson_s += dt_s
        if self._lesson_s >= self._lesson_due_s:
            self._learn(np.array(self._lesson))
            self._lesson, self._lesson_s = [], 0.0
        return drive

    def _follow(self, drive: float, reading: float, dt_s: float, feedforward: float) -> None:
        self._pid.track(drive, reading, dt_s)
        self._inputs.clear()
        self._lesson, self._lesson_s = [], 0.0

    def _learn(self, lesson: Floats) -> None:
        inputs, (readings, drives, by_pid) = lesson[:, :3], lesson[:, 3:].T
        self.pid_share = float(abs(by_pid.mean()) / max(abs(by_pid.mean()) + abs((drives - by_pid).mean()), 1e-12))
        targets = self._targets(inputs, readings, drives, by_pid)
        if targets is not None:
            rows = slice(None, None, 1 + len(lesson) // LESSON_ROWS)
            self._learner.damping = 100 * FIRST_DAMPING  # a few rows must not undo what many taught
            self._learner.step(inputs[rows], (targets[rows] - self.least) / self._span)

    @abstractmethod
    def _gains(self) -> Gains: ...

    @abstractmethod
    def _input(self, setpoint: float, reading: float) -> float: ...

    @abstractmethod
    def _offline_rows(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _targets(self, inputs: Floats, readings: Floats, drives: Floats, by_pid: Floats) -> Floats | None: ...


class Printed(Cooperative):
    """As printed: the network sees the last three errors and imitates the PID, and so doubles the loop's gain."""

    def _gains(self) -> Gains:
        return paper_kd(self.process, self.period)

    def _input(self, setpoint: float, reading: float) -> float:
        return min(max(self._pid.gains.kp * (setpoint - reading) / self._span, -2.0), 2.0)

    def _offline_rows(self) -> tuple[Floats, Floats]:
        """The PID alone brings the model to a third of its full rise, and holds it there."""
        process, pid = self.process, Pid(self._gains(), period=self.period, limits=(self.least, self.most))
        step_s = max(self.period, process.dead_time_s / 10)
        cold, goal = (process.ambient + process.gain * drive for drive in (self.least, self.least + self._span / 3))
        model = Simulation(Network((process,), np.zeros((1, 1))), step_s, np.array([cold]), np.array([self.least]))
        rows = []
        for _ in range(min(round((process.time_constant + 50 * process.dead_time_s) / step_s) + 50, 20_000)):
            reading = float(model.temperatures[0])
            rows.append((self._input(goal, reading), drive := pid.step(goal, reading, step_s)))
            model.advance(np.array([[drive]]))
        errors, drives = np.array(rows).T
        picked = np.arange(2, len(rows), 1 + len(rows) // OFFLINE_ROWS)
        return errors[picked[:, None] - np.arange(3)], (drives[picked] - self.least) / self._span

    def _targets(self, inputs: Floats, readings: Floats, drives: Floats, by_pid: Floats) -> Floats:
        return by_pid


class Working(Cooperative):
    """Feedback-error learning: beside a PD, the network learns the whole drive that holds each set point."""

    def _gains(self) -> Gains:
        kp, _, dead_time = reaction(self.process, self.period)
        return Gains(kp / 2, td_s=0.3 * dead_time)

    def _input(self, setpoint: float, reading: float) -> float:
        return 2 * ((setpoint - self.process.ambient) / self.process.gain - self.least) / self._span - 1

    def _offline_rows(self) -> tuple[Floats, Floats]:
        """What holds the model at set points from cold to its hottest."""
        shares = np.linspace(0, 1, OFFLINE_ROWS // 5)
        return np.repeat(2 * shares[:, None] - 1, 3, axis=1), shares

    def _targets(self, inputs: Floats, readings: Floats, drives: Floats, by_pid: Floats) -> Floats | None:
        early, late = (half.mean() for half in np.array_split(readings, 2))
        settled = np.ptp(inputs) < 1e-3 and abs(late - early) <= SETTLED * self.process.noise / 2
        # At a limit the drive says nothing of what the set point needs.
        within = self.least + 0.01 * self._span < drives.mean() < self.most - 0.01 * self._span
        return np.full(len(drives), drives.mean()) if settled and within else None
