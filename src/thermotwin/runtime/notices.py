"""Telling the world: the console, MQTT and a webhook. A notice waits in the outbox until it has been taken."""

import json
import secrets
import threading
import urllib.error
import urllib.request
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from http.client import HTTPException
from typing import Any

from pydantic_core import to_json

from thermotwin.core.alarm import Alarm, rank
from thermotwin.core.asset import Asset, Webhook
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event, Quality
from thermotwin.core.settings import secret
from thermotwin.core.wiring import Mqtt
from thermotwin.devices.mqtt import Publisher
from thermotwin.historian.writer import Delivered, Notice
from thermotwin.runtime.recorder import Errand, Recorder
from thermotwin.runtime.row import Row

WEBHOOK, CONSOLE = "the webhook", "the console"
WEBHOOK_TIMEOUT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
MOST_LINES_WAITING = 1000

Send = Callable[[str], str | None]
"""Takes a notice's body, and returns the problem if it was not delivered."""


class Courier:
    """Delivers to one destination, in order and at least once."""

    def __init__(self, send: Send, waiting: deque[Notice], delivered: Callable[[Notice], None]) -> None:
        self.problem: str | None = None
        self._send, self._waiting, self._delivered = send, waiting, delivered
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="notices", daemon=True)
        self._thread.start()

    def take(self, notice: Notice) -> None:
        self._waiting.append(notice)
        self._wake.set()

    def close(self, patience_s: float) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join(patience_s)

    def _work(self) -> None:
        while self._waiting or not self._closing.is_set():
            if not self._waiting:
                self._wake.wait()
                self._wake.clear()
                continue
            notice, retry_s = self._waiting.popleft(), FIRST_RETRY_S
            while problem := self._send(notice.body):
                self.problem = problem
                if self._closing.wait(retry_s):
                    return
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
            self.problem = None
            self._delivered(notice)


class Notices:
    """`about_*` return the notices to store, and the errands that send them once they are stored."""

    def __init__(
        self, asset: Asset, clock: Clock, announce: Callable[[str], None], recorder: Recorder, outbox: list[Notice]
    ) -> None:
        self._asset, self._clock, self._announce = asset, clock, announce
        senders: dict[str, Send] = {WEBHOOK: _poster(asset.webhook)} if asset.webhook else {}
        brokers = {name: d for name, d in asset.devices.items() if isinstance(d, Mqtt) and d.publish}
        self._publishers = {f"the broker {name}": Publisher(device) for name, device in brokers.items()}
        senders |= {name: partial(_publish, publisher) for name, publisher in self._publishers.items()}
        self._couriers = {CONSOLE: Courier(self._print, deque(maxlen=MOST_LINES_WAITING), lambda notice: None)}
        for name, send in senders.items():
            waiting = deque(notice for notice in outbox if notice.destination == name)
            self._couriers[name] = Courier(send, waiting, lambda notice: recorder.put([Delivered(notice.id)]))

    @property
    def problems(self) -> dict[str, str]:
        return {name: problem for name, courier in self._couriers.items() if (problem := courier.problem)}

    def say(self, line: str) -> None:
        self._couriers[CONSOLE].take(Notice("", CONSOLE, line))

    def about_alarm(self, alarm: Alarm, before: Alarm | None) -> tuple[list[Notice], list[Errand]]:
        if alarm.sounding and not (before and before.sounding):
            news, moment, text = "raised", alarm.raised, f"{alarm.cause.evidence} {alarm.cause.advice}".rstrip()
        elif before and before.sounding and alarm.cleared is not None:
            news, moment, text = "cleared", alarm.cleared, f"Was: {alarm.cause.evidence}"
        else:
            return [], []
        label = (
            "cleared"
            if news == "cleared"
            else f"{alarm.cause.priority.upper()} {alarm.cause.verdict or alarm.cause.source}"
        )
        line = f"{self._clock.text(moment)}  alarm {alarm.id}  {label}  {text}"
        destinations = list(self._publishers)
        if self._asset.webhook and rank(alarm.cause.priority) >= rank(self._asset.webhook.priority):
            destinations.append(WEBHOOK)
        body = {
            "subject": "alarms",
            "news": news,
            "alarm": alarm.to_dict(),
            "text": _inert(f"{self._asset.name}: {line}"),
        }
        notices, errands = self._addressed(destinations, body)
        return notices, [*errands, partial(self.say, line)]

    def about_event(self, event: Event) -> tuple[list[Notice], list[Errand]]:
        news = "stands" if event.end is None else "ended"
        return self._addressed(self._publishers, {"subject": "events", "news": news, "event": event.to_dict()})

    def publish(self, row: Row, forecast: dict[str, Any] | None) -> None:
        for publisher in self._publishers.values():
            latest = {name: row.latest(name) for name in self._asset.channels}
            values = {name: each.validated for name, each in latest.items()}
            quality = {name: Quality(each.quality).name.lower() for name, each in latest.items()}
            publisher.tell("readings", _json({"time": row.time, "values": values, "quality": quality}))
            if forecast:
                publisher.tell("forecast", _json(forecast))

    def close(self, patience_s: float) -> None:
        for courier in self._couriers.values():
            courier.close(patience_s)
        for publisher in self._publishers.values():
            publisher.close()

    def _addressed(self, destinations: Iterable[str], body: dict[str, Any]) -> tuple[list[Notice], list[Errand]]:
        notices = []
        for destination in destinations:
            number = secrets.token_hex(8)  # by which a receiver can tell a repeat
            notices.append(Notice(number, destination, _json({"id": number, "asset": self._asset.name} | body)))
        return notices, [partial(self._couriers[notice.destination].take, notice) for notice in notices]

    def _print(self, line: str) -> None:
        try:
            self._announce(line)
        except (OSError, ValueError):  # a closed pipe or terminal; the history has it all
            return


def _json(body: dict[str, Any]) -> str:
    """Strict: what is not finite becomes null."""
    return to_json(body, inf_nan_mode="null", fallback=float).decode()


def _inert(text: str) -> str:
    """Chat services read <...> in `text` as links and mentions."""
    return text.replace("<", "‹").replace(">", "›")


def _publish(publisher: Publisher, body: str) -> str | None:
    return publisher.deliver(json.loads(body)["subject"], body)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token to another address."""

    def redirect_request(self, *arguments: Any, **keywords: Any) -> None:
        return None


def _poster(webhook: Webhook) -> Send:
    """The address may itself be a secret, so no message shows it."""
    url = webhook.url or secret(str(webhook.url_env))
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{webhook.url_env} must hold an address that begins with https:// or http://.")
    headers = {"Content-Type": "application/json"}
    if webhook.token_env:
        headers["Authorization"] = f"Bearer {secret(webhook.token_env)}"
    opener = urllib.request.build_opener(_NoRedirects)

    def post(body: str) -> str | None:
        try:
            opener.open(urllib.request.Request(url, body.encode(), headers), timeout=WEBHOOK_TIMEOUT_S).close()
        except urllib.error.HTTPError as error:
            return f"it answers with status {error.code}"
        except OSError as error:
            return f"it cannot be reached: {getattr(error, 'reason', error)}"
        except (HTTPException, ValueError):
            return "its address, its token or its answer is not valid HTTP"
        return None

    return post
