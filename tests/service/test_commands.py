import io
import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import somfuse
from somfuse_service import cli

SOMFUSE = [Path(sys.executable).with_name("somfuse")]
CUSTOMERS = Path(cli.__file__).parent / "web/static/customers.csv"
SPEC = {"map": {"rows": 6, "cols": 8}, "ensemble": {"size": 3}, "seed": 4}


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `somfuse` in an empty folder, and gives its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["somfuse", *map(str, arguments)])
        cli.main()
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def som():
    return somfuse.FusedSOM(**SPEC).fit(pd.read_csv(CUSTOMERS))


@pytest.fixture(scope="module")
def saved(som, tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "customers.json"
    som.save(path)
    return path


def test_train_writes_the_map_and_prints_the_verdict(command, monkeypatch):
    monkeypatch.delattr("somfuse.io.reading.Reading.table")  # a file need not fit in memory
    Path("spec.json").write_text(json.dumps({"map": {"rows": 2, "lattice": "rect"}, "ensemble": {"size": 2}}))
    output, notes = command(
        "train",
        CUSTOMERS,
        "--spec",
        "spec.json",
        "--rows",
        5,
        "--ignore",
        "age",
        "--plot",
        "a.svg",
        "--report",
        "a.html",
    )
    model = somfuse.from_json(Path("customers.map.json").read_bytes())
    assert (model.spec.map.rows, model.spec.map.lattice, len(model.members)) == (5, "rect", 2)
    assert "age" not in model.encoding.features
    assert model.metrics.verdict in output
    assert "note: Column 'customer_id' is the id" in notes
    assert "%" not in notes
    assert "<svg" in Path("a.svg").read_text()
    assert "Mean age" in Path("a.html").read_text()


def test_train_shows_segments_where_the_rows_form_one_cluster(command):
    rows = np.random.default_rng(0).normal([40, 5_000], [10, 1_000], (300, 2))
    pd.DataFrame(rows, columns=["age", "pay\x1b[2J"]).to_csv("blob.csv", index=False)
    lines = command("train", "blob.csv").out.splitlines()
    assert "only slices" in lines[-1]
    found = pd.read_csv(io.StringIO(command("project", "blob.map.json", "blob.csv").out))
    told = [(int(line.split()[0]), re.search(r"age ([\d.]+)", line)) for line in lines[1:5]]
    ages = {cluster: float(age[1]) for cluster, age in told if age}
    assert len(ages) >= 2
    assert ages == pytest.approx(found.groupby("cluster")["age"].mean()[list(ages)].to_dict(), abs=2)
    assert "\x1b" not in "".join(lines)


def test_the_command_the_estimator_and_the_service_make_one_map(command, api, som, saved):
    command("train", CUSTOMERS, "--spec", json.dumps(SPEC), "-o", "map.json")
    dataset = api.ok("POST", "/datasets", content=CUSTOMERS.read_bytes())
    made = api.run(kind="train", dataset_id=dataset["id"], name="commands", **SPEC)["map_id"]
    Path("served.json").write_bytes(api.get(f"/maps/{made}/export", params={"format": "json"}).content)
    for path in ("map.json", "served.json"):
        loaded = somfuse.FusedSOM.load(path)
        np.testing.assert_array_equal(loaded.model_.map.codebook, som.model_.map.codebook)
        np.testing.assert_array_equal(loaded.predict(pd.read_csv(CUSTOMERS)), som.labels_)
    assert api.ok("POST", "/maps/import", params={"name": "commands"}, content=saved.read_bytes())["units"] == 48


def test_project_writes_the_rows_with_their_results(command, som, saved):
    rows = pd.read_csv(CUSTOMERS).assign(x=1, remark="=SUM(A1)")
    rows.to_csv("rows.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    output, notes = command("project", saved, "rows.csv")
    found = pd.read_csv(io.StringIO(output))
    assert list(found) == [
        *rows.rename(columns={"x": "input.x"}),
        "unit",
        "x",
        "y",
        "distance",
        "cluster",
        "cluster_probability",
    ]
    assert found["cluster"].tolist() == som.labels_.tolist()
    assert set(found["remark"]) == {"'=SUM(A1)"}
    assert "'input.x'" in notes
    command("project", saved, "rows.csv", "-o", "out.parquet", "--clusters", 2, "--include", "cluster,anomaly")
    found = pd.read_parquet("out.parquet")
    assert (set(found["cluster"]), found["p_value"].between(0, 1).all()) == ({0, 1}, True)


def test_a_map_goes_through_cod_and_starts_a_new_version(command, saved):
    command("train", CUSTOMERS, "--spec", json.dumps(SPEC), "--ignore", "channel", "--scale", "none", "-o", "map.cod")
    assert Path("map.cod").read_text().startswith("6 hexa 8 6")
    assert len(command("project", "map.cod", CUSTOMERS).out.splitlines()) == 801
    assert "units: 48" in command("train", CUSTOMERS, "--start-from", saved).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv", "absent.csv: No such file"),
        ("train .", "Is a directory"),
        ("train stray.csv -o kept.json", "--missing="),
        ("train few.csv", "few.map.json already exists"),
        ("train rows.csv --members many", "ensemble.size"),
        ("train rows.csv --spec {nope", "--spec is not valid JSON"),
        ('train rows.csv --spec {"ensembel":{}}', "ensembel"),
        ("train rows.csv --label colour -o kept.json", "'colour'"),
        ("train rows.csv --decimal ;", "decimal"),
        ("train rows.csv -o map.xlsx", "'.json', '.cod' and '.onnx'"),
        ("train rows.csv -o absent/map.json", "folder does not exist"),
        ("project kept.json rows.csv", "kept.json: The map is damaged"),
        ("project MAP rows.csv -o rows.csv", "would be overwritten"),
        ("project MAP few.csv -o rows.csv", "lack 'income'"),
        ("project MAP rows.csv --include colour", "the choices are"),
        ("project MAP rows.csv --clustering mine", "only 'auto'"),
    ],
)
def test_bad_input_ends_in_one_line_and_changes_no_file(command, capsys, saved, arguments, message):
    rows = pd.read_csv(CUSTOMERS)[:100]
    rows.to_csv("rows.csv", index=False)
    rows.drop(columns="income").to_csv("few.csv", index=False)
    rows.assign(income=["lots\nreally", *range(99)]).to_csv("stray.csv", index=False)
    Path("kept.json").write_text("{")
    Path("few.map.json").write_bytes(saved.read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit) as ended:
        command(*[saved if word == "MAP" else word for word in arguments.split()])
    assert message in ended.value.code
    assert "\n" not in ended.value.code
    assert tuple(capsys.readouterr()) == ("", "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_pipe_is_read_and_a_terminal_shows_progress(saved):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    arguments = [*SOMFUSE, "project", saved, "-"]
    done = subprocess.run(arguments, input=CUSTOMERS.read_bytes(), stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        shown = file.read(4096)
    assert b"Projecting:   0%" in shown
    assert len(done.stdout.splitlines()) == 801


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", *SOMFUSE, "train", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--start-from" in done.stdout
    assert not [name for name in ("numpy", "pydantic", "pyarrow", "tqdm") if name in done.stderr]


def test_several_files_are_stacked_for_training_and_projecting(command):
    frame = pd.read_csv(CUSTOMERS)
    frame[:100].to_csv("north.csv", index=False)
    frame[100:].iloc[:, ::-1].to_parquet("south.parquet", index=False)
    output, notes = command("train", "north.csv", "south.parquet", "--rows", 3, "--cols", 3)
    assert (f"Rows: {len(frame):,};" in output, "Stacked 2 files" in notes) == (True, True)
    assert "file" not in somfuse.from_json(Path("north.map.json").read_bytes()).encoding.features
    stacked, whole = (
        pd.read_csv(io.StringIO(command("project", "north.map.json", *files).out))
        for files in (["north.csv", "south.parquet"], [CUSTOMERS])
    )
    assert stacked["file"].tolist() == ["north.csv"] * 100 + ["south.parquet"] * (len(frame) - 100)
    assert stacked["unit"].tolist() == whole["unit"].tolist()
