"""The JSON objects of the Open Inference Protocol. Clients add fields of their own, so unknown ones are let through."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidatorFunctionWrapHandler, WrapValidator

from somfuse.prediction.projection import COVERAGE, FALSE_ALARM_RATE
from somfuse_service.http.parsing import LongArray
from somfuse_service.maps.asking import Coverage, FalseAlarmRate
from somfuse_service.maps.names import Name

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
Size = Annotated[int, Field(ge=0, lt=2**31)]


def _unless_long(data: object, validate: ValidatorFunctionWrapHandler) -> object:
    return data if isinstance(data, LongArray) else validate(data)


class InputParameters(BaseModel):
    binary_data_size: Size | None = None


class InputTensor(BaseModel):
    name: str = Field(description="The name of a feature. A lone tensor of whole rows may have any")
    shape: list[Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters = InputParameters()
    data: Annotated[list[Any] | None, WrapValidator(_unless_long)] = Field(
        None, description="The values, row after row, flat or nested; null where missing"
    )


class OutputParameters(BaseModel):
    binary_data: bool | None = None


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters = OutputParameters()


class InferParameters(BaseModel):
    binary_data_output: bool = False
    clustering: Name | None = None
    false_alarm_rate: FalseAlarmRate = FALSE_ALARM_RATE
    coverage: Coverage = COVERAGE


class InferRequest(BaseModel):
    id: str | None = None
    parameters: InferParameters = InferParameters()
    inputs: list[InputTensor] = Field(min_length=1)
    outputs: list[RequestedOutput] = Field([], description="All of the model's by default")


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[int | float | str | None]


class InferResponse(BaseModel):
    model_name: str
    model_version: str
    id: str
    parameters: dict[str, str] = Field(description="`map_id`, and `notes` on the rows if there are any")
    outputs: list[OutputTensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(BaseModel):
    name: str
    ready: bool


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class Error(BaseModel):
    error: str
