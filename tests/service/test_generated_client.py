"""The OpenAPI document, as openapi-python-client reads it. SOMFUSE_TEST_CLIENTS names a Python that has that."""

import os
import subprocess

import pytest

MAIN_JOB = """
import io, sys
from generated import Client
from generated.api.datasets import upload_dataset_api_v1_datasets_post as upload
from generated.api.jobs import submit_job_api_v1_jobs_post as submit
from generated.api.maps import project_api_v1_maps_ref_project_post as project
from generated.models import Ensemble, RowsToProject as Rows, TrainRequest
from generated.types import File

client = Client(sys.argv[1], raise_on_unexpected_status=True, timeout=120, httpx_args={"trust_env": False})
table = "a,b\\n" + "".join(f"{n / 2},{n % 7}\\n" for n in range(30))
dataset = upload.sync(client=client, body=File(io.BytesIO(table.encode())))
job = submit.sync(client=client, body=TrainRequest("train", dataset.id, ensemble=Ensemble(size=2)), wait=60)
print(len(project.sync(job.result.map_id, client=client, body=Rows([[1, 2], [3, 4]])).results["unit"]))
"""


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_the_main_job_runs_through_a_generated_client(api, tmp_path):
    python = os.environ.get("SOMFUSE_TEST_CLIENTS") or pytest.skip("SOMFUSE_TEST_CLIENTS is not set")
    (tmp_path / "openapi.json").write_bytes(api.get(f"{api.root}/openapi.json").content)
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = ["--path=openapi.json", "--config=config.yml", "--meta=none", "--output-path=generated"]
    subprocess.run([python, "-m", "openapi_python_client", "generate", *options], cwd=tmp_path, check=True)
    assert subprocess.check_output([python, "-c", MAIN_JOB, api.root], cwd=tmp_path) == b"2\n"
