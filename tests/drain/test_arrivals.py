"""Which schedds that do not answer could still start a job during a peaceful stop."""

from types import SimpleNamespace

import pytest

from poolbot.ads.node import Daemon, Node
from poolbot.condor.failures import CallFailed, explain
from poolbot.drain.arrivals import Arrivals
from poolbot.reply.errors import DaemonDead


def arrivals_despite(failure):
    def jobs(schedd, *_):
        raise explain(schedd, CallFailed(failure))

    listed = SimpleNamespace(refilling=False, schedds={"ap1": Daemon("schedd", "ap1", "<ap1>")})
    return Arrivals(SimpleNamespace(jobs=jobs), listed).with_own_retirement(Node("wn1", []))


def test_a_schedd_whose_port_is_closed_starts_nothing():
    assert arrivals_despite("Failed to connect: Connection refused") == []


@pytest.mark.parametrize("cause", ["No route to host", "Network is unreachable"])
def test_a_schedd_that_is_out_of_reach_may_be_running(cause):
    with pytest.raises(DaemonDead):
        arrivals_despite(f"Failed to connect: {cause}")
