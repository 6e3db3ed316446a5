"""How a change reaches a machine: as a request that its run checks, applies and answers."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from fastapi.concurrency import run_in_threadpool

from thermotwin.core.request import Action, Answer, Request
from thermotwin.historian.history import ANSWER_POLL_S, History
from thermotwin.web.access import Caller
from thermotwin.web.site import Machine, TheSite


async def _answered(history: History, number: int) -> Answer:
    while (answer := await run_in_threadpool(history.answer, number)) is None or answer.outcome == "pending":
        await asyncio.sleep(ANSWER_POLL_S)
    return answer


async def _asker(site: TheSite, caller: Caller, machine: Machine = None) -> Callable[..., Awaitable[Answer]]:
    who = caller.user if caller.kind == "login" else f"{caller.user} (token {caller.id})"

    async def ask(action: Action, **details: Any) -> Answer:
        """Waits without holding a thread, so that no number of waiting requests can keep a stop out."""
        with site.history(machine) as history:
            status = await run_in_threadpool(history.status)
            if status is None or not status.running:
                raise HTTPException(409, "Nothing was changed: no run is active. Start `thermotwin run` first.")
            request = Request(action, who, **details)
            if action == "stop":
                answer = await run_in_threadpool(history.ask, request)
            else:
                answer = await _answered(history, await run_in_threadpool(history.submit, request))
        if answer.outcome != "applied":
            remedy = (
                " The heat may still be on: use the machine's own switch."
                if action == "stop" and status.heating
                else ""
            )
            raise HTTPException(409, f"{answer.outcome.capitalize()}: {answer.message}{remedy}")
        return answer

    return ask


Ask = Annotated[Callable[..., Awaitable[Answer]], Depends(_asker)]
