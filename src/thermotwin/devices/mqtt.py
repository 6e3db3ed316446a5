"""MQTT: a connection that keeps itself up, readings that arrive on it, and messages that go out."""

import json
import math
import sys
import time
from datetime import UTC, datetime
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from thermotwin.core.asset import Asset, Channel
from thermotwin.core.errors import InputError
from thermotwin.core.gap import Gap
from thermotwin.core.settings import secret
from thermotwin.core.wiring import Mqtt
from thermotwin.devices.link import Poll, Reading, ReadOnly, scaled

KEEPALIVE_S = 10
STALE_PERIODS = 3
MOST_PAYLOAD_BYTES = 1 << 20
CONFIRM_S = 5.0


class _Connection:
    def __init__(self, settings: Mqtt) -> None:
        self.problem: str | None = "not connected to the broker yet"
        self._settings = settings
        client = self._client = Client(CallbackAPIVersion.VERSION2)
        client.suppress_exceptions = True  # one raised in a callback would end the network thread unnoticed
        client.reconnect_delay_set(1, 8)
        if settings.username_env:
            client.username_pw_set(
                secret(settings.username_env), settings.password_env and secret(settings.password_env)
            )
        if settings.tls:
            try:
                client.tls_set(settings.ca_file, settings.cert_file, settings.key_file)
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot load the certificates for {settings.host}: {error}. Check them.") from error
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail = self._on_connect_fail

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _open(self) -> None:
        settings = self._settings
        self._client.connect_async(settings.host, settings.port or (8883 if settings.tls else 1883), KEEPALIVE_S)
        self._client.loop_start()

    def _connected(self) -> None:
        """Called after every connection, for the broker forgets us in between."""

    def _on_connect(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not reason.is_failure:
            self._connected()
        self.problem = f"the broker refused the connection: {reason}" if reason.is_failure else None

    def _on_connect_fail(self, client: Client, data: Any) -> None:
        self.problem = f"cannot connect to the broker: {sys.exception()}"

    def _on_disconnect(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        self.problem = self.problem or "the connection to the broker was lost"


class MqttLink(_Connection, ReadOnly):
    def __init__(self, asset: Asset, name: str, settings: Mqtt) -> None:
        super().__init__(settings)
        self._name = name
        self._stale_s = settings.stale_s or STALE_PERIODS * asset.period_s
        self._topics: dict[str, dict[str, Channel]] = {}
        for channel_name, channel in asset.on(name).items():
            self._topics.setdefault(str(channel.topic), {})[channel_name] = channel
        self._latest: dict[str, tuple[Reading, float]] = {}  # and when it was measured, on the monotonic clock
        self._client.on_message = self._on_message
        self._open()

    def read(self, elapsed_s: float) -> Poll:
        latest, now = self._latest.copy(), time.monotonic()
        aged = {name: reading._replace(age_s=now - measured) for name, (reading, measured) in latest.items()}
        fresh = {name: reading for name, reading in aged.items() if reading.age_s <= self._stale_s}
        problem = self.problem or (None if fresh else f"no fresh message in the last {self._stale_s:g} s")
        return Poll(fresh, {self._name: problem} if problem else {})

    def _connected(self) -> None:
        self._client.subscribe([(topic, 0) for topic in self._topics])

    def _on_message(self, client: Client, data: Any, message: MQTTMessage) -> None:
        for name, channel in self._topics.get(message.topic, {}).items():
            # A retained message was measured at any time at all, unless it says when.
            if (channel.time_field or not message.retain) and (
                found := parse(message.payload, channel, self._settings)
            ):
                reading, stamp = found
                self._latest[name] = reading, time.monotonic() - (0 if stamp is None else abs(time.time() - stamp))


class Publisher(_Connection):
    """Publishes under one prefix. `PREFIX/status` reads "online", or "offline" however the run ended."""

    def __init__(self, settings: Mqtt) -> None:
        super().__init__(settings)
        self._status = f"{settings.publish}/status"
        self._client.will_set(self._status, "offline", qos=1, retain=True)
        self._unconfirmed: dict[str, Any] = {}
        self._open()

    def tell(self, subject: str, body: str) -> None:
        """News that is worthless later: it is dropped while the broker is away."""
        if not self.problem:
            self._client.publish(f"{self._settings.publish}/{subject}", body)

    def deliver(self, subject: str, body: str) -> str | None:
        """Wait for the broker to confirm. Returns the problem if it does not; then call again with the same body."""
        if self.problem:
            return self.problem
        # paho itself resends an unconfirmed message after it reconnects, so a second copy would only pile up.
        sent = self._unconfirmed.get(body) or self._client.publish(f"{self._settings.publish}/{subject}", body, qos=1)
        self._unconfirmed = {}
        try:
            sent.wait_for_publish(CONFIRM_S)
            if sent.is_published():
                return None
        except (RuntimeError, ValueError) as error:
            return str(error)
        self._unconfirmed = {body: sent}
        return "the broker does not confirm messages"

    def close(self) -> None:
        if not self.problem:
            self._client.publish(self._status, "offline", qos=1, retain=True)  # the will is not sent on a disconnect
        super().close()

    def _connected(self) -> None:
        self._client.publish(self._status, "online", qos=1, retain=True)


def parse(payload: bytes | bytearray, channel: Channel, device: Mqtt) -> tuple[Reading, float | None] | None:
    """A channel's reading and its own time, if it has one. None for a JSON object that is about other things."""
    try:
        if len(payload) > MOST_PAYLOAD_BYTES:
            raise ValueError("too large")
        if channel.field is None:
            word = bytes(payload).strip().lower()
            raw, stamp = {b"true": 1, b"on": 1, b"false": 0, b"off": 0}.get(word, word), None
        else:
            document = json.loads(payload)
            raw = _find(document, channel.field)
            stamp = _unix_time(_find(document, channel.time_field)) if channel.time_field else None
        return scaled(float(raw), channel, device), stamp  # type: ignore[arg-type]
    except LookupError:
        return None
    except (ValueError, TypeError, OverflowError, RecursionError):
        return Reading(math.nan, Gap.FLAGGED), None


def _find(document: Any, path: str) -> Any:
    if isinstance(document, dict) and path in document:
        return document[path]
    for key in path.split("."):
        document = document[int(key) if isinstance(document, list) else key]
    return document


def _unix_time(stamp: Any) -> float:
    if isinstance(stamp, str):
        moment = datetime.fromisoformat(stamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return stamp / 1000 if stamp > 1e11 else float(stamp)  # 1e11 s lies 3000 years ahead, so that is milliseconds
