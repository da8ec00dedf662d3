from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query, Request, Response
from pydantic import create_model
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from somfuse_service.http import access
from somfuse_service.http.paging import Page, Paging
from somfuse_service.jobs import repository
from somfuse_service.jobs.models import Status
from somfuse_service.jobs.schemas import JobOf
from somfuse_service.jobs.service import Jobs

MAX_WAIT_SECONDS = 600

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end")]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="Repeating a request with the same key gives the first one's job")
]


def create_router(jobs: Jobs) -> APIRouter:
    """The types of requests and results depend on the kinds of job."""
    router = APIRouter(prefix="/jobs", tags=["jobs"])
    kinds = jobs.kinds.values()
    AnyRequest: Any = reduce(or_, (kind.request for kind in kinds))
    results: Any = reduce(or_, (kind.result for kind in kinds))
    Job: Any = create_model("Job", __base__=JobOf[results])

    @router.post("", status_code=202, response_model=Job)
    @access.admin
    async def submit_job(
        request: Annotated[AnyRequest, Body(discriminator="kind")],
        sent: Request,
        response: Response,
        wait: Wait = 0,
        idempotency_key: IdempotencyKey = None,
    ) -> object:
        """Check a job and queue it. Once accepted, it outlives any crash."""
        job = await run_in_threadpool(jobs.submit, request, idempotency_key or None)
        response.headers["Location"] = f"{sent.url.path}/{job.id}"
        with suppress(SQLAlchemyError):  # the job is accepted, even if the database fails meanwhile
            return await jobs.wait(job, wait, sent.is_disconnected)
        return job

    @router.get("", response_model=Page[Job])
    @access.read
    def list_jobs(window: Paging, kind: str | None = None, status: Status | None = None) -> object:
        """Newest first."""
        with jobs.database.reading() as session:
            items, cursor = repository.page(session, window, kind, status)
        return {"items": items, "next": cursor}

    @router.get("/{job_id}", response_model=Job)
    @access.read
    async def get_job(job_id: str, sent: Request, wait: Wait = 0) -> object:
        return await jobs.wait(await run_in_threadpool(jobs.get, job_id), wait, sent.is_disconnected)

    @router.post("/{job_id}/cancel", response_model=Job)
    @access.admin
    def cancel_job(job_id: str) -> object:
        """Stop a job, which then stores nothing. One that has ended stays as it is."""
        return jobs.end(job_id, "cancelled")

    return router
