"""When the collector's large tables are read again, and when a listing is shared."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from poolbot.classads.expr import Ad, holds
from poolbot.clock import Clock
from poolbot.nodes.listings import Listings
from poolbot.reply.errors import DaemonDead
from poolbot_sandbox.waiting import wait_until

ADS = {
    "Startd": [
        Ad.of(MyType="Machine", Name="slot1@wn1"),
        Ad.of(MyType="Machine", Name="slot1_1@wn1", DynamicSlot=True),
    ],
    "Master": [Ad.of(MyType="DaemonMaster", Name="wn1")],
    "Schedd": [Ad.of(MyType="Scheduler", Name="ap1")],
}


class Collector:
    def __init__(self):
        self.asked, self.answers, self.down = [], threading.Event(), False
        self.answers.set()

    def ads(self, kind, _attributes, constraint):
        self.asked.append(kind)
        self.answers.wait(10)
        if self.down:
            raise DaemonDead("Down.")
        return [ad for table, ads in ADS.items() if kind in (table, "Any") for ad in ads if holds(constraint, ad)]


def test_several_tables_take_one_query():
    collector = Collector()
    found = Listings(collector, Clock()).read(
        {"Startd": ["Name"], "Master": ["Name"], "Defrag": ["Name"]}, time.monotonic()
    )
    names = {table: [ad.text("Name") for ad in listing.ads] for table, listing in found.items()}
    assert (names, collector.asked) == ({"Startd": ["slot1@wn1"], "Master": ["wn1"], "Defrag": []}, ["Any"])


@pytest.mark.parametrize(
    ("wanted", "newer", "queries"),
    [
        ({"Startd": ["Name"]}, False, []),
        ({"Startd": ["Name"]}, True, ["Startd"]),
        ({"Startd": ["Name", "Rank"]}, False, ["Startd"]),
        ({"Startd": ["Name"], "Master": ["Name"]}, False, ["Master"]),
    ],
)
def test_only_what_is_too_old_or_lacking_is_read(wanted, newer, queries):
    collector, before = Collector(), time.monotonic()
    listings = Listings(collector, Clock())
    listings.read({"Startd": ["Name", "Cpus"]}, before)
    collector.asked.clear()
    assert listings.read(wanted, time.monotonic() if newer else before).keys() == wanted.keys()
    assert collector.asked == queries


def test_a_burst_shares_a_query_but_not_one_that_began_before_it():
    collector = Collector()
    listings = Listings(collector, Clock())
    collector.answers.clear()
    with ThreadPoolExecutor(20) as threads:
        threads.submit(listings.read, {"Startd": ["Name"]}, time.monotonic())
        wait_until(lambda: collector.asked, "the first query")
        since = time.monotonic()
        burst = [threads.submit(listings.read, {"Startd": ["Name"]}, since) for _ in range(19)]
        collector.answers.set()
    assert all(each.result()["Startd"].asked_at >= since for each in burst)
    assert collector.asked == ["Startd", "Startd"]


def test_an_old_listing_does_not_stand_in_for_a_collector_that_is_down():
    collector = Collector()
    listings = Listings(collector, Clock())
    listings.read({"Startd": ["Name"]}, time.monotonic())
    collector.down = True
    with pytest.raises(DaemonDead):
        listings.read({"Startd": ["Name"]}, time.monotonic())
