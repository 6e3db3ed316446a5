"""The pages. They only read: every change goes through the API."""

import math

from fastapi import Request, Response

from thermotwin.control import CONTROLLERS
from thermotwin.web.access import Caller, router
from thermotwin.web.api.alarms import find_alarm
from thermotwin.web.api.audit import changes
from thermotwin.web.api.common import Channels, Number, Time
from thermotwin.web.rendering import render
from thermotwin.web.site import Machine, Site, TheSite

PAGE_ROWS = 50

viewer = router("viewer", include_in_schema=False)
operator = router("operator", include_in_schema=False)
administrator = router("administrator", include_in_schema=False)


@viewer.get("/")
def overview(request: Request) -> Response:
    return render(request, "overview.html")


@viewer.get("/trends")
def trends(request: Request, site: TheSite, machine: Machine = None, channel: Channels = None) -> Response:
    return _about_one(request, site, machine, "trends.html", chosen=channel or [])


@viewer.get("/alarms")
def alarms(request: Request, site: TheSite, machine: Machine = None, before: Time | None = None) -> Response:
    machines, past = site.snapshots(), []
    shown = [each for each in machines if machine is None or each.key == site.key(machine)]
    end = math.inf if before is None else math.nextafter(before, -math.inf)
    for each in (each for each in shown if not each.problem):
        with site.history(each.key) as history:
            found = history.alarms(end=end, limit=2 * PAGE_ROWS + len(each.alarms))
        past += [(each, alarm) for alarm in found if alarm.state == "normal"]
    past.sort(key=lambda pair: -pair[1].raised)
    page = [pair for pair in past if pair[1].raised >= past[:PAGE_ROWS][-1][1].raised]  # a tie stays on one page
    return render(request, "alarms.html", machines=machines, shown=shown, past=page, more=len(past) > len(page))


@viewer.get("/alarms/{number}")
def alarm(request: Request, site: TheSite, number: Number, machine: Machine = None) -> Response:
    with site.history(machine) as history:
        found, said = find_alarm(history, number), history.audit(alarm=number)
    return _about_one(request, site, machine, "alarm.html", alarm=found, changes=said)


@viewer.get("/control")
def control(request: Request, site: TheSite, machine: Machine = None) -> Response:
    return _about_one(request, site, machine, "control.html")


@viewer.get("/what-if")
def what_if(request: Request, site: TheSite, machine: Machine = None) -> Response:
    return _about_one(request, site, machine, "what_if.html", controllers=CONTROLLERS)


@viewer.get("/account")
def account(request: Request, site: TheSite, caller: Caller) -> Response:
    return render(request, "account.html", credentials=site.accounts.credentials(caller.user))


@operator.get("/upload")
def upload(request: Request, site: TheSite, caller: Caller, machine: Machine = None) -> Response:
    return _about_one(request, site, machine, "upload.html", reports=site.reports.of(caller.user))


@administrator.get("/users")
def users(request: Request, site: TheSite) -> Response:
    return render(request, "users.html", users=site.accounts.users(), credentials=site.accounts.credentials())


@administrator.get("/audit")
def audit(request: Request, site: TheSite, before: Time | None = None) -> Response:
    found = changes(site, before, PAGE_ROWS)
    return render(request, "audit.html", changes=found, more=len(found) >= PAGE_ROWS)


def _about_one(request: Request, site: Site, machine: str | None, template: str, **values: object) -> Response:
    """A page about the named machine, or the first."""
    machines = site.snapshots()
    key = machines[0].key if machine is None else site.key(machine)
    return render(request, template, machines=machines, machine=next(m for m in machines if m.key == key), **values)
