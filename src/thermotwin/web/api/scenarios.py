"""What-if. It changes nothing, so a viewer may ask."""

import threading

from fastapi import HTTPException

from thermotwin.web.access import router
from thermotwin.web.site import Machine, TheSite
from thermotwin.web.what_if import Outlook, Question, answer

viewer = router("viewer", prefix="/api", tags=["what-if"])

_turns = threading.Semaphore(2)  # more would only slow each other, and the pages


@viewer.post("/what-if")
def run_what_if(site: TheSite, question: Question, machine: Machine = None) -> Outlook:
    """Run the twin forward from the present state."""
    if not _turns.acquire(blocking=False):
        raise HTTPException(429, "Other what-ifs are running. Try again in a moment.")
    try:
        with site.history(machine) as history:
            return answer(site.snapshot(machine), history, question)
    finally:
        _turns.release()
