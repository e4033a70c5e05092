"""Whole journeys with buttons alone, on a desktop and on a phone. Screenshots are left in each test's folder."""

from itertools import count

import pytest
from playwright.sync_api import expect

from poolbot.classads.expr import expression
from poolbot_sandbox.slack import OPERATOR


class Screen:
    def __init__(self, page, folder):
        self.page, self._folder, self._shots = page, folder, count(1)

    def open(self, slack):
        self.page.goto(slack.page_url)
        self.page.select_option("#user", OPERATOR.id)

    def go(self, place):
        self.page.locator(".place", has_text=place).click()

    def read(self, words, then=""):
        """Finds the message, and checks that its answer and that button fit the screen together. Returns the button."""
        message = self.page.locator(".message.bot", has_text=words).last
        button = message.get_by_role("button", name=then).first
        expect(button if then else message).to_be_visible()
        message.evaluate("element => element.scrollIntoView()")
        self.shoot()
        expect(message.locator(".prose").first).to_be_in_viewport(ratio=0.99)
        if then:
            expect(button).to_be_in_viewport(ratio=0.99)
        return button

    def shoot(self):
        self.page.screenshot(path=self._folder / f"{next(self._shots)}.png")
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(params=[(1100, 800), (400, 740)], ids=["desktop", "phone"])
def screen(request, page, tmp_path):
    expect.set_options(timeout=20_000)
    page.set_viewport_size(dict(zip(("width", "height"), request.param, strict=True)))
    return Screen(page, tmp_path)


def test_from_an_alert_to_its_cause_its_remedy_and_its_end(fake_chat, screen):
    fake = fake_chat(defrag=True, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 60")
    nodes = [fake.pool.add_node(f"wn{number}", cpus=8) for number in (1, 2)]
    fake.poll()
    for node in nodes * 4:
        node.start_job(age=7200, PeriodicRemove=expression("JobStatus == 1 && NumJobStarts > 0"))
    fake.poll()
    assert fake.pool.defrag.cycle() == nodes
    fake.poll()
    fake.poll()
    screen.open(fake.slack)

    screen.read("Jobs are being destroyed", "Show jobs").click()
    screen.read("on record in the last", "Why").click()
    screen.read("PeriodicRemove")
    screen.read("Jobs are being destroyed", "Plan mass-eviction runbook").click()
    screen.read("It evicts no job", "Confirm").click()
    screen.read("mass-eviction")
    for _ in range(3):
        fake.poll()
    screen.read("mass-eviction is done:")
    screen.read("operator confirmed defrag pause", "Show jobs")
    screen.go("poolbot")
    expect(screen.page.locator("#home")).to_contain_text("Paused by")
    screen.shoot()
    screen.go("pool-ops")
    fake.poll(3600)
    screen.read("It was: Jobs are being destroyed")
    assert (fake.pool.defrag.cycle(), fake.slack.rejections) == ([], [])


def test_a_maintenance_from_home_to_reopening(fake_chat, screen):
    fake, page = fake_chat(), screen.page
    node = fake.pool.add_node("wn1", "cordon")
    job = node.start_job()
    fake.poll()
    screen.open(fake.slack)

    screen.go("poolbot")
    page.locator("#home").get_by_role("button", name="maintenance").click()
    page.locator("#modal input").first.fill("wn1")
    screen.shoot()
    page.locator("#modal .primary").click()
    expect(page.locator("#modal")).to_contain_text("It is posted in the channel")
    page.locator("#modal").get_by_role("button", name="Close").click()
    screen.go("pool-ops")
    screen.read("It evicts no job", "Confirm").click()
    screen.read("maintenance", "Pause")
    fake.poll()
    screen.read("1 job left", "Pause")
    job.finish()
    fake.poll()
    fake.poll()
    screen.go("poolbot")
    expect(page.locator("#home")).to_contain_text("waiting for a person")
    screen.shoot()
    screen.go("pool-ops")
    screen.read("empty, and yours", "Continue").click()
    screen.read("maintenance is running")
    fake.poll()
    fake.poll()
    screen.read("maintenance is done:")
    assert node.takes_jobs()
    expect(page.locator(".message.bot .button")).to_have_count(0)
    expect(page.locator(".message.bot").first).not_to_contain_text("closed and empty")
