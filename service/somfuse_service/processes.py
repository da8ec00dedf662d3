"""Starting and stopping `somfuse serve` and `somfuse worker`."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from typing import NoReturn

import uvicorn
from pydantic import ValidationError

from somfuse._util import threads
from somfuse_service import app, logs, memory
from somfuse_service.datasets import repository as datasets
from somfuse_service.errors import StartupError
from somfuse_service.http.access import is_loopback
from somfuse_service.http.connections import BoundedProtocol
from somfuse_service.http.problems import describe
from somfuse_service.jobs.worker import Worker
from somfuse_service.settings import Settings

DRAIN_SECONDS = 20
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Server(uvicorn.Server):
    """The API, and a worker beside it if one is wanted."""

    def __init__(self, settings: Settings, host: str, port: int, with_worker: bool) -> None:
        if not 0 <= port <= 65535:
            raise StartupError("--port must be from 0 to 65535.")
        if not settings.has_keys and not is_loopback(host):
            raise StartupError(
                f"Without keys, anyone who reaches {host or 'this machine'} could use the service. "
                "Set SOMFUSE_ADMIN_KEYS (`openssl rand -hex 24` makes a key), or listen on 127.0.0.1."
            )
        self._app = app.create_app(settings, with_worker)
        config = uvicorn.Config(
            self._app,
            host,
            port,
            lifespan="on",
            http=BoundedProtocol,
            root_path=settings.root_path.rstrip("/"),
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The lifespan ends only after the last request, and neither waiting clients nor jobs should wait for that."""
        self._app.state.jobs.stop_waiting()
        worker, self._app.state.worker = self._app.state.worker, None
        await asyncio.gather(super().shutdown(sockets), *([asyncio.to_thread(worker.stop)] if worker else []))


def serve(host: str, port: int, with_worker: bool) -> NoReturn:
    server = Server(_configure(), host, port, with_worker)
    if sys.platform != "win32":
        import resource

        most = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 4 * BoundedProtocol.max_connections)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        BoundedProtocol.max_connections = most // 4  # each may need a temporary file too
    _settle()
    server.run()
    _exit()


def work() -> NoReturn:
    worker = Worker(app.open_jobs(_configure()), datasets.sweep)
    stop_requested = _settle()
    worker.start()
    stop_requested.wait()
    worker.stop()
    _exit()


def _configure() -> Settings:
    logs.configure()
    try:
        settings = Settings()
    except ValidationError as error:
        faults = [{**fault, "loc": [f"SOMFUSE_{fault['loc'][0]}".upper()]} for fault in error.errors()]
        raise StartupError(describe(faults)) from None
    threads.set_count(settings.threads)
    memory.share_heaps(threads.count())
    return settings


def _settle() -> threading.Event:
    """Keep pauses short from here on, and return an event that is set when the process is asked to stop."""
    gc.collect()
    gc.freeze()
    sys.setswitchinterval(0.001)
    stop_requested = threading.Event()
    threading.Thread(target=memory.release_after_busy_spells, args=[stop_requested], daemon=True).start()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop_requested.set())
    return stop_requested


def _exit() -> NoReturn:
    """Python would wait for threads that are deep in a kernel, whose work has been handed back."""
    logging.shutdown()
    os._exit(0)
