"""Who may use a route. Each endpoint states its level with a decorator, and one that states none is refused."""

import contextlib
import hmac
import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import TypeVar
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from somfuse.errors import InputError
from somfuse_service.errors import Forbidden, Unauthorized
from somfuse_service.http.limits import Body, Limits, Meter
from somfuse_service.settings import Settings

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])


class Level(IntEnum):
    """Each may do all that those below it may."""

    PUBLIC = 0
    PROJECT = 1
    READ = 2
    ADMIN = 3


@dataclass(frozen=True)
class Policy:
    level: Level
    body: Body = Body.OPTIONS

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        endpoint.policy = self  # type: ignore[attr-defined]
        return endpoint


public = Policy(Level.PUBLIC)
describe = Policy(Level.PROJECT)
"""For what a caller must know in order to project."""
project = Policy(Level.PROJECT, Body.ROWS)
read = Policy(Level.READ)
search = Policy(Level.READ, Body.ROWS)
"""Takes rows as `project` does, but tells of a dataset's."""
admin = Policy(Level.ADMIN)
upload = Policy(Level.ADMIN, Body.FILE)


def policy_of(scope: Scope) -> Policy | None:
    return getattr(scope.get("endpoint"), "policy", None)


def check(scope: Scope) -> None:
    """Call once the request has its route."""
    policy, granted = policy_of(scope), scope["somfuse.level"]
    if policy is None:
        raise Forbidden("This route states no access level, so nobody may use it.")
    scope["somfuse.only_reads"] = Level.PUBLIC < policy.level < Level.ADMIN
    if granted < policy.level:
        if granted == Level.PUBLIC:
            raise _refusal_of_stranger(scope)
        needed = policy.level.name.lower()
        raise Forbidden(f"This route needs {needed} access, which a {granted.name.lower()} key lacks.")


class Gate:
    """Finds the level that a request's key grants, before any of its body is read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._limits = app, Limits(settings)
        self._origins = {origin.encode() for origin in settings.cors_origins}
        keys = {Level.PROJECT: settings.project_keys, Level.READ: settings.read_keys, Level.ADMIN: settings.admin_keys}
        self._keys = [(key.get_secret_value().encode(), level) for level in keys for key in keys[level]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if self._keys:
            level = self._level(headers.get(b"authorization", b""))
        else:
            client, server = (scope.get("client") or [""])[0], (scope.get("server") or [""])[0]
            _refuse_other_hosts(client, server, headers.get(b"host", b""))
            level = Level.PUBLIC if self._is_from_another_site(headers) else Level.ADMIN
        if level == Level.PUBLIC and scope["method"] not in ("GET", "HEAD"):
            raise _refusal_of_stranger(scope)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise InputError("The address holds a NUL character (%00). Remove it.")
        if not headers.get(b"content-type", b"").lower().startswith((b"application/json", b"multipart/", b"text/csv")):
            # `curl -d` calls JSON a form. Other formats are told by their bytes.
            scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
        scope["somfuse.level"] = level
        scope["somfuse.meter"] = meter = Meter(self._limits, scope, headers, receive, send)
        try:
            return await self._app(scope, meter.receive, meter.send)
        finally:
            self._limits.held -= meter.held
            del scope["somfuse.meter"]  # a cycle would keep each request in memory until the next collection

    def _is_from_another_site(self, headers: dict[bytes, bytes]) -> bool:
        """A browser sends no Origin with a plain GET, but says which site it comes from."""
        if (origin := headers.get(b"origin")) is None:
            return headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        return origin.partition(b"://")[2] != headers[b"host"] and origin not in self._origins

    def _level(self, authorization: bytes) -> Level:
        scheme, _, key = authorization.partition(b" ")
        granted = [level for known, level in self._keys if hmac.compare_digest(key.strip(), known)]
        return max(granted) if granted and scheme.lower() == b"bearer" else Level.PUBLIC


def _refusal_of_stranger(scope: Scope) -> Forbidden | Unauthorized:
    if not scope["app"].state.settings.has_keys:
        return Forbidden("Origin: without keys, pages of other sites are refused. Set SOMFUSE_CORS_ORIGINS, or keys.")
    return Unauthorized("Send a valid key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)
def _refuse_other_hosts(client: str, server: str, host: bytes) -> None:
    """A web page can reach loopback by rebinding its own name, which shows as a foreign Host."""
    with contextlib.suppress(ValueError):  # a Unix socket or a test client has no IP address
        if not ipaddress.ip_address(client).is_loopback:
            raise Forbidden("Without keys, only this machine is served. Set SOMFUSE_ADMIN_KEYS.")
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
    except ValueError:
        name = ""
    if not (is_loopback(name) or (name and name == server)):
        raise Forbidden("Host: without keys, only localhost is served. Set SOMFUSE_ADMIN_KEYS to use another name.")
