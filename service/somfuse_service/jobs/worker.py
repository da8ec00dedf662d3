"""Runs the jobs' workflows, as memory allows, and has DBOS recover those of dead workers."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowStatus
from dbos._serialization import DBOSDefaultSerializer
from sqlalchemy import event, select, update
from sqlalchemy.exc import DBAPIError

from somfuse.errors import SomfuseError
from somfuse_service import logs
from somfuse_service.db.engine import APPLICATION, Database, is_outage, new_id
from somfuse_service.jobs import heartbeats, queues, repository
from somfuse_service.jobs.execution import Batches, Execution, Stopped
from somfuse_service.jobs.kinds import Work
from somfuse_service.jobs.models import UNFINISHED, Job
from somfuse_service.jobs.service import Jobs
from somfuse_service.memory import Budget

BEATS_TO_DEATH, BEATS_BETWEEN_SWEEPS = 5, 4
REPORT_SECONDS, SLOT_FREED_SECONDS = 0.3, 0.02
ACTIVE, ENDED = ["ENQUEUED", "PENDING"], ["SUCCESS", "ERROR", "CANCELLED"]

T = TypeVar("T")
Action = Callable[[Execution, Work, Any], Batches | None]
log = logging.getLogger(__name__)


class Worker:
    """DBOS is global, so a process has one worker at a time. `tidy` deletes what killed processes left behind."""

    def __init__(self, jobs: Jobs, tidy: Callable[[Database], None]) -> None:
        self.id = new_id("worker")
        self._jobs, self._database, self._tidy = jobs, jobs.database, tidy
        self._budget = Budget(jobs.settings.job_memory_bytes)
        self._beat_seconds = jobs.settings.heartbeat_seconds
        self._executions: set[Execution] = set()
        self._loaded: dict[str, Work] = {}  # between the steps of a job, until another job needs the memory
        self._in_step: set[str | None] = set()
        self._between_steps: set[str] = set()
        self._judges_from = 0.0
        self._beating, self._stopping = threading.Lock(), threading.Event()
        self._keepers = [
            self._every(self._beat_seconds, self._beat),
            self._every(self._beat_seconds, self._take_over),
            self._every(self._beat_seconds * BEATS_BETWEEN_SWEEPS, self._sweep),
            self._every(REPORT_SECONDS, self._report),
        ]

    def start(self) -> None:
        self._beat()
        for name, queue in queues.QUEUES.items():
            for each in {name, queues.PART_QUEUES.get(name, name)}:
                self._database.workflows.register_queue(
                    each, worker_concurrency=queue.slots_per_worker, polling_interval_sec=queue.poll_seconds
                )
        engine = self._database.create_engine(pool_size=4, max_overflow=0, pool_timeout=None)
        # Wait out an outage here. If DBOS saw it, it would double its pauses, to over a minute.
        event.listen(engine, "do_connect", lambda *_: self._retry(self._database.engine.connect).close())
        # DBOS would unpickle any row that is marked as a pickle, whichever serializer it is given.
        DBOSDefaultSerializer.deserialize = _refuse_pickle  # type: ignore[method-assign, assignment]
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": queues.VERSION,
                "executor_id": self.id,
                "system_database_engine": engine,
                "dbos_system_schema": self._database.schema,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        self._register_workflows()
        DBOS.launch()
        self._jobs.on_enqueue = self._wake
        for keeper in self._keepers:
            keeper.start()
        log.info("%s takes jobs", self.id)

    def stop(self) -> None:
        """Hand all work back at once, without counting it as a crash."""
        self._stopping.set()
        for execution in self._executions.copy():
            execution.stopped = True
        for keeper in self._keepers:  # one may be asking DBOS something, or about to renew the heartbeat
            keeper.join(self._beat_seconds)
        DBOS.destroy(destroy_registry=True)
        with _logging_failures():
            for workflow_id, queue in self._own().items():
                self._update(Job.workflow_id == workflow_id, status="queued")
                self._database.workflows.resume_workflow(workflow_id, queue_name=queue)
            heartbeats.beat(self._database, self.id, self._budget.total, [], valid_seconds=0)

    def _register_workflows(self) -> None:
        """With no limit on recoveries, since DBOS would count restarts and bystanders too."""

        @DBOS.workflow(name=queues.WORKFLOW, max_recovery_attempts=None)
        def run_job(job_id: str, queue: str) -> None:
            batches: Batches | None = []
            while batches := DBOS.run_step({"name": "advance"}, self._step, job_id, queue, Execution.advance, batches):
                part_queue = queues.PART_QUEUES[queue]
                for batch in batches:
                    DBOS.enqueue_workflow(part_queue, run_parts, job_id, part_queue, batch)
                    self._wake(part_queue)

        @DBOS.workflow(name="run_parts", max_recovery_attempts=None)
        def run_parts(job_id: str, queue: str, numbers: list[int]) -> None:
            DBOS.run_step({"name": "parts"}, self._step, job_id, queue, Execution.store_parts, numbers)

    def _step(self, job_id: str, queue: str, action: Action, given: Any) -> Batches | None:
        """SystemExit ends a workflow's thread with no outcome, so that the workflow can go on elsewhere."""
        with logs.about(job_id):
            self._in_step.add(DBOS.workflow_id)
            try:
                if queue in queues.PART_QUEUES:
                    self._wait_for_children()
                return self._retry(lambda: self._attempt(job_id, action, given))
            except Exception as error:
                is_stopped = self._stopping.is_set() or isinstance(error, Stopped)
                if is_stopped or DBOS.workflow_id not in self._retry(self._own):
                    log.info("Stopped: the job has ended or has been handed over")
                else:  # ending the job cancels this workflow
                    self._retry(partial(self._jobs.end, job_id, "failed", error=_explain(error)))
                raise SystemExit from None
            finally:
                self._in_step.discard(DBOS.workflow_id)
                # DBOS does not poll when a slot is freed, which is just after this returns.
                threading.Timer(SLOT_FREED_SECONDS, self._wake, [queue]).start()

    def _wait_for_children(self) -> None:
        children = partial(self._list, status=ACTIVE, parent_workflow_id=DBOS.workflow_id, limit=1)
        while self._retry(children):
            if self._stopping.wait(2 * SLOT_FREED_SECONDS):
                raise Stopped

    def _attempt(self, job_id: str, action: Action, given: Any) -> Batches | None:
        if (job := self._jobs.get(job_id)).status not in UNFINISHED:
            return None
        if job.crashes >= heartbeats.FAIL_AFTER_CRASHES:
            raise SomfuseError(heartbeats.KILLS_WORKERS)
        execution = Execution(self._jobs, job, str(DBOS.workflow_id))
        memory = self._budget.total if job.crashes >= heartbeats.SUSPECT_AFTER_CRASHES else job.memory
        with self._budget.reserve(memory, self._beat_seconds / 3) as fits:
            if not fits:  # leave the slot to another job. A parent gives its children's parts out again.
                self._enqueue_again(job_id, execution.workflow_id)
                return None
            work, self._loaded = self._loaded.get(job_id), {}
            self._executions.add(execution)
            try:
                if self._stopping.is_set():
                    raise Stopped
                self._beat()
                kind = self._jobs.kinds[job.kind]
                work = work or kind.load(self._database, kind.request.model_validate(job.request))
                result = action(execution, work, given)
                if result != []:  # or else the job has ended
                    self._loaded[job_id] = work
                return result
            finally:
                self._executions.discard(execution)

    def _enqueue_again(self, job_id: str, workflow_id: str | None) -> None:
        with self._database.writing() as session:
            job = repository.get(session, job_id, to_change=True)
            if job.status in UNFINISHED and job.workflow_id == workflow_id:
                queues.enqueue(self._database, session, job)

    def _update(self, *conditions: Any, **values: Any) -> None:
        with self._database.writing() as session:
            session.execute(update(Job).where(Job.status.in_(UNFINISHED), *conditions).values(**values))

    def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return self._database.workflows.list_workflows(load_input=False, load_output=False, **filters)

    def _own(self) -> dict[str, str | None]:
        """The workflows that this worker has taken, with their queues."""
        return {each.workflow_id: each.queue_name for each in self._list(status="PENDING", executor_id=self.id)}

    def _retry(self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                return attempt()
            except Exception as error:
                if not is_outage(error) or self._stopping.wait(self._beat_seconds / 3):
                    raise

    def _wake(self, queue: str) -> None:
        if not self._stopping.is_set():
            DBOS.wake_queue(queue)

    def _every(self, seconds: float, task: Callable[[], None]) -> threading.Thread:
        def repeat() -> None:
            while not self._stopping.is_set():
                with _logging_failures():
                    task()
                self._stopping.wait(seconds)

        return threading.Thread(target=repeat, name=f"somfuse{task.__name__}", daemon=True)

    def _beat(self) -> None:
        lifetime = self._beat_seconds * BEATS_TO_DEATH
        try:
            with self._beating:
                job_ids = [execution.job.id for execution in self._executions.copy()]
                heartbeats.beat(self._database, self.id, self._budget.total, job_ids, lifetime)
        except Exception:
            self._judges_from = time.monotonic() + lifetime  # the others could not beat either
            raise

    def _take_over(self) -> None:
        busy = {workflow.executor_id for workflow in self._list(status="PENDING") if workflow.executor_id}
        if time.monotonic() >= self._judges_from:
            DBOS.recover_workflows(sorted(busy - heartbeats.remove_dead(self._database) - {self.id}))

    def _report(self) -> None:
        executions = self._executions.copy()
        own = self._own() if executions else {}
        for execution in executions:
            execution.stopped |= execution.workflow_id not in own
            self._update(Job.id == execution.job.id, Job.progress < execution.progress, progress=execution.progress)

    def _sweep(self) -> None:
        """An unfinished job has no workflow after an upgrade, or if its workflow broke."""
        with self._database.reading() as session:
            query = select(Job.id, Job.workflow_id).where(Job.status.in_(UNFINISHED)).order_by(Job.id)
            unfinished = dict(session.execute(query).all())
        active = {workflow.workflow_id for workflow in self._list(status=ACTIVE, name=queues.WORKFLOW)}
        for job_id, workflow_id in unfinished.items():
            if workflow_id not in active:
                self._enqueue_again(job_id, workflow_id)
        # A workflow whose checkpoint met a full disk has lost its thread, and DBOS does not notice.
        own = self._own()
        before, self._between_steps = self._between_steps, own.keys() - self._in_step.copy()
        for workflow_id in before & self._between_steps:
            self._database.workflows.resume_workflow(workflow_id, queue_name=own[workflow_id])
        self._loaded = {job_id: work for job_id, work in self._loaded.copy().items() if job_id in unfinished}
        ended = [workflow.workflow_id for workflow in self._list(status=ENDED, name=queues.WORKFLOW, limit=1000)]
        self._database.workflows.delete_workflows(ended, delete_children=True)
        self._tidy(self._database)


def _refuse_pickle(_: str) -> None:
    raise TypeError("somfuse reads no pickles")


def _explain(error: Exception) -> str:
    if isinstance(error, SomfuseError):
        log.info("Failed: %s", error)
        return str(error).replace("\0", "")
    log.error("Failed", exc_info=error)
    if isinstance(error, DBAPIError):
        return f"The database refused a statement of the job: {logs.cause(error):.200}"
    if isinstance(error, MemoryError):
        return "The job ran out of memory. Use fewer rows, columns, units or members."
    return f"The job failed with an unexpected {type(error).__name__}. The worker's log has the cause, under its id."


@contextlib.contextmanager
def _logging_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_outage(error):
            log.warning("The database is unavailable: %s", logs.cause(error))
        else:
            log.exception("A worker's routine failed")
