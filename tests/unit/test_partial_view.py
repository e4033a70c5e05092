"""When the collector's list is not taken for the whole pool."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from types import SimpleNamespace

import pytest

from poolbot.condor.listings import Listings
from poolbot.core.errors import Refused
from poolbot.core.expr import Ad
from poolbot.ops.closing.budget import require_budget
from poolbot.ops.roster import Roster
from poolbot.settings import Settings
from poolbot.store.state import Store

NOW = 1_000_000


def slot(host, started=NOW - 5000):
    return Ad.of(MyType="Machine", Name=f"slot1@{host}", Machine=host, DaemonStartTime=started, TotalCpus=8)


def master(host, started=NOW - 5000, **children):
    return Ad.of(MyType="DaemonMaster", Name=host, Machine=host, DaemonStartTime=started, **children)


def manager(collector, started=None):
    return master("cm", started or collector - 3, COLLECTOR_StartTime=collector)


SETTLED = manager(NOW - 5000)


@pytest.fixture
def roster_of(tmp_path):
    store, listings = Store(tmp_path / "state"), Listings()

    def make(*ads, now=NOW):
        pool = SimpleNamespace(ads=lambda *_: list(ads))
        site = SimpleNamespace(store=store, listings=listings, settings=Settings(), pool=pool, now=lambda: now)
        return site, Roster(site).read_all()

    with closing(store.database):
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
def test_the_signs_on_a_fresh_state_folder(roster_of, ads, cause):
    partial = roster_of(*ads)[1].partial
    assert (partial and partial.cause) == cause


def test_a_node_is_missed_for_a_day_unless_it_is_turned_off(roster_of):
    assert roster_of(SETTLED, slot("a"), slot("b"))[1].partial is None
    assert roster_of(SETTLED, slot("a"), now=NOW + 80_000)[1].partial.missing == ("b",)
    assert roster_of(SETTLED, slot("a"), master("b", STARTD_StartTime=0))[1].partial is None
    assert roster_of(SETTLED, slot("a"), now=NOW + 86_400)[1].partial is None


def test_no_share_of_the_pool_is_worked_out_from_a_part_of_it(roster_of):
    names = [f"wn{number}" for number in range(40)]
    require_budget(*roster_of(SETTLED, *map(slot, names)), names[:6])
    require_budget(*roster_of(manager(NOW - 10), *map(slot, names)), names[:5])
    with pytest.raises(Refused, match="share of the pool is unknown"):
        require_budget(*roster_of(manager(NOW - 10), *map(slot, names)), names[:6])
    with pytest.raises(Refused, match=r"60% of the cores that are listed, and wn\[10-39\] are missing"):
        require_budget(*roster_of(SETTLED, *map(slot, names[:10])), names[:6])


def test_a_database_from_before_known_nodes_opens_whole(tmp_path):
    scripts = sorted((files("poolbot.store") / "migrations").iterdir(), key=lambda each: each.name)[:4]
    wanted = (
        '{"daemon": "d", "process": "1 2", "unsettled": {}, "stuck": false, "overrides": [{"knob": "K", "value": "0", '
        '"underneath": "4", "owner": {"id": "os:a", "name": "a"}, "since": 1, "until": null, "pause": true}]}'
    )
    with closing(sqlite3.connect(tmp_path / "poolbot.db")) as old:
        old.executescript("\n".join(script.read_text() for script in scripts) + "PRAGMA user_version = 4;")
        old.execute("INSERT INTO defrag_wanted VALUES ('d', ?)", [wanted])
        old.commit()
        before = set(old.execute("SELECT name, sql FROM sqlite_schema"))
    store = Store(tmp_path)
    with closing(store.database):
        assert before < set(store.database.query("SELECT name, sql FROM sqlite_schema"))
        assert store.defrag.get("d").pause.underneath == "4"
        assert (store.known_nodes.recall(NOW), store.defrag_persisted.all()) == ([], [])
