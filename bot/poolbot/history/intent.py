"""Evictions that were meant: those that the site calls intended, and those that a person confirmed."""

import zlib
from collections.abc import Sequence
from enum import IntEnum

from poolbot.ads.names import in_group, matcher, means_user
from poolbot.history.causes import causes_meant
from poolbot.history.drained import the_drain
from poolbot.history.evidence import Case
from poolbot.history.settings import Intended


class Meant(IntEnum):
    """The numbers are stored."""

    NO = 0
    INTENDED = 1
    CONFIRMED = 2
    ELSEWHERE = 3  # in another pool, whose intent it was


class Intentions:
    def __init__(self, settings: Sequence[Intended]) -> None:
        self._marks = [(each, causes_meant(each.cause), matcher(each.nodes or "all")) for each in settings]
        self.version = zlib.crc32("".join(map(repr, settings)).encode())  # 0 for none

    def reason(self, case: Case, cause: str) -> str:
        """The site's, if it calls this eviction intended."""
        user = case.run.user
        for mark, causes, means_node in self._marks:
            whose = [means_user(name, user) for name in mark.users] + [in_group(name, user) for name in mark.groups]
            if cause in causes and (any(whose) or not whose) and means_node(case.run.node):
                return mark.reason
        return ""

    def meant(self, case: Case, cause: str) -> Meant:
        if case.run.elsewhere:
            return Meant.ELSEWHERE
        if self.reason(case, cause):
            return Meant.INTENDED
        drain = the_drain(case)[0] if cause == "drain" else None
        return Meant.CONFIRMED if drain and drain.our_eviction else Meant.NO
