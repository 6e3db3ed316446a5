"""One poll of every channel, to check the wiring. It writes nothing."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from thermotwin.core.asset import Asset, Channel
from thermotwin.core.gap import Gap
from thermotwin.devices.link import SILENT, Poll, Reading
from thermotwin.devices.links import open_links
from thermotwin.devices.mqtt import MqttLink
from thermotwin.devices.plant import IDLE_S
from thermotwin.devices.registers import span_of
from thermotwin.devices.replay import ReplayPlant, replay_of

LISTEN_PERIODS, LEAST_LISTEN_S, LONGEST_LISTEN_S = 2, 3.0, 60.0  # a broker cannot be asked, only listened to


class Probed(NamedTuple):
    channel: str
    device: str
    where: str
    raw: float | None
    value: float | None
    unit: str
    problem: str | None


def probe(asset: Asset) -> list[Probed]:
    readings, problems = _poll(asset)
    return [_probed(name, channel, readings.get(name, SILENT), problems) for name, channel in asset.channels.items()]


def _poll(asset: Asset) -> Poll:
    if replay := replay_of(asset):
        return Poll(next(filter(None, ReplayPlant(asset, replay).samples())).readings, {})
    whole = Poll({}, {})
    deadline = time.monotonic() + min(max(LISTEN_PERIODS * asset.period_s, LEAST_LISTEN_S), LONGEST_LISTEN_S)
    for link, devices, _ in open_links(asset, driven=False):
        wanted = {name for device in devices for name in asset.on(device)}
        while True:
            poll = link.read(0.0)
            whole.readings.update(poll.readings)
            if not isinstance(link, MqttLink) or wanted <= whole.readings.keys() or time.monotonic() > deadline:
                break
            time.sleep(IDLE_S)
        whole.problems.update(poll.problems)
        link.close()
    return whole


def _probed(name: str, channel: Channel, reading: Reading, problems: Mapping[str, str]) -> Probed:
    problem = {
        Gap.NONE: None,
        Gap.FLAGGED: "the device marks it as no reading; check the sensor and its leads",
        Gap.SILENT: problems.get(str(channel.device), "no message came on its topic"),
    }[reading.gap]
    if channel.register_ is not None:
        where = str(span_of(channel)) + ("" if channel.is_bit else f", {channel.format}")
    else:
        where = " ".join(filter(None, (channel.topic, channel.field))) or channel.column or name
    return Probed(
        name, str(channel.device), where, reading.raw, None if problem else reading.value, channel.unit, problem
    )
