import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


# Playwright keeps an event loop running in this thread, which would break asyncio.run in later modules' tests.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "The browser tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-gpu", "--no-first-run"])


@pytest.fixture
def page(browser):
    """A blank tab the size of the README's screenshot. An uncaught script error fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1100, "height": 800}, locale="en-US") as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert errors == []
