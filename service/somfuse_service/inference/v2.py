"""The Open Inference Protocol over REST, with the binary tensor extension. A model is a map's reference."""

import contextlib
import secrets
from typing import Annotated, Any, NamedTuple
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Body, Depends, Request, Response

from somfuse._util.messages import format_list
from somfuse.errors import InputError
from somfuse.prediction.projection import INCLUDES, project
from somfuse.preprocessing.category import Category
from somfuse_service.http import access, health, parsing
from somfuse_service.http.dependencies import AppDatabase
from somfuse_service.http.responses import json_response, to_json
from somfuse_service.http.routing import PlainRoute, receive_body
from somfuse_service.inference import bodies, protocol, tensors
from somfuse_service.maps import repository
from somfuse_service.maps.catalog import AppCatalog
from somfuse_service.maps.schemas import EXAMPLE_ROW, Ref, path_like
from somfuse_service.maps.stored import Stored

JSON_LENGTH = "inference-header-content-length"
Version = Annotated[str, path_like("1", description="A version's number, or an alias")]
_BINARY = "application/octet-stream"
_EXAMPLE = {
    "inputs": [
        {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64", "data": [value]}
        for name, value in EXAMPLE_ROW.items()
    ],
    "outputs": [{"name": "unit"}, {"name": "cluster"}],
}

_ROUTER: dict[str, Any] = {
    "prefix": "/v2",
    "tags": ["inference protocol"],
    "responses": {status: {"model": protocol.Error, "description": "Refused"} for status in ("4XX", "503")},
}
router, infer_router = APIRouter(**_ROUTER), APIRouter(**_ROUTER, route_class=PlainRoute)


@router.get("")
@access.describe
async def server_metadata(request: Request) -> protocol.ServerMetadata:
    return protocol.ServerMetadata(name="somfuse", version=request.app.version, extensions=["binary_tensor_data"])


@router.get("/health/live")
@access.public
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
@access.public
def server_ready(database: AppDatabase) -> dict[str, bool]:
    health.check_ready(database)
    return {"live": True, "ready": True}  # the protocol's text asks for one, KServe's client the other


@router.get("/models/{ref}/ready")
@access.describe
def model_ready(ref: Ref, catalog: AppCatalog) -> protocol.ModelReady:
    return protocol.ModelReady(name=catalog.find(ref).name, ready=True)


@router.get("/models/{ref}/versions/{version}/ready")
@access.describe
def version_ready(ref: Ref, version: Version, catalog: AppCatalog) -> protocol.ModelReady:
    return model_ready(f"{ref}@{version}", catalog)


@router.get("/models/{ref}")
@access.describe
def model_metadata(ref: Ref, catalog: AppCatalog) -> protocol.ModelMetadata:
    """Lists an input for each feature. One tensor of any name, of shape [rows, features], may stand for them all."""
    stored = catalog.find(ref)
    with stored.database.reading() as session:
        versions = list(map(str, repository.versions(session, stored.name)))
    inputs = [
        protocol.TensorMetadata(
            name=column.name,
            datatype="BYTES" if isinstance(column, Category) else "FP64",
            shape=[-1, column.width] if column.kind == "vector" else [-1],
        )
        for column in stored.model.encoding.columns
    ]
    outputs = [
        protocol.TensorMetadata(name=name, datatype=of.datatype, shape=[-1]) for name, of in _outputs(stored).items()
    ]
    return protocol.ModelMetadata(
        name=stored.name, versions=versions, platform="somfuse", inputs=inputs, outputs=outputs
    )


@router.get("/models/{ref}/versions/{version}")
@access.describe
def version_metadata(ref: Ref, version: Version, catalog: AppCatalog) -> protocol.ModelMetadata:
    return model_metadata(f"{ref}@{version}", catalog)


def _infer_takes(ref: Ref, body: Annotated[protocol.InferRequest, Body(examples=[_EXAMPLE])]) -> None: ...


def _version_takes(version: Version) -> None: ...


_INFER: dict[str, Any] = {"response_model": protocol.InferResponse, "responses": {200: {"content": {_BINARY: {}}}}}


@infer_router.post("/models/{ref}/infer", dependencies=[Depends(_infer_takes)], **_INFER)
@infer_router.post(
    "/models/{ref}/versions/{version}/infer", dependencies=[Depends(_infer_takes), Depends(_version_takes)], **_INFER
)
@access.project
async def infer(request: Request) -> Response:
    """The row results, as tensors. With the header Inference-Header-Content-Length, binary data follows the JSON."""
    state = request.app.state
    body = await receive_body(request)
    json_length = _json_length(request, body)
    asked = await state.offloader.parse(lambda: _parse(memoryview(body)[:json_length]), json_length)
    ref = "@".join(request.path_params[name] for name in ("ref", "version") if name in request.path_params)
    stored = await state.catalog.find_cached(ref, asked.parameters.clustering)
    return await state.offloader.run(
        lambda: _respond(stored, asked, memoryview(body)[json_length:]), body, stored.model, INCLUDES
    )


def _json_length(request: Request, body: bytes) -> int:
    with contextlib.suppress(ValueError):
        if 0 <= (length := int(request.headers.get(JSON_LENGTH, len(body)))) <= len(body):
            return length
    raise InputError(f"Inference-Header-Content-Length must be the length of the JSON, at most {len(body)} here.")


def _parse(head: memoryview) -> protocol.InferRequest:
    """The protocol's Python clients write NaN for a missing value."""
    return bodies.validate(protocol.InferRequest, parsing.loads(head, "data", allow_nan=True))


def _respond(stored: Stored, asked: protocol.InferRequest, binary: memoryview) -> Response:
    offered, settings = _outputs(stored), asked.parameters
    wanted = {output.name: output.parameters.binary_data for output in asked.outputs} or dict.fromkeys(offered)
    if unknown := [name for name in wanted if name not in offered]:
        raise InputError(f"outputs names {format_list(unknown)}, but this model has {format_list(offered, 20)}.")
    rows = tensors.rows_of(asked.inputs, binary, stored.model.encoding.features, stored.model.series)
    include = {include for name in wanted for include in offered[name].include}
    results, notes = project(
        stored.model, rows, include, stored.clustering, settings.false_alarm_rate, coverage=settings.coverage
    )
    outputs = [
        tensors.output(name, results[name], settings.binary_data_output if as_binary is None else as_binary)
        for name, as_binary in wanted.items()
    ]
    answer = {
        "model_name": stored.name,
        "model_version": str(stored.version),
        "id": secrets.token_hex(8) if asked.id is None else asked.id,
        "parameters": {"map_id": stored.id} | ({"notes": " ".join(notes)} if notes else {}),
        "outputs": [tensor for tensor, _ in outputs],
    }
    if all("data" in tensor for tensor, _ in outputs):
        return json_response(answer)
    head = to_json(answer)
    content = b"".join([head, *(data for _, data in outputs)])
    return Response(content, headers={JSON_LENGTH: str(len(head))}, media_type=_BINARY)


class _Output(NamedTuple):
    include: tuple[str, ...]
    datatype: protocol.Datatype


_OUTPUTS: WeakKeyDictionary[Stored, dict[str, _Output]] = WeakKeyDictionary()


def _outputs(stored: Stored) -> dict[str, _Output]:
    """Every field that the map can give, found by asking it about no rows."""
    if stored not in _OUTPUTS:
        outputs: dict[str, _Output] = {}
        for include in [(), *zip(INCLUDES)]:
            with contextlib.suppress(InputError):
                for name, values in project(stored.model, [], include, stored.clustering).results.items():
                    outputs.setdefault(name, _Output(include, tensors.datatype_of(values)))
        _OUTPUTS[stored] = outputs
    return _OUTPUTS[stored]
