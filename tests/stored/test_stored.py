"""What users stored with any released format opens whole, and answers as it did."""

import json
import lzma
import sqlite3
import subprocess
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest

from somfuse import from_json, to_json
from somfuse_service.db.engine import Database
from somfuse_service.db.migrations import migrate
from tests.service import cluster
from tests.service.harness import Deployment, empty_database
from tests.service.mapping import train
from tests.stored.make import answer_of_map

HERE = Path(__file__).parent


def unpacked(folder, name):
    return lzma.decompress((folder / f"{name}.xz").read_bytes())


def assert_holds(found, kept, where="answers"):
    """An answer may have gained fields, and its floats may differ as those of another CPU do."""
    if isinstance(kept, dict):
        for name in kept:
            assert_holds(found[name], kept[name], f"{where}.{name}")
    elif isinstance(kept, list):
        for place, pair in enumerate(zip(found, kept, strict=True)):
            assert_holds(*pair, f"{where}[{place}]")
    else:
        assert found == (pytest.approx(kept, rel=1e-5, abs=1e-5) if isinstance(kept, float) else kept), where


def without_what_changed_since_format_2(answer):
    """Residuals and imputed values have a new method. A profile has gained the label, and shows other levels."""
    if isinstance(answer, list):
        return [without_what_changed_since_format_2(each) for each in answer]
    if not isinstance(answer, dict):
        return answer
    found = {}
    for name, value in answer.items():
        if name.startswith(("residual.", "imputed.", "cause")):
            found[name] = [each is None for each in value]
        elif name == "profile":
            found[name] = [trait for trait in value if trait["level"] is None]
        else:
            found[name] = without_what_changed_since_format_2(value)
    return found


def restore(dump, url):
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(dump)
    else:
        command = [cluster.programs() / "psql", "--set=ON_ERROR_STOP=1", "--single-transaction", url]
        subprocess.run(command, input=dump, stdout=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
@pytest.mark.parametrize("folder", sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def test_a_kept_database_and_its_exports_answer_as_they_did(folder, backend, tmp_path):
    kept = json.loads(unpacked(folder, f"{backend}.json"))
    comparable = without_what_changed_since_format_2 if folder.name == "format-2" else lambda answer: answer
    with empty_database(backend, tmp_path) as url, closing(Deployment(url, tmp_path)) as deployment:
        restore(unpacked(folder, f"{backend}.dump"), url)
        api = deployment.serve()
        for path, answer in kept["paths"].items():
            assert_holds(api.ok("GET", path), answer, path)
        for ref, map in kept["maps"].items():
            copy = api.ok("POST", "/maps/import", params={"name": "copy"}, content=map["export"])
            for asked, question in product([ref, copy["id"]], map["questions"]):
                found = answer_of_map(api, asked, question)
                assert_holds(comparable(found), comparable(question["answer"]), f"{ref} {question['path']}")
        assert api.ended(kept["unfinished"])["status"] == "succeeded"
        train(api, kept["dataset_id"], start_from="people@consensus")
        assert api.ok("GET", "/maps/people")["version"] == len(kept["maps"]) + 1


def test_the_dots_of_format_2_leave_the_database_and_its_exports(tmp_path):
    folder, path = HERE / "format-2", tmp_path / "somfuse.db"
    path.write_bytes(unpacked(folder, "sqlite.dump"))
    with closing(sqlite3.connect(path)) as connection:
        (dots,) = connection.execute("SELECT npy FROM map_arrays WHERE name = 'scatter.on_plane'").fetchone()
    assert dots[-200:] in path.read_bytes()
    database = Database(f"sqlite:///{path}")
    migrate(database)
    database.engine.dispose()
    assert dots[-200:] not in path.read_bytes()
    export = json.loads(unpacked(folder, "sqlite.json"))["maps"]["people@consensus"]["export"].encode()
    assert b"on_plane" in export
    assert b"on_plane" not in to_json(from_json(export))
