"""The plant of real and simulated devices: polled together each period, on the monotonic clock."""

import math
import time
from collections.abc import Callable, Iterator, Mapping

from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.core.wiring import ModbusDevice
from thermotwin.devices.link import SILENT, Poll, Reading
from thermotwin.devices.links import open_links
from thermotwin.devices.plant import IDLE_S, Sample
from thermotwin.devices.worker import Worker

POLL_SHARE = 0.8  # of a period: how long the devices are waited for
EXPIRY_PERIODS, LEAST_EXPIRY_S = 3, 2.0  # of a heater command
CLOCK_STEP_S = 2.0  # a larger disagreement with the computer's clock is followed
CONNECTING_S = 2.0
CLOSING_TIMEOUTS = 8


class PolledPlant:
    clock = Clock(dated=True, offset_s=0)

    def __init__(
        self, asset: Asset, *, driven: bool = False, after: float = 0.0, wall: Callable[[], float] = time.time
    ) -> None:
        """`after` is the time of the history's last row, which a sped-up simulation leaves in the future."""
        self.units: Mapping[str, str] = asset.units
        self.paced = math.isfinite(asset.speed)
        self._asset, self._after, self._wall = asset, after, wall
        self._real_period_s = asset.period_s / asset.speed
        self._began, self._tick = time.monotonic(), 0
        links = open_links(asset, driven=driven)
        self.simulator = next((opened.simulator for opened in links if opened.simulator), None)
        expiry_s = max(EXPIRY_PERIODS * self._real_period_s, LEAST_EXPIRY_S)
        self._workers = [Worker(link, names, self._elapsed_s, asset.speed, expiry_s) for link, names, _ in links]
        self._timeouts_s = {name: d.timeout_s for name, d in asset.devices.items() if isinstance(d, ModbusDevice)}
        self._stale_s = {
            name: device.stale_s or 2 * self._real_period_s + self._timeouts_s.get(name, 1.0)
            for name, device in asset.devices.items()
        }

    def samples(self) -> Iterator[Sample | None]:
        asset, missed = self._asset, 0
        self._began = time.monotonic()
        if self.paced:
            yield from self._poll(CONNECTING_S)  # so that the first period need not wait for connections
        self._began = time.monotonic()
        origin = round(self._wall(), 3)
        if asset.speed != 1:
            origin = max(origin, self._after + asset.period_s)
        while True:
            step_s = self._wall() - origin - self._elapsed_s() if asset.speed == 1 else 0.0
            step_s = round(step_s, 3) if abs(step_s) > CLOCK_STEP_S else 0.0
            origin += step_s
            yield from self._poll(POLL_SHARE * self._real_period_s if self.paced else math.inf)
            missed += not all(worker.answered.is_set() for worker in self._workers)
            elapsed_s, (readings, problems) = self._tick * asset.period_s, self._gathered()
            yield Sample(round(origin + elapsed_s, 6), elapsed_s, readings, problems, missed, step_s)

            due = self._tick + 1
            if self.paced:
                yield from pause_until(self._began + due * self._real_period_s)
                self._tick = max(due, int(self._elapsed_s() / asset.period_s))
            else:
                yield from pause_until(time.monotonic() + IDLE_S * bool(problems))  # devices recover in real time
                self._tick = due
            missed = self._tick - due

    def write(self, commands: Mapping[str, float]) -> None:
        for worker in self._workers:
            worker.command(commands)

    def close(self) -> list[str]:
        for worker in self._workers:
            worker.begin_closing()
        patience_s = LEAST_EXPIRY_S + CLOSING_TIMEOUTS * sum(self._timeouts_s.values())
        return [name for worker in self._workers if not worker.closed(patience_s) for name in worker.devices]

    def _elapsed_s(self) -> float:
        if self.paced:
            return (time.monotonic() - self._began) * self._asset.speed
        return self._tick * self._asset.period_s

    def _poll(self, patience_s: float) -> Iterator[None]:
        deadline = time.monotonic() + patience_s
        for worker in self._workers:
            worker.ask()
        for worker in self._workers:
            while not worker.answered.wait(min(IDLE_S, max(deadline - time.monotonic(), 0))):
                if time.monotonic() >= deadline:
                    return
                yield None

    def _gathered(self) -> tuple[dict[str, Reading], dict[str, str]]:
        """A slow device's last answer stands in for it until that is stale."""
        readings = dict.fromkeys(self._asset.channels, SILENT)
        problems: dict[str, str] = {}
        for worker in self._workers:
            answered = worker.answered.is_set()
            poll, moment = worker.latest or (Poll({}, {}), -math.inf)
            age_s = 0.0 if answered else time.monotonic() - moment
            stale = [name for name in worker.devices if age_s > self._stale_s[name]]
            problems |= dict.fromkeys(stale, "no answer in time") | poll.problems
            for name, reading in poll.readings.items():
                if self._asset.channels[name].device not in stale:
                    readings[name] = reading if answered else reading._replace(age_s=reading.age_s + age_s)
        return readings, problems


def pause_until(deadline: float) -> Iterator[None]:
    while (left_s := deadline - time.monotonic()) > 0:
        time.sleep(min(left_s, IDLE_S))
        if left_s > IDLE_S:
            yield None
