import pytest

from tests.report.browsers import Chromium, running_firefox
from tests.tools import require

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda problem: problems.append(problem))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda asked: asked.is_navigation_request() or problems.append(asked.url))
    yield page
    page.close()
    assert not problems


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("firefox")) as window:
        yield window


@pytest.fixture(params=["chromium", "firefox"])
def window(request):
    """A `browsers.Window` in each browser. An error or a message in its console fails the test."""
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("page"))
        return
    window = request.getfixturevalue("firefox")
    window.problems.clear()
    yield window
    assert not window.problems
