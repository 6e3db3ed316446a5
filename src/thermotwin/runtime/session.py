"""A live run's parts, opened and closed in order: however it ends, the heat goes off first."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from types import TracebackType
from typing import Self

from thermotwin.core.asset import Asset
from thermotwin.core.errors import DeviceError, InputError, ThermotwinError
from thermotwin.devices.links import check_outputs
from thermotwin.devices.plant import Plant, Sample
from thermotwin.devices.polled import PolledPlant
from thermotwin.devices.replay import ReplayPlant, replay_of
from thermotwin.devices.simulator import Simulator
from thermotwin.historian.layout import Layout
from thermotwin.historian.stop_switch import StopSwitch
from thermotwin.historian.writer import HistoryWriter
from thermotwin.runtime.heat import DrivenHeat, Heat
from thermotwin.runtime.loop import Loop
from thermotwin.runtime.model import model_of
from thermotwin.runtime.notices import Notices
from thermotwin.runtime.recorder import Recorder

CLOSING_S = 5.0  # for the diagnosis to catch up, and for each destination of notices

Folder = str | os.PathLike[str]
Announce = Callable[[str], None]


class Session:
    def __init__(
        self, asset: Asset, folder: Folder, *, driven: bool, announce: Announce, simulator: Simulator | None = None
    ) -> None:
        if driven:
            check_outputs(asset)
        self.heat = DrivenHeat(asset) if driven else Heat(asset)
        with ExitStack() as stack:
            writer = stack.enter_context(HistoryWriter(folder))
            before, last = writer.asset(), writer.status()
            self.after_crash = bool(last and last.running)
            if before and last:
                self.heat.restore(last, before)
            plant = self._plant = _plant_of(asset, writer, driven)
            stack.callback(plant.close)
            self._switch = None
            if driven:
                plant.write(self.heat.commands)  # off, before the model loads: a crash may have left an output on
                self._switch = stack.enter_context(closing(StopSwitch(writer.folder)))
            model = model_of(asset, plant.units)
            layout = Layout.of(asset, estimated=model.estimated if model else (), driven=driven, units=plant.units)
            try:
                writer.begin(asset, layout, plant.clock)
            except sqlite3.Error as error:
                raise DeviceError(f"Cannot write the history in {folder}: {error}. Free some space there.") from error
            alarms, next_id, outbox = writer.open_alarms(), writer.next_alarm_id(), writer.outbox()

            recorder = self._recorder = Recorder(writer, layout)  # from here on, only its thread uses the writer
            stack.callback(recorder.close)
            self.notices = Notices(asset, plant.clock, announce, recorder, outbox)
            stack.callback(self.notices.close, CLOSING_S)
            stack.callback(recorder.flush)
            self.loop = Loop(
                asset, plant, self.heat, model, recorder, self.notices, (alarms, next_id), simulator or plant.simulator
            )
            self._stack = stack.pop_all()

    def periods(self, stop: threading.Event | None = None) -> Iterator[Sample]:
        """Each sample, once its period has been run."""
        loop = self.loop
        loop.begin()
        for sample in self._plant.samples():
            if stop and stop.is_set():
                return
            loop.serve_requests()
            if self._switch:
                loop.heed(self._switch)
            if sample:
                loop.period(sample)
                yield sample
            loop.report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        """A run that fails leaves its status as a crash would, so that the next one trips if this one was heating."""
        failed = isinstance(error, Exception)
        with self._stack:
            unconfirmed = self._plant.close()
            if self.heat.enabled and not failed:
                self.heat.stop()
            if self.loop.diagnoser:
                self.loop.diagnoser.close(CLOSING_S)
            self.loop.note("end", f"It failed with {error!r}." if failed else "")
            self.loop.report(running=failed)
        if unconfirmed:
            raise DeviceError(
                f"{' and '.join(unconfirmed)} did not confirm that the heaters are off. "
                "The watchdog or the cut-out must now stop them: check the machine."
            ) from error
        if failed and not isinstance(error, ThermotwinError):
            raise DeviceError(f"The run failed with {error!r}. No heater is left on.") from error
        if self._recorder.problem and not failed:
            raise DeviceError(f"The end of the history could not be written: {self._recorder.problem}.")


def _plant_of(asset: Asset, writer: HistoryWriter, driven: bool) -> Plant:
    span, replay = writer.span(), replay_of(asset)
    if replay is None:
        return PolledPlant(asset, driven=driven, after=span[1] if span else 0.0)
    if span:
        raise InputError(f"{writer.folder} holds readings, which a replay would be mixed with. Name a new folder.")
    return ReplayPlant(asset, replay)
