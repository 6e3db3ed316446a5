"""Upload a log, and get its report."""

from typing import Any

from fastapi import HTTPException, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from thermotwin.core.errors import InputError
from thermotwin.web.access import Caller, router
from thermotwin.web.api.common import Done
from thermotwin.web.headers import REPORT_POLICY
from thermotwin.web.site import Machine, TheSite
from thermotwin.web.uploads import MOST_UPLOAD_MB

operator = router("operator", tags=["reports"])


class Diagnosed(Done):
    url: str
    events: list[dict[str, Any]]


@operator.post("/api/reports", status_code=201, max_body_size=MOST_UPLOAD_MB * 10**6)
async def diagnose_log(
    site: TheSite, caller: Caller, log: UploadFile, healthy: UploadFile | None = None, machine: Machine = None
) -> Diagnosed:
    """By the machine's model, or by one learnt from `healthy`."""
    with site.history(machine) as history:
        model = await run_in_threadpool(history.model_path)
    judge = healthy if healthy and healthy.filename else model
    if judge is None:
        raise InputError("This machine has no model. Upload a healthy log as well.")
    report = await site.reports.make(caller.user, log, judge)
    return Diagnosed(message=report.conclusion, url=report.url, events=report.events)


@operator.get("/reports/{report}", response_class=HTMLResponse)
def get_report(site: TheSite, caller: Caller, report: str) -> HTMLResponse:
    """Only for the user who uploaded the log."""
    for kept in site.reports.of(caller.user):
        if kept.id == report:
            return HTMLResponse(kept.html, headers={"Content-Security-Policy": REPORT_POLICY})
    raise HTTPException(404, "This report is not yours, or is no longer kept. Upload the log again.")
