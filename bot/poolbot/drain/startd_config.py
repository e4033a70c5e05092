"""What a startd's config says about closing it."""

from dataclasses import dataclass

from poolbot.ads.node import Daemon
from poolbot.classads.expr import Ad
from poolbot.condor.pool import Pool
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.eviction.slot_policy import POLICY_KNOBS, POLICY_PATTERN, policy_needs, slot_type, with_policy

# Every reading of a node has these already, and they are all that the cordon's own START reads.
_ALWAYS_READ = {"slottype", "activity", "state"}


@dataclass(frozen=True)
class StartdConfig:
    knobs: Knobs
    referred_to: dict[int, Ad]  # the slot attributes that the policy reads, by slot type

    def applied_to(self, slot: Ad) -> Ad:
        return with_policy(self.referred_to.get(slot_type(slot), Ad({})).updated(slot.values), self.knobs)


def read_config(pool: Pool, startd: Daemon, switch: str) -> StartdConfig:
    knobs = pool.knobs(
        startd, (SETTABLE_LIST, RUNTIME_CONFIG, PERSISTENT_CONFIG, switch, *POLICY_KNOBS), POLICY_PATTERN
    )
    lacking = policy_needs(knobs) - _ALWAYS_READ - {switch.lower()}
    slots = pool.node(startd, ("Name", "SlotTypeID", *lacking)).slots if lacking else ()
    return StartdConfig(knobs, {slot_type(slot): slot for slot in slots})
