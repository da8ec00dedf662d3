"""The explorer in real Chromium, as a user works it."""

import csv
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.mapping import codebook, people, train, unique, upload

pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed"),
    pytest.mark.parametrize("backend", ["sqlite"], indirect=True),
]
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)> it's $(touch ran) `touch ran`"
KEY, READ_KEY = "an-admin-key-of-some-length", "a-read-key-of-some-length"


@pytest.fixture(scope="module")
def browser():
    """One window, kept open by a blank tab, since each new one is slow. The explorer keeps nothing beyond a tab."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        context = chromium.new_context(permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce")
        context.new_page()
        yield context


@contextmanager
def visiting(browser, address, refusals=()):
    """A page that must log no error, but for the statuses in `refusals`, and must ask nothing of another site."""
    faults, site = [], "/".join(address.split("/")[:3])
    expected = tuple(f"Failed to load resource: the server responded with a status of {status}" for status in refusals)
    with browser.new_page() as page:
        page.set_default_timeout(60_000)
        page.on(
            "console", lambda line: line.type != "error" or line.text.startswith(expected) or faults.append(line.text)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(site) or faults.append(sent.url))
        page.goto(address)
        yield page
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose_file(page, name, content):
    if isinstance(content, pa.Table):
        pyarrow.csv.write_csv(content, file := pa.BufferOutputStream())
        content = file.getvalue().to_pybytes()
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def drop_file(page, name, text):
    carrying = "([name, text]) => { const it = new DataTransfer(); it.items.add(new File([text], name)); return it; }"
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(carrying, [name, text])})


def downloaded(page):
    with page.expect_download() as download:
        press(page, "Download rows with groups")
    with download.value.path().open(newline="") as file:
        return list(csv.DictReader(file))


def copied_command(page):
    press(page, "Copy as curl")
    page.get_by_role("button", name="Copy", exact=True).first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    page.keyboard.press("Escape")
    return page.evaluate("navigator.clipboard.readText()")


def answer_to(command, folder, **environment):
    environment = {"PATH": os.environ["PATH"], **environment}
    return json.loads(subprocess.run(["sh", "-c", command], cwd=folder, env=environment, capture_output=True).stdout)


def colours(page):
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def test_from_upload_to_download(browser, api, tmp_path):
    table, name = people().rename_columns({"a": MARKUP}), unique("it's 100% #1?")
    with visiting(browser, api.root) as page:
        choose_file(page, f"{name}.csv", table)
        expect(page.get_by_label(f"Role of {MARKUP}")).to_have_value("features")
        expect(page.get_by_label("Role of label")).to_have_value("label")
        page.get_by_label("Role of c", exact=True).select_option("Left out")
        page.get_by_text("The defaults suit most tables").click()
        page.get_by_label("Size").fill("3")
        page.get_by_label("Lattice").select_option("rect")
        press(page, "Make the map")

        expect(page.get_by_role("heading", name="3 groups")).to_be_visible()
        [made] = api.ok("GET", "/maps", params={"name": name})["items"]
        assert (made["features"], made["members"], made["spec"]["map"]["lattice"]) == ([MARKUP, "b", "shop"], 3, "rect")
        expect(page.get_by_text(api.ok("GET", f"/maps/{made['id']}/metrics")["verdict"])).to_be_visible()
        expect(page.locator(".trait", has_text=MARKUP).first).to_be_visible()

        seen = {colours(page)}
        for layer in ("A column", "Labels", "Row counts", "Distances", "Agreement", "Folds"):
            press(page, layer)
            expect(page.get_by_role("button", name=layer, pressed=True)).to_be_visible()
            seen.add(colours(page))
        assert len(seen) == 7

        press(page, "Place new rows")
        page.get_by_label(MARKUP).fill("500")
        page.get_by_label("shop").fill("north")
        press(page, "Place the row")
        expect(page.locator(".landing")).to_contain_text(re.compile("An anomaly.*onerror"))
        results = answer_to(copied_command(page), tmp_path)["results"]
        expect(page.locator(".landing")).to_contain_text(f"on unit {results['unit'][0]}")
        assert not list(tmp_path.iterdir())

        press(page, "Explore")
        press(page, "Fewer groups")
        expect(page.get_by_role("heading", name="2 groups")).to_be_visible()
        page.get_by_label("Name of group 1").fill("<b>few</b>")
        page.get_by_label("Name of group 0").fill("many")
        rows = downloaded(page)
        assert [row["id"] for row in rows] == table["id"].to_pylist()
        assert {(row["cluster"], row["cluster_name"]) for row in rows} == {("0", "many"), ("1", "<b>few</b>")}
        assert [float(row[MARKUP]) for row in rows] == table[MARKUP].to_pylist()

        page.reload()
        expect(page.get_by_label("Name of group 1")).to_have_value("<b>few</b>")
        expect(page.get_by_role("button", name="Folds", pressed=True)).to_be_visible()
        assert page.locator("main img").count() == 0


def test_the_example_by_keyboard_in_a_narrow_window(browser, api):
    def tab_to(page, target):
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    with visiting(browser, api.root) as page:
        page.set_viewport_size({"width": 360, "height": 700})
        for name in ("Try the example", "Make the map"):
            tab_to(page, page.get_by_role("button", name=name))
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.keyboard.press("Enter")
        tab_to(page, page.locator("canvas"))
        page.keyboard.press("ArrowRight")
        unit = int(re.search(r"Unit (\d+)", page.locator(".tooltip").inner_text())[1])
        page.keyboard.press("ArrowRight")
        expect(page.locator(".tooltip")).to_contain_text(f"Unit {unit + 1} ")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=f"Rows on unit {unit + 1}")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_table_lands_on_a_graph_with_its_anomalies_marked(browser, api):
    ref = train(api, upload(api, people()), fusion={"method": "voronoi"})
    odd = {"id": 1234567890123456789, "a": 10.0, "b": 0.0, "c": -90.0, "shop": "north"}
    unit = api.ok("POST", f"/maps/{ref}/project", json={"rows": [odd]})["results"]["unit"][0]
    with visiting(browser, f"{api.root}/#/maps/{ref}?tab=place") as page:
        expect(page.locator("canvas")).to_be_visible()
        before = colours(page)
        drop_file(page, "next.json", json.dumps([odd]))
        expect(page.locator("dt:has-text('Anomalies') + dd")).to_have_text("1(100%)")
        assert colours(page) != before
        page.goto(f"{page.url}&unit={unit}")
        expect(page.locator(".unit tbody tr")).to_contain_text([re.compile("Anomaly in c.*1234567890123456789")])
        assert [row["is_anomaly"] for row in downloaded(page)] == ["true"]

        press(page, "Quality")
        msqe = api.ok("GET", f"/maps/{ref}/metrics")["holdout"]["single"]["msqe"]
        shown = page.get_by_role("row", name="MSQE").locator("td").last.inner_text()
        assert float(shown) == pytest.approx(msqe, rel=0.01)
        press(page, "Plots")
        page.locator(".picture img").evaluate("image => image.decode()")


def test_rows_that_form_one_cluster_open_in_segments(browser, api):
    a, b = np.random.default_rng(0).normal(size=(2, 300))
    ref = train(api, upload(api, pa.table({"a": a, "b": b})))
    with visiting(browser, f"{api.root}/#/maps/{ref}") as page:
        expect(page.get_by_role("heading", name="5 groups")).to_be_visible()
        expect(page.get_by_text("no clear gaps")).to_be_visible()
        assert {row["cluster"] for row in downloaded(page)} == set("01234")


def test_a_refused_file_is_read_again_with_an_override(browser, api):
    content = b"a,b\n" + b"".join(b"%d.5,%d\n" % (row, row % 7) for row in range(100)) + b"lost,3\n"
    with visiting(browser, api.root, refusals=[422]) as page:
        choose_file(page, "strays.csv", content)
        expect(page.get_by_role("alert")).to_have_text(api.refused(422, "POST", "/datasets", content=content))
        page.get_by_label("Missing").fill("lost")
        press(page, "Read strays.csv again")
        expect(page.get_by_text("101 rows and 2 columns")).to_be_visible()


def test_an_alias_moves_and_an_imported_map_shows(browser, api):
    name = unique()
    codebook(api, name, 0, 1, 2)
    codebook(api, name, 0, 10, 20)
    api.ok("PUT", f"/maps/{name}/aliases/live", json={"version": 1})
    with visiting(browser, f"{api.root}/#/maps?name={name}") as page:
        press(page, "Aliases of version 2")
        press(page, "Point it here")
        expect(page.get_by_role("row", name="Version 2")).to_contain_text("live")
        assert api.ok("GET", f"/maps/{name}@live")["version"] == 2
        press(page, f"Delete {name}@1")
        press(page, "Delete it")
        expect(page.get_by_role("link", name="Version 1")).to_be_hidden()
        page.get_by_role("link", name="Version 2").click()
        page.locator("canvas").hover()
        expect(page.locator(".tooltip dd")).to_have_text("10")


def test_a_codebooks_labels_show_without_hits(browser, api):
    made = api.ok("POST", "/maps/import", content="1 rect 2 1 gaussian\n0 low\n1 high\n", params={"name": unique()})
    with visiting(browser, f"{api.root}/#/maps/{made['id']}?view=labels") as page:
        expect(page.locator(".swatches li")).to_have_text(["high", "low"])


def test_a_study(browser, api):
    with visiting(browser, f"{api.root}/#/datasets/{upload(api, people(60))}") as page:
        page.get_by_text("Compare methods").click()
        for unwanted in ("10", "20", "voronoi", "consensus"):
            page.get_by_label(unwanted, exact=True).uncheck()
        press(page, "Start the study")
        expect(page.get_by_role("row", name="euclidean")).to_have_count(2)
        page.locator(".picture img").evaluate("image => image.decode()")


def test_keys_and_cancelling(browser, api_with, tmp_path):
    with api_with(admin_keys=KEY, read_keys=READ_KEY) as api, visiting(browser, api.root, refusals=[401, 403]) as page:
        page.get_by_label("Key", exact=True).fill("a wrong one")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text(api.refused(401, "GET", "/maps"))
        page.get_by_label("Key", exact=True).fill(READ_KEY)
        page.keyboard.press("Enter")
        press(page, "Try the example")
        expect(page.get_by_role("alert")).to_contain_text("admin key")
        press(page, "Key")
        page.get_by_label("Key", exact=True).fill(KEY)
        page.keyboard.press("Enter")
        press(page, "Try the example")
        expect(page.get_by_label("Role of age")).to_be_visible()
        command = copied_command(page)
        assert KEY not in command + page.url
        assert answer_to(command, tmp_path, SOMFUSE_KEY=KEY)["status"] == "queued"
        press(page, "Make the map")
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        press(page, "Cancel")
        expect(page.get_by_text("Cancelled")).to_be_visible()


def test_the_reference_needs_no_other_site(browser, api):
    with visiting(browser, f"{api.root}/docs") as page:
        page.get_by_text("Plot Map").click()
        expect(page.get_by_placeholder("ref")).to_have_value("customers")
    assert "default-src 'self'" in api.get(f"{api.root}/").headers["content-security-policy"]
    api.refused(404, "GET", f"{api.root}/static/..%2Froutes.py")


def test_the_references_examples_work_as_they_stand(browser, api):
    def execute(page, operation):
        section = page.locator(f"[id*='-{operation}_api']")
        section.locator(".opblock-summary-control").click()
        section.get_by_role("button", name="Try it out").click()
        with page.expect_response(lambda answer: "/api/v1/" in answer.url and "limit=1" not in answer.url) as answered:
            section.get_by_role("button", name="Execute").click()
        assert answered.value.ok, answered.value.text()
        return answered.value.json()

    with visiting(browser, f"{api.root}/docs") as page:
        dataset, job = execute(page, "upload_dataset"), execute(page, "submit_job")
        assert (job["request"]["dataset_id"], api.ended(job)["status"]) == (dataset["id"], "succeeded")
        assert execute(page, "get_job")["id"] == job["id"]
        assert len(execute(page, "project")["results"]["unit"]) == 1
