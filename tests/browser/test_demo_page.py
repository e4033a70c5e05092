"""The real bot and a real pool, used through the chat page."""

import pytest
from playwright.sync_api import expect

from poolbot_sandbox.demo import start_demo
from poolbot_sandbox.slack import OPERATOR, VIEWER

pytestmark = pytest.mark.slow


def test_a_drain_by_clicking(page):
    expect.set_options(timeout=30_000)
    with start_demo(lambda _: None) as demo:
        page.goto(demo.slack.page_url)
        page.select_option("#user", OPERATOR.id)
        page.locator(".suggestion", has_text="why").first.click()
        expect(page.locator(".message.bot").last).to_contain_text("removed by the job's own PeriodicRemove")
        page.locator(".suggestion", has_text="drain wn2 kernel update").click()
        expect(page.locator(".message.bot").last).to_contain_text("will kill no job")

        page.select_option("#user", VIEWER.id)
        expect(page.locator(".message.bot")).to_have_count(1)  # the operator's `why` was for their eyes only
        page.get_by_role("button", name="Confirm").click()
        expect(page.locator(".message.bot").last).to_contain_text("needs the operator role")
        page.select_option("#user", OPERATOR.id)
        page.get_by_role("button", name="Confirm").click()
        expect(page.locator(".message.bot").last).to_contain_text("wn2 is closed: 4 jobs are still running")
        assert not demo.slack.rejections
