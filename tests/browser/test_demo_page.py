"""The real bot and a real pool, used through the chat page."""

import pytest
from playwright.sync_api import expect

from poolbot_sandbox.demo import start_demo
from poolbot_sandbox.slack import OPERATOR, VIEWER

pytestmark = pytest.mark.slow


def test_a_drain_by_clicking(page):
    def said(text):
        """Not always last, since the demo's broken nodes raise alerts."""
        return page.locator(".message.bot", has_text=text).last

    expect.set_options(timeout=30_000)
    with start_demo(lambda _: None) as demo:
        page.goto(demo.slack.page_url)
        page.select_option("#user", OPERATOR.id)
        page.locator(".suggestion", has_text="why").first.click()
        expect(said("removed by the job's own PeriodicRemove")).to_be_visible()
        page.locator(".suggestion", has_text="drain wn2 kernel update").click()
        expect(said("will kill no job")).to_be_visible()

        page.select_option("#user", VIEWER.id)
        expect(said("removed by the job's own PeriodicRemove")).to_have_count(0)  # for the operator's eyes only
        page.get_by_role("button", name="Confirm").click()
        expect(said("needs the operator role")).to_be_visible()
        page.select_option("#user", OPERATOR.id)
        page.get_by_role("button", name="Confirm").click()
        expect(said("wn2 is closed: 4 jobs are still running")).to_be_visible()
        assert not demo.slack.rejections
