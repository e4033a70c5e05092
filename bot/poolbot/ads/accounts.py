"""What the negotiator has counted for each submitter and accounting group."""

from collections.abc import Iterable
from typing import Any

from poolbot.classads.expr import Ad, attributes

ACCOUNT_ATTRIBUTES = attributes(
    "Name IsAccountingGroup AccountingGroup Priority Ceiling LastUpdate",
    "WeightedResourcesUsed HierWeightedResourcesUsed EffectiveQuota SubtreeQuota SurplusPolicy",
)


class Accounts:
    """Submitters are named as `user_of` gives them."""

    def __init__(self, ads: Iterable[Ad]) -> None:
        self._submitters: dict[str, Ad] = {}
        self._groups: dict[str, Ad] = {}
        self.updated = 0  # they are sent after each cycle
        for ad in ads:
            table = self._groups if ad.flag("IsAccountingGroup") else self._submitters
            table[ad.text("Name").partition("@")[0].lower()] = ad
            self.updated = max(self.updated, ad.integer("LastUpdate"))

    def of(self, submitter: str) -> Ad:
        return self._submitters.get(submitter.lower(), Ad({}))

    def groups_of(self, submitter: str) -> list[Ad]:
        """Its own group, and then those above it."""
        parts = submitter.lower().split(".")[:-1]
        names = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
        return [self._groups[name] for name in names if name in self._groups]

    def for_preemption(self, victim: str, winner: str) -> dict[str, Any]:
        """What the negotiator adds to a slot's ad before it evaluates PREEMPTION_REQUIREMENTS."""
        values: dict[str, Any] = {}
        for side, submitter in (("Remote", victim), ("Submitter", winner)):
            account = self.of(submitter)
            values[f"{side}UserPrio"] = account.number("Priority")
            values[f"{side}UserResourcesInUse"] = account.number("WeightedResourcesUsed")
            for group in self.groups_of(submitter)[:1]:
                values[f"{side}Group"] = values[f"{side}NegotiatingGroup"] = group.text("Name")
                values[f"{side}GroupQuota"] = group.number("EffectiveQuota")
                values[f"{side}GroupResourcesInUse"] = group.number("WeightedResourcesUsed")
        return values | {"SubmittorPrio": values["SubmitterUserPrio"]}
