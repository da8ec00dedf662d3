"""Accepting jobs, ending them, and waiting for them."""

import asyncio
import contextlib
import hashlib
import json
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from sqlalchemy import delete
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from somfuse.errors import InputError
from somfuse_service.db.engine import Database, new_id, now
from somfuse_service.errors import Busy, NotFound
from somfuse_service.http.idempotency import Attempt
from somfuse_service.jobs import repository
from somfuse_service.jobs.kinds import Kind, Store
from somfuse_service.jobs.models import UNFINISHED, Job, JobPart, Need, Status
from somfuse_service.jobs.queues import enqueue, queue_for
from somfuse_service.settings import Settings

FIRST_POLL_SECONDS = 0.04
LAST_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, settings: Settings, database: Database, kinds: Iterable[Kind]) -> None:
        self.settings, self.database = settings, database
        self.kinds = {kind.name: kind for kind in kinds}
        self.on_enqueue: Callable[[str], None] = lambda queue: None
        self._waiters: dict[Callable[[Job | None], None], str] = {}
        self._closing = False

    def submit(self, request: Any, idempotency_key: str | None) -> Job:
        sent = json.dumps(request.model_dump(mode="json", exclude_unset=True), sort_keys=True)
        fingerprint = hashlib.sha256(sent.encode()).hexdigest()
        with self.database.writing() as session:
            repository.lock_submissions(session)
            if earlier := Attempt(idempotency_key, fingerprint).find_earlier(session, Job):
                return earlier
            try:
                accepted = self.kinds[request.kind].check(session, request)
            except NotFound as error:  # named in the body, not in the address
                raise InputError(error.detail) from None
            self._refuse_if_full(session, accepted.memory)
            job = Job(
                id=new_id("job"),
                kind=request.kind,
                request=accepted.request.model_dump(mode="json", exclude_unset=True) | {"kind": request.kind},
                idempotency_key=idempotency_key,
                fingerprint=fingerprint,
                queue=queue_for(accepted.seconds),
                memory=int(accepted.memory),
                created_at=now(session),
            )
            enqueue(self.database, session, job)
            session.add(job)
            session.flush()
            session.add_all(Need(job_id=job.id, needed_id=needed) for needed in set(accepted.needs))
        self.on_enqueue(job.queue)
        log.info("Accepted %s, of kind %s, into the %s queue", job.id, job.kind, job.queue)
        return job

    def get(self, job_id: str) -> Job:
        with self.database.reading() as session:
            return repository.get(session, job_id)

    def end(self, job_id: str, status: Status, store: Store | None = None, error: str | None = None) -> Job:
        """End a job that has not ended. What it made is stored in the same transaction, and so only once."""
        with self.database.writing() as session:
            if (job := repository.get(session, job_id, to_change=True)).status in UNFINISHED:
                if store:
                    job.result, job.progress = store(session).model_dump(mode="json"), 1.0
                job.status, job.error, job.seconds = status, error, (now(session) - job.created_at).total_seconds()
                for table in (JobPart, Need):
                    session.execute(delete(table).filter_by(job_id=job_id))
                log.info("%s, %.2f s after it was submitted", job.status.capitalize(), job.seconds)
        if job.status != "succeeded" and job.workflow_id:
            self.database.workflows.cancel_workflow(job.workflow_id, cancel_children=True)
        for wake, awaited in self._waiters.copy().items():
            if awaited == job_id:
                wake(job)
        return job

    async def wait(self, job: Job, seconds: float, has_left: Callable[[], Awaitable[bool]]) -> Job:
        """The job, once it has ended or the time is up. Other processes announce nothing, so this polls too."""
        loop, announced = asyncio.get_running_loop(), asyncio.Queue[Job | None]()
        deadline, pause = loop.time() + seconds, FIRST_POLL_SECONDS

        def wake(ended: Job | None) -> None:
            loop.call_soon_threadsafe(announced.put_nowait, ended)

        self._waiters[wake] = job.id
        try:
            while job.status in UNFINISHED and not (self._closing or loop.time() >= deadline or await has_left()):
                ended = None
                with contextlib.suppress(TimeoutError):
                    ended = await asyncio.wait_for(announced.get(), min(pause, deadline - loop.time()))
                job = ended or await run_in_threadpool(self.get, job.id)
                pause = min(pause * 1.2, LAST_POLL_SECONDS)
            return job
        finally:
            del self._waiters[wake]

    def stop_waiting(self) -> None:
        self._closing = True
        for wake in self._waiters.copy():
            wake(None)

    def _refuse_if_full(self, session: Session, memory: int) -> None:
        if memory > (room := repository.smallest_worker_memory(session) or self.settings.job_memory_bytes):
            raise InputError(
                f"This job needs about {memory / 1e6:,.0f} MB of memory, and a worker has {room / 1e6:,.0f} MB for "
                "jobs. Use fewer rows, columns, units or members, or workers with more memory "
                "(SOMFUSE_JOB_MEMORY_BYTES)."
            )
        if repository.count(session, Job.status == "queued") >= (limit := self.settings.max_queued_jobs):
            raise Busy(f"{limit:,} jobs are queued, which is the limit. Try again later.", {"Retry-After": "5"})
