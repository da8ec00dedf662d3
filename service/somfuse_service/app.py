"""Assembles the service from its features, as an ASGI app."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from threading import Thread
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import iter_route_contexts
from sqlalchemy.exc import DBAPIError
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from somfuse import kernels
from somfuse_service import logs
from somfuse_service.datasets import repository as datasets
from somfuse_service.datasets import routes as dataset_routes
from somfuse_service.db.engine import Database
from somfuse_service.db.migrations import migrate
from somfuse_service.errors import StartupError
from somfuse_service.http import access, examples, health, metrics, problems, routing
from somfuse_service.inference import routes as projection_routes
from somfuse_service.inference import v2
from somfuse_service.inference.offloading import Offloader
from somfuse_service.jobs import routes as job_routes
from somfuse_service.jobs.kinds import Kind
from somfuse_service.jobs.service import Jobs
from somfuse_service.jobs.worker import Worker
from somfuse_service.maps import bulk, clustering_routes, exploring, training, transfer
from somfuse_service.maps import reports as report_routes
from somfuse_service.maps import routes as map_routes
from somfuse_service.maps.catalog import Catalog
from somfuse_service.plots import routes as plot_routes
from somfuse_service.settings import Settings
from somfuse_service.studies import job as study_job
from somfuse_service.studies import routes as study_routes
from somfuse_service.web import routes as web

log = logging.getLogger(__name__)

API_ROUTERS: list[APIRouter] = [
    dataset_routes.router,
    map_routes.router,
    clustering_routes.router,
    report_routes.router,
    projection_routes.router,
    exploring.router,
    transfer.router,
    study_routes.router,
    plot_routes.router,
    web.api_router,
]
ROOT_ROUTERS: list[APIRouter] = [health.router, metrics.router, v2.router, web.router]
PLAIN_ROUTERS: list[APIRouter] = [v2.infer_router, projection_routes.plain_router]
KINDS: list[Kind] = [training.KIND, bulk.KIND, study_job.KIND]


class App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Without FastAPI's layers for errors and body sizes, whose work the Monitor and the Gate do."""
        app: ASGIApp = AsyncExitStackMiddleware(self.router)
        for layer, arguments, options in reversed(self.user_middleware):
            app = layer(app, *arguments, **options)
        return app

    def openapi(self) -> dict[str, Any]:
        """The Gate checks keys outside any route, so FastAPI cannot see that they are needed."""
        schema, keyless = super().openapi(), [] if self.state.settings.has_keys else [dict[str, Any]()]
        examples.add_to(schema["paths"])
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for route in iter_route_contexts(self.routes):
            if getattr(route.endpoint, "policy", access.public) != access.public:
                for method in route.methods or ():
                    schema["paths"][route.path_format][method.lower()]["security"] = [*keyless, {"key": []}]
        models = schema["components"]["schemas"]
        models["Problem"] = problems.Problem.model_json_schema()
        for field in (field for model in models.values() for field in model.get("properties", {}).values()):
            if isinstance(field.get("default"), dict):  # client generators drop a model that has such a default
                field["x-default"] = field.pop("default")
        return schema


def open_jobs(settings: Settings) -> Jobs:
    """Migrate the database and compile the kernels, which both a server and a worker need."""
    database = Database(settings.database_url.get_secret_value())
    try:
        migrate(database)
        health.check_writable(database)
    except DBAPIError as error:
        raise StartupError(
            f"Cannot use {database.engine.url.database or 'the database'}: {logs.cause(error)}"
        ) from None
    kernels.warm(lambda done: _log_compiling("projection", 10 * int(10 * done)), kernels.FOR_PROJECTION)
    # A job that comes sooner waits for the kernels that it needs.
    Thread(target=kernels.warm, args=[lambda done: _log_compiling("training", 10 * int(10 * done))]).start()
    return Jobs(settings, database, KINDS)


@cache  # each tenth is told once
def _log_compiling(purpose: str, percent: int) -> None:
    log.info("Compiling the kernels for %s, as only a first start must: %d%%", purpose, percent)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Runs the app's worker, if it has one. DBOS must start and stop off the event loop."""
    if app.state.worker:
        await asyncio.to_thread(app.state.worker.start)
    try:
        yield
    finally:
        if app.state.worker:
            await asyncio.to_thread(app.state.worker.stop)
        app.state.catalog.close()
        app.state.database.engine.dispose()


def create_app(settings: Settings | None = None, with_worker: bool = True) -> FastAPI:
    """The service, by default with the settings in the environment. A process can have only one worker at a time."""
    jobs = open_jobs(settings or Settings())
    app = App(
        title="somfuse",
        summary="Ensembles of topology-preserving maps, fused into one map",
        description=examples.HOW_TO,
        version=version("somfuse"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        dependencies=[Depends(routing.admit)],
        telemetry={"tracing": False, "metrics": False, "logs": False},  # else each request looks for a provider
    )
    app.state.settings, app.state.database = jobs.settings, jobs.database
    app.state.request_metrics = metrics.RequestMetrics()
    app.state.catalog = Catalog(jobs.database, jobs.settings.map_cache_bytes)
    app.state.offloader = Offloader()
    app.state.jobs, app.state.worker = jobs, Worker(jobs, datasets.sweep) if with_worker else None
    for router in PLAIN_ROUTERS:  # first, as routes are tried in turn
        app.router.routes[:0] = router.routes
    for router in [*API_ROUTERS, job_routes.create_router(jobs)]:
        app.include_router(router, prefix="/api/v1", responses=problems.RESPONSES)
    for router in ROOT_ROUTERS:
        app.include_router(router)
    app.add_middleware(access.Gate, settings=jobs.settings)
    app.add_middleware(metrics.Monitor, metrics=app.state.request_metrics)
    if origins := jobs.settings.cors_origins:
        exposed = ["Location", "Retry-After", "Content-Disposition", "X-Request-ID"]
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=exposed
        )
    return app
