"""What the dashboard's tests share."""

import re
import time

import numpy as np

from thermotwin.core.alarm import Alarm, Cause
from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.historian.layout import Layout
from thermotwin.historian.status import Latest, Status
from thermotwin.historian.writer import HistoryWriter

PASSWORD = "correct horse battery"
MARKUP = "=<img src=x onerror=alert(1)>'\"<b>"  # a channel's name, which must stay text everywhere
START, ROWS, SPIKE_ROW = 1_700_000_000.0, 5000, 1234


def csrf_of(client):
    return re.search(r'data-csrf="(\w+)"', client.get("/account").text)[1]


def write_history(folder, *, entries=None, **status):
    """Two temperatures, one with a spike of one row; one standing alarm; and a status with these fields."""
    channels = {name: {"role": "temperature", "unit": "°C", "limit": 90} for name in ("t1", MARKUP)}
    asset = Asset.from_table({"name": f"{folder.name} {MARKUP}", "channels": channels})
    layout = Layout.of(asset)
    records = np.zeros(ROWS, layout.dtype)
    records["reading"] = [40.0, 50.0]
    records["reading"][SPIKE_ROW, 0] = 85.0
    cause = Cause("diagnosis", "bias", (MARKUP,), "medium", f"{MARKUP} reads 5 °C high.", "Check it.", "sensor")
    usual = {"written": time.time(), "time": START + ROWS - 1, "channels": {"t1": Latest(40.0), MARKUP: Latest(50.0)}}
    with HistoryWriter(folder) as writer:
        writer.begin(asset, layout, Clock(dated=True, offset_s=0))
        with writer.transaction():
            writer.append(START + np.arange(ROWS), records)
            writer.roll_up()
            for entry in (
                *([Alarm(1, cause, START + ROWS - 100)] if entries is None else entries),
                Status(**usual | status),
            ):
                writer.put(entry)
    return folder
