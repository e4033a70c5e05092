"""Whose policy explains an eviction, in a pool with two negotiators."""

import pytest

from poolbot.ads.job_id import JobId
from tests.fake.host import Host
from tests.fake.manager import Negotiator


@pytest.mark.parametrize("both_listed", [True, False])
@pytest.mark.parametrize(
    ("first_serves", "policy"), [('Machine != "wn2.pool.test"', "negotiator:cm2.pool.test"), ("", "")]
)
def test_one_that_is_unlisted_does_not_leave_its_nodes_to_the_other(fake_site, both_listed, first_serves, policy):
    fake = fake_site(manager_config=f"NEGOTIATOR_SLOT_CONSTRAINT = {first_serves}")
    second = Host(fake.pool.world, "cm2", [Negotiator], ['NEGOTIATOR_SLOT_CONSTRAINT = Machine == "wn2.pool.test"'])
    second.boot()
    node = fake.pool.add_node("wn2")
    job = node.start_job()
    fake.poll()
    if not both_listed:
        second.shut_down()
    node.drain()
    fake.poll()
    (stored,) = fake.site.history.runs.of_job(JobId.parse(job.id))
    assert stored.evidence.negotiator == policy
