import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.support import PATIENCE, ActedSource, RunningServer

_OWN = "http://127.0.0.1:", "http://tidings.test:"
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP tidings.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def server(store, caplog):
    started = RunningServer(store).start()
    yield started
    started.stop()
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture
def shop(store):
    return ActedSource(store, "shop", project="retail")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium: apt-get install chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def page(browser, server, monkeypatch):
    """A tab in Los Angeles. A script error, a breach of the content policy or an outside request fails the test."""
    monkeypatch.setattr("tidings.web.watching._LOOKS_PER_SOURCES", 1)
    faults = []
    with browser.new_context(base_url=server.url, timezone_id="America/Los_Angeles", locale="en-GB") as context:
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on("console", lambda line: "Cannot read properties" in line.text and faults.append(line.text))
        context.on("request", lambda request: request.url.startswith(_OWN) or faults.append(request.url))
        yield context.new_page()
    assert faults == []
