"""Telling the pool's own schedds from those that only flock to it. The collector lists both alike."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from poolbot.ads.node import Daemon
from poolbot.classads.expr import Ad, one_of
from poolbot.condor.pool import Pool


class Listed(NamedTuple):
    own: list[Ad]
    guests: list[Ad]

    @property
    def daemons(self) -> list[Daemon]:
        """Of the pool's own."""
        return sorted((Daemon.of("schedd", ad) for ad in self.own), key=str)


class Schedds:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._ours = {""}  # the ways in which this pool's schedds name its collectors
        self.has_guests = False  # when last read

    def read(self, attributes: Iterable[str] = ()) -> Listed:
        ads = self._pool.ads("Schedd", ["Name", "Machine", "MyAddress", "CollectorHost", *attributes])
        for sign in (self._naming_our_collector, self._with_their_master_here):
            if doubtful := [ad for ad in ads if ad.text("CollectorHost") not in self._ours]:
                self._ours |= {ad.text("CollectorHost") for ad in sign(doubtful)}
        guests = [ad for ad in ads if ad.text("CollectorHost") not in self._ours]
        self.has_guests = bool(guests)
        return Listed([ad for ad in ads if ad.text("CollectorHost") in self._ours], guests)

    def _naming_our_collector(self, schedds: Sequence[Ad]) -> list[Ad]:
        """This holds at once after a restart, when the masters have yet to report."""
        collectors = self._pool.ads("Collector", ("Machine", "MyAddress"))
        machines = {ad.text("Machine").lower() for ad in collectors}
        ours = {*machines, *(_host(ad.text("MyAddress")) for ad in collectors)}
        return [
            ad for ad in schedds if not ours.isdisjoint(map(_host, ad.text("CollectorHost").replace(",", " ").split()))
        ]

    def _with_their_master_here(self, schedds: Sequence[Ad]) -> list[Ad]:
        """For a collector that goes by an alias. A master does not flock."""
        masters = self._pool.ads("Master", ["Machine"], one_of("Machine", (ad.text("Machine") for ad in schedds)))
        machines = {ad.text("Machine") for ad in masters}
        return [ad for ad in schedds if ad.text("Machine") in machines]


def _host(address: str) -> str:
    return re.sub(r":\d+$", "", address.strip("<>").partition("?")[0]).lower()
