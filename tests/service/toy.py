"""A kind of job that tests steer through files, so that a fault strikes at a chosen moment."""

import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from unittest.mock import patch

from pydantic import BaseModel, Field
from sqlalchemy import inspect, text

from somfuse._util.options import Options
from somfuse.errors import InputError, TrainingError
from somfuse_service import app, cli
from somfuse_service.datasets.writing import Pending
from somfuse_service.db.engine import lock
from somfuse_service.jobs import repository
from somfuse_service.jobs.kinds import Accepted, Kind
from somfuse_service.maps import bulk


class ToyRequest(Options):
    """Its steps are `load`, each part's number, `finish` and `store`."""

    kind: Literal["toy"]
    folder: str
    parts: int = 3
    seconds: float = 0
    memory: int = 1000
    padding: int = 0
    needs: tuple[str, ...] = ()
    hold: tuple[str, ...] = ()
    """Steps that wait until the file `go` exists."""
    faults: dict[str, Literal["refuse", "bug", "die", "die once"]] = Field(default_factory=dict)


class ToyResult(BaseModel):
    joined: str


@dataclass
class ToyWork:
    request: ToyRequest

    @property
    def parts(self):
        return self.request.parts

    def step(self, name, progress=lambda done: None):
        folder, fault = Path(self.request.folder), self.request.faults.get(name)
        is_first = not processes_at(folder, name)
        with suppress(OSError), (folder / f"step {name}").open("a") as record:  # some tests fill the disk
            print(os.getpid(), file=record)
        while name in self.request.hold and not (folder / "go").exists():
            progress(0.5)
            time.sleep(0.01)
        if fault == "die" or (fault == "die once" and is_first):
            os.kill(os.getpid(), signal.SIGKILL)
        if fault in ("refuse", "bug"):
            raise TrainingError("The toy diverged.") if fault == "refuse" else KeyError("a secret")

    def part(self, index, progress):
        self.step(str(index), progress)
        return str(index).encode().ljust(self.request.padding)

    def finish(self, parts, progress):
        self.step("finish", progress)

        def store(session):
            lock(session, "toys")
            session.execute(text("CREATE TABLE IF NOT EXISTS toys (folder TEXT)"))
            session.execute(text("INSERT INTO toys VALUES (:folder)"), {"folder": self.request.folder})
            self.step("store")
            return ToyResult(joined=b" ".join(part.rstrip() for part in parts).decode())

        return store


def check(session, request):
    if request.parts < 0:
        raise InputError("parts: must not be negative")
    return Accepted(request, request.needs, request.memory, request.seconds)


def load(database, request):
    work = ToyWork(request)
    work.step("load")
    return work


def installed():
    return patch.object(app, "KINDS", [*app.KINDS, Kind(ToyRequest, ToyResult, check, load)])


def publish_or_die(pending, session, name, notes=(), publish=Pending.publish):
    if name == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return publish(pending, session, name, notes)


def pace_projection(model, request, estimate=bulk._seconds_per_row):
    """A projection named `spread` has parts of 500 rows."""
    return bulk._PART_SECONDS / 500 if request.name == "spread" else estimate(model, request)


def part_once_two_have_begun(projecting, index, progress, part=bulk.Projecting.part):
    ToyWork(ToyRequest(kind="toy", folder=".")).step("span")
    while len(set(processes_at(".", "span"))) < 2:
        progress(0)
        time.sleep(0.01)
    return part(projecting, index, progress)


def keep_or_die(session, part, keep=repository.keep):
    """The file `die at part 2` kills the next process that has made that part, before it is stored."""
    with suppress(FileNotFoundError):
        Path(f"die at part {part.number}").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    keep(session, part)


def run_command(arguments, environment, folder):
    os.chdir(folder)
    os.environ.update(environment)
    Pending.publish, repository.keep = publish_or_die, keep_or_die
    bulk._seconds_per_row, bulk.Projecting.part = pace_projection, part_once_two_have_begun
    with Path("somfuse.log").open("a") as log, installed(), patch.object(sys, "argv", ["somfuse", *arguments]):
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        cli.main()


def processes_at(folder, step):
    """The process of each time that a step began."""
    record = Path(folder) / f"step {step}"
    return [int(pid) for pid in record.read_text().split()] if record.exists() else []


class Toy:
    """One toy job, as a test sees it."""

    def __init__(self, api, parent, **request):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.job = api.ok("POST", "/jobs", json={"kind": "toy", "folder": str(self.folder), **request})
        self.path = f"/jobs/{self.job['id']}"

    def at(self, step):
        return processes_at(self.folder, step)

    def go(self):
        (self.folder / "go").touch()

    def times_stored(self, database):
        with database.reading() as session:
            if not inspect(session.connection()).has_table("toys"):
                return 0
            return session.scalar(text("SELECT count(*) FROM toys WHERE folder = :it"), {"it": str(self.folder)})
