"""The explorer in real Chromium, on one service and a few maps that the tests share."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.explorer.browsing import SECONDS, visiting
from tests.service.mapping import people, train, unique, upload

expect.set_options(timeout=1000 * SECONDS)


@pytest.fixture(scope="package")
def browser():
    """One window, kept open by a blank tab, since each new one is slow."""
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        context = launched.new_context(permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce")
        context.new_page()
        yield context


@pytest.fixture
def visit(browser, api):
    """`visit("maps/customers")` opens that page of the explorer in a new tab."""
    with ExitStack() as tabs:
        yield lambda place="", **options: tabs.enter_context(visiting(browser, f"{api.root}/#/{place}", **options))


@pytest.fixture(scope="session")
def people_table(api):
    return upload(api, people(), name=unique("people"))


@pytest.fixture(scope="session")
def people_map(api, people_table):
    """No test changes this one."""
    return train(api, people_table)


@pytest.fixture
def own_map(api, people_table):
    """The name of a new map."""
    train(api, people_table, name=(name := unique()))
    return name
