"""A request's file, streamed to disk."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from starlette.datastructures import UploadFile
from starlette.requests import Request

from somfuse.errors import InputError

IN_MEMORY_BYTES = 1 << 20


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[tuple[IO[bytes], str | None]]:
    """The body, or its part `file`, and the file's name if it came with one."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1, max_fields=20) as form:
            if list(form) != ["file"] or not isinstance(part := form["file"], UploadFile):
                raise InputError(
                    "Send one part, a file named 'file', as in curl -F file=@table.csv. "
                    "The name and any overrides go in the query, as in ?name=sales"
                )
            yield part.file, (part.filename or "").replace("\0", "")[-200:]
        return
    with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
        upload = UploadFile(file)  # type: ignore[arg-type]
        waiting = bytearray()
        async for block in request.stream():  # the last is empty
            waiting += block
            if len(waiting) >= IN_MEMORY_BYTES or not block:  # each write goes to a thread
                await upload.write(waiting)  # type: ignore[arg-type]
                waiting.clear()
        yield file, None
