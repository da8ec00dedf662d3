"""What is checked of every request once it has its route, and a kind of route that costs less than FastAPI's."""

from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from somfuse_service.http import access, query


async def admit(request: Request) -> None:
    scope = request.scope
    access.check(scope)
    if scope["query_string"] and scope["route"].include_in_schema:  # a link to a page often gains parameters
        query.check(scope["query_string"], query.Parameters.of(scope["route"]))


async def receive_body(request: Request) -> bytes:
    """Starlette's goes through an asynchronous generator, which costs a tenth of a one-row projection."""
    blocks = []
    while (message := await request.receive())["type"] == "http.request":
        blocks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(blocks)
    raise ClientDisconnect


class PlainRoute(APIRoute):
    """As in Starlette, its async endpoint takes the request and gives a response. FastAPI only documents it.

    Solving dependencies takes longer than projecting a row, so the route's only declare what it takes, and never run.
    Add it to the app itself: `include_router` would build FastAPI's handler again.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._parameters = query.Parameters.of(self)
        self.app = self._respond

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        access.check(scope)
        query.check(scope["query_string"], self._parameters)
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)
