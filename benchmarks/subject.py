"""A table and its map, at hand through every interface, for `everything` to time."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet

import somfuse
from somfuse_client import Client, Map
from tests.service.harness import Api

Work = Callable[[], Any]
Interfaces = dict[str, Work]
SOMFUSE = Path(sys.executable).with_name("somfuse")
CLIENT = "SQLite, client"


class Megabytes(float):
    """The peak memory of a command."""


@dataclass
class Subject:
    """The map is trained by `spec` in the library and in each service, where it is called `name`."""

    table: pa.Table
    folder: Path
    apis: dict[str, Api]
    name: str = "timed"
    spec: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.file, self.map_file = self.folder / f"{self.name}.parquet", self.folder / f"{self.name}.json"
        pyarrow.parquet.write_table(self.table, self.file)
        self.model = somfuse.fit(self.table, somfuse.Spec(**self.spec))
        self.map_file.write_bytes(somfuse.to_json(self.model))
        self.ids = {api: upload(api, self.file) for api in self.apis.values()}
        for api in self.apis.values():
            self.job(api, "train", name=self.name, **self.spec)
        self.client = Client(self.apis["SQLite"].root, progress=False, trust_env=False)
        self.map = self.client.map(self.name)

    def variant(self, name: str, table: pa.Table, **spec: Any) -> Self:
        return type(self)(table, self.folder, self.apis, name, spec)

    @cached_property
    def is_numeric(self) -> bool:
        return "id" not in self.table.column_names

    def job(self, api: Api, kind: str, **request: Any) -> None:
        job = api.ok("POST", "/jobs", json={"kind": kind, "dataset_id": self.ids[api], **request}, params={"wait": 100})
        while job["status"] in ("queued", "running"):
            job = api.ended(job)
        assert job["status"] == "succeeded", job

    def served(self, call: Callable[[Api], Any], how: str = "") -> Interfaces:
        return {f"{name}, {how}" if how else name: partial(call, api) for name, api in self.apis.items()}

    def asked(
        self,
        path: str,
        library: Work | None = None,
        client: Callable[[Map], Any] | None = None,
        method: str = "GET",
        **request: Any,
    ) -> Interfaces:
        """A route of the map, with the calls that do the same in the library and in the client."""
        served = self.served(lambda api: api.request(method, f"/maps/{self.name}{path}", **request).raise_for_status())
        interfaces = {"library": library, **served, CLIENT: client and partial(client, self.map)}
        return {name: work for name, work in interfaces.items() if work}


def upload(api: Api, path: Path) -> str:
    with path.open("rb") as file:
        return api.ok("POST", "/datasets", content=file)["id"]


def command(*arguments: Any) -> Megabytes:
    """GNU time reports on the command alone, where our own wait would include the memory of this process."""
    done = subprocess.run(["time", "-f", "%M", SOMFUSE, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Megabytes(int(done.stderr.split()[-1]) * 1024 / 1e6)
