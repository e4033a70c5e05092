"""The slots as they are now, with the attributes that decide whether a job can run there.

The collector takes twice as long to send them all as to look through them. So the service's poll reads what most jobs ask
about, and a question then needs only the slots that have reported since, and any other attributes.
"""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from poolbot.classads.expr import Ad
from poolbot.condor.pool import Pool
from poolbot.nodes.collector import POLLED_FOR_MATCHING, Collector
from poolbot.nodes.listings import NOT_DYNAMIC

BUSY = 'State == "Claimed" && PartitionableSlot =!= true'
_SLOTS_SAMPLED = 150


@dataclass(frozen=True)
class Matching:
    slots: list[Ad]  # all but the dynamic ones. One that has left since the last poll may still be among them
    busy: list[Ad]  # a sample, if one was asked for


def read_slots(collector: Collector, wanted: Collection[str], of_busy: Callable[[], Collection[str]]) -> Matching:
    """`wanted` is in lower case. `of_busy` names the attributes of busy slots to sample, and may ask a daemon."""
    pool, since = collector.pool, collector.clock.monotonic() - collector.oldest_listing
    polled = collector.listings.kept("Startd", POLLED_FOR_MATCHING, since)
    if not polled or not polled.ads:
        return Matching(pool.ads("Startd", sorted(wanted), NOT_DYNAMIC), [])
    lacking = sorted(set(wanted).difference(map(str.lower, polled.attributes)))
    with ThreadPoolExecutor(1) as meanwhile:
        asking = meanwhile.submit(lambda: pool.ads("Startd", ["name", *lacking], NOT_DYNAMIC) if lacking else [])
        reported = _reported_since(pool, polled.ads, wanted, of_busy())
    more = _by_name(asking.result())
    still_there = [ad for ad in polled.ads if not lacking or ad.values.get("name") in more]
    slots = {
        name: Ad(ad.values | more[name].values) if name in more else ad for name, ad in _by_name(still_there).items()
    }
    return Matching(list((slots | _by_name(reported.slots)).values()), reported.busy)


def _reported_since(pool: Pool, polled: list[Ad], wanted: Collection[str], of_busy: Collection[str]) -> Matching:
    """Busy slots come in the same query, since each query makes the collector fork."""
    chosen = f"{NOT_DYNAMIC} && LastHeardFrom >= {max(ad.integer('LastHeardFrom') for ad in polled)}"
    if of_busy:
        one_in = sum(ad.integer("NumDynamicSlots") or 1 for ad in polled) // _SLOTS_SAMPLED or 1
        chosen = f"({chosen}) || (random({one_in}) == 0 && {BUSY})"
    ads = pool.ads("Startd", sorted({"name", "dynamicslot", *wanted, *of_busy}), chosen)
    busy = [ad for ad in ads if of_busy and ad.text("State") == "Claimed" and not ad.flag("PartitionableSlot")]
    return Matching([ad for ad in ads if not ad.flag("DynamicSlot")], busy)


def _by_name(ads: list[Ad]) -> dict[str, Ad]:
    return {ad.values.get("name", ""): ad for ad in ads}
