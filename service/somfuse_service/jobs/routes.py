from contextlib import suppress
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from somfuse_service.http import access, idempotency
from somfuse_service.http.paging import Page, Paging
from somfuse_service.jobs import models
from somfuse_service.jobs.models import Status
from somfuse_service.jobs.service import Jobs

MAX_WAIT_SECONDS = 600

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end")]


def create_router(jobs: Jobs) -> APIRouter:
    """The types of requests and results depend on the kinds of job."""
    router = APIRouter(prefix="/jobs", tags=["jobs"])
    kinds = jobs.kinds.values()
    AnyRequest: Any = reduce(or_, (kind.request for kind in kinds))
    AnyResult: Any = reduce(or_, (kind.result for kind in kinds))

    class Job(BaseModel):
        __qualname__ = "Job"  # for the OpenAPI document
        id: str
        kind: str
        status: Status
        progress: float = Field(description="From 0 to 1")
        result: AnyResult | None = Field(description="What the job made, once it has succeeded")
        error: str | None = Field(description="Why it failed")
        request: dict[str, Any] = Field(description="As it was accepted, with references resolved")
        created_at: datetime
        seconds: float | None = Field(description="From submission to the end")

    @router.post("", status_code=202, response_model=Job)
    @access.admin
    async def submit_job(
        request: Annotated[AnyRequest, Body(discriminator="kind")],
        sent: Request,
        response: Response,
        wait: Wait = 0,
        idempotency_key: idempotency.Key = None,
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
        return window.of(models.Job, kind=kind or None, status=status)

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
