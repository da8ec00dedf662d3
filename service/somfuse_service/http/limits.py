"""How large a request may be, and how much memory all requests together may hold."""

import asyncio
import time
import zlib
from enum import IntEnum, auto

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope, Send

from somfuse_service.errors import Busy, Refusal, TooLarge
from somfuse_service.settings import Settings

MAX_BODY_BYTES, MAX_BODY_VALUES = 4 << 20, 100_000
MAX_ROWS_BODY_BYTES = 256 << 20
SMALL_BYTES = 64 << 10
"""A request that holds no more is never kept waiting."""
STREAM_BYTES = 160 << 20
"""What a download holds of chunks, as they are read, converted and sent."""
WAIT_SECONDS = 30
_BLOCK_BYTES = 256 << 10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Body(IntEnum):
    """What a route's body holds. A file goes to disk as it arrives."""

    OPTIONS = auto()
    ROWS = auto()
    FILE = auto()


class Limits:
    def __init__(self, settings: Settings) -> None:
        self.bodies = {
            Body.OPTIONS: MAX_BODY_BYTES,
            Body.ROWS: MAX_ROWS_BODY_BYTES,
            Body.FILE: settings.max_upload_bytes,
        }
        self.memory, self.held = settings.request_memory_bytes, 0


class Meter:
    """Stands between one request and its client, and counts what passes."""

    held = _received = _gathered = _values = 0

    def __init__(self, limits: Limits, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send) -> None:
        self._limits, self._scope, self._receive, self._send = limits, scope, receive, send
        self._declared = int(headers.get(b"content-length", 0))
        if (encoding := headers.get(b"content-encoding", b"identity")) != b"identity":
            if encoding.lower() not in (b"gzip", b"deflate"):
                raise HTTPException(415, "Content-Encoding must be gzip or deflate.")
            self._receive = _inflating(receive)

    async def receive(self) -> Message:
        body = self._scope["endpoint"].policy.body if hasattr(self._scope["endpoint"], "policy") else Body.OPTIONS
        if self._declared <= (limit := self._limits.bodies[body]):
            block = (message := await self._receive()).get("body", b"")
            self._received += len(block)
        if self._declared > limit or self._received > limit:
            raise TooLarge(f"The body is over this route's limit of {limit:,} bytes. Send less at a time.")
        if body is Body.OPTIONS:  # FastAPI parses these on the event loop
            self._values += sum(map(block.count, b",[{"))
            if self._values > MAX_BODY_VALUES:
                raise TooLarge(f"The body holds over {MAX_BODY_VALUES:,} values, which is this route's limit.")
        if self._received > SMALL_BYTES and body is not Body.FILE:
            await self._hold(2 * len(block), WAIT_SECONDS)  # the blocks, and then their join
        return message

    async def send(self, message: Message) -> None:
        if message.get("status") == 200 and self._scope.get("somfuse.only_reads"):
            size = dict(message["headers"]).get(b"content-length")
            if size is None:
                await self._hold(STREAM_BYTES, WAIT_SECONDS)
            elif int(size) > _BLOCK_BYTES:
                await self._hold(int(size), 0)  # it is in memory already
        elif len(body := message.get("body", b"")) > _BLOCK_BYTES:  # the server would buffer it, unseen
            for start in range(0, len(body), _BLOCK_BYTES):
                await self._send({**message, "body": body[start : start + _BLOCK_BYTES], "more_body": True})
            message = {**message, "body": b""}
        await self._send(message)

    async def hold_results(self, size: int) -> None:
        """Counts what a route gathers on the way to its response."""
        self._gathered += size
        if self._gathered > _BLOCK_BYTES:
            await self._hold(size, WAIT_SECONDS)

    async def _hold(self, size: int, seconds: float) -> None:
        """A request that is alone may hold any amount."""
        limits, deadline = self._limits, time.monotonic() + seconds
        while limits.held + size > limits.memory and limits.held > self.held:
            # Two that each hold some and wait for more would wait for each other.
            if self.held or time.monotonic() >= deadline:
                raise Busy("Other requests hold all the memory. Try again shortly.", {"Retry-After": "1"})
            await asyncio.sleep(0.05)
        limits.held += size
        self.held += size


def _inflating(receive: Receive) -> Receive:
    inflater, packed, has_more = zlib.decompressobj(_GZIP_OR_ZLIB), b"", True

    async def inflate() -> Message:
        nonlocal inflater, packed, has_more
        await asyncio.sleep(0)  # a few bytes can unpack for seconds
        if not packed and (has_more or inflater.eof):
            if (message := await receive())["type"] != "http.request":
                return message
            packed, has_more = message.get("body", b""), message.get("more_body", False)
        if packed and inflater.eof:  # a gzip file may have several members
            inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            block = inflater.decompress(packed, _BLOCK_BYTES)
        except zlib.error as error:
            raise Refusal(f"The body does not match its Content-Encoding ({error}).") from None
        packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        if not (block or packed or has_more or inflater.eof):
            raise Refusal("The compressed body is cut short. Send it again.")
        return {"type": "http.request", "body": block, "more_body": bool(packed or has_more or not inflater.eof)}

    return inflate
