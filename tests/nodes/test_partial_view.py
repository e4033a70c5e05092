"""When the collector's list is not taken for the whole pool."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from poolbot.classads.expr import Ad
from poolbot.drain.budget import require_budget
from poolbot.drain.settings import DrainSettings
from poolbot.nodes.collector import Collector
from poolbot.nodes.known import KnownNodes
from poolbot.reply.errors import Refused
from poolbot.store.database import Database
from poolbot.units import DAY
from tests.fake.clock import SetClock

NOW = 1_000_000


def slot(host, started=NOW - 5000):
    return Ad.of(MyType="Machine", Name=f"slot1@{host}", Machine=host, DaemonStartTime=started, TotalCpus=8)


def master(host, started=NOW - 5000, **children):
    return Ad.of(MyType="DaemonMaster", Name=host, Machine=host, DaemonStartTime=started, **children)


def manager(collector, started=None):
    return master("cm", started or collector - 3, COLLECTOR_StartTime=collector)


SETTLED = manager(NOW - 5000)


@pytest.fixture
def view_of(tmp_path):
    database = Database(tmp_path / "state/poolbot.db")

    def make(*ads, now=NOW):
        pool = SimpleNamespace(ads=lambda *_: list(ads))
        return (
            Collector(pool, SetClock(lambda: now), database, "StartJobs", 60, KnownNodes(database, 14 * DAY))
            .view()
            .read_all()
        )

    with closing(database):
        yield make


@pytest.mark.parametrize(
    ("ads", "cause"),
    [
        ([SETTLED, slot("a")], None),
        ([manager(NOW - 10), slot("a", NOW - 11), master("a", NOW - 11, STARTD_StartTime=NOW - 11)], None),
        ([manager(NOW - 10), slot("a")], "restart"),
        ([manager(NOW - 610), slot("a")], "restart"),
        ([manager(NOW - 901), slot("a")], None),
        ([manager(NOW - 10, NOW - 5000), slot("a", NOW - 5)], "restart"),
        ([Ad.of(MyType="Collector", MyCurrentTime=NOW - 10), slot("a")], "restart"),
        ([Ad.of(MyType="Collector", MyCurrentTime=NOW - 5000), slot("a")], None),
        ([slot("a")], "restart"),
        ([SETTLED], "no slots"),
        ([SETTLED, slot("a"), master("b", STARTD_StartTime=NOW - 5000)], "missing nodes"),
        ([SETTLED, slot("a"), master("b", STARTD_StartTime=0)], None),
    ],
)
def test_the_signs_on_a_fresh_state_folder(view_of, ads, cause):
    partial = view_of(*ads).partial
    assert (partial and partial.cause) == cause


def test_a_node_is_missed_for_a_day_unless_it_is_turned_off(view_of):
    assert view_of(SETTLED, slot("a"), slot("b")).partial is None
    assert view_of(SETTLED, slot("a"), now=NOW + 80_000).partial.missing == ("b",)
    assert view_of(SETTLED, slot("a"), master("b", STARTD_StartTime=0)).partial is None
    assert view_of(SETTLED, slot("a"), now=NOW + 86_400).partial is None


def test_no_share_of_the_pool_is_worked_out_from_a_part_of_it(view_of):
    names = [f"wn{number}" for number in range(40)]
    require_budget(DrainSettings(), view_of(SETTLED, *map(slot, names)), names[:6])
    require_budget(DrainSettings(), view_of(manager(NOW - 10), *map(slot, names)), names[:5])
    with pytest.raises(Refused, match="share of the pool is unknown"):
        require_budget(DrainSettings(), view_of(manager(NOW - 10), *map(slot, names)), names[:6])
    with pytest.raises(Refused, match=r"60% of the cores that are listed, and wn\[10-39\] are missing"):
        require_budget(DrainSettings(), view_of(SETTLED, *map(slot, names[:10])), names[:6])
