"""Jobs and their parts in SQL."""

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from somfuse_service.db.engine import lock, now
from somfuse_service.errors import Conflict, NotFound
from somfuse_service.jobs.models import UNFINISHED, Heartbeat, Job, JobPart, Need


def get(session: Session, job_id: str, *, to_change: bool = False) -> Job:
    """Whoever changes a job or its parts locks the job's row first."""
    if job := session.get(Job, job_id, with_for_update=to_change or None):
        return job
    raise NotFound(f"There is no job {job_id}. GET /api/v1/jobs lists them.")


def count(session: Session, *conditions: ColumnElement[bool]) -> int:
    return session.execute(select(func.count()).where(*conditions)).scalar_one()


def smallest_worker_memory(session: Session) -> int | None:
    return session.scalar(select(func.min(Heartbeat.memory)).where(Heartbeat.expires_at > now(session)))


def lock_submissions(session: Session) -> None:
    lock(session, "submissions")


def refuse_if_needed(session: Session, needed_id: str) -> None:
    """Call first in the transaction that deletes a dataset or map."""
    lock_submissions(session)
    if job_id := session.scalar(select(Need.job_id).filter_by(needed_id=needed_id).limit(1)):
        raise Conflict(f"Job {job_id} needs {needed_id}. Wait for the job to end, or cancel it.")


def keep(session: Session, part: JobPart) -> None:
    """A job that gets somewhere is forgiven its crashes."""
    if (job := get(session, part.job_id, to_change=True)).status in UNFINISHED:
        session.merge(part)
        job.crashes = 0
