"""The audit trails of the accounts and of every machine, as one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Query

from thermotwin.core.request import Change
from thermotwin.historian.history import History
from thermotwin.web.access import router
from thermotwin.web.api.common import Time
from thermotwin.web.site import TheSite

administrator = router("administrator", prefix="/api", tags=["users"])


@dataclass(frozen=True)
class Entry(Change):
    machine: str | None = None  # None for a change to the accounts


@administrator.get("/audit")
def changes(
    site: TheSite, before: Time | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Entry]:
    """Who changed what, newest first. For the next page, pass the last entry's time as `before`."""
    end = math.inf if before is None else before
    found = [Entry(**vars(change)) for change in site.accounts.audit(2 * limit, end)]
    for key in (machine.key for machine in site.snapshots() if not machine.problem):
        with site.history(key) as history:
            earlier = (change for change in _trail(history) if change.time < end)
            found += [Entry(**vars(change), machine=key) for change in islice(earlier, 2 * limit)]
    found.sort(key=lambda entry: -entry.time)
    return [entry for entry in found if entry.time >= found[:limit][-1].time]  # a tie stays on one page


def _trail(history: History) -> Iterator[Change]:
    before = None
    while page := history.audit(before=before):
        yield from page
        before = page[-1].id
