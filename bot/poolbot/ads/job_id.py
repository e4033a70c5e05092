"""The id of a job or a cluster."""

import re
from dataclasses import dataclass

from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip
lazy from poolbot.classads.expr import Ad


@dataclass(frozen=True)
class JobId:
    cluster: int
    proc: int | None = None  # None means the whole cluster
    schedd: str = ""
    queued: int = 0  # tells apart two jobs that had the same id

    @classmethod
    def parse(cls, text: str) -> JobId:
        found = re.fullmatch(r"(?:([^#\s]+)#)?([0-9]{1,10})(?:\.([0-9]{1,10}))?(?:#([0-9]{1,12}))?[.,?]?", text)
        if not found:
            raise BadUsage(f'"{clip(text, 60)}" is not a job id.', "Write it like 123.4, 123 or a GlobalJobId.")
        schedd, cluster, proc, queued = found.groups()
        return cls(int(cluster), None if proc is None else int(proc), schedd or "", int(queued or 0))

    def __str__(self) -> str:
        return str(self.cluster) if self.proc is None else f"{self.cluster}.{self.proc}"

    @property
    def global_id(self) -> str:
        return f"{self.schedd}#{self}" + (f"#{self.queued}" if self.queued else "")

    @property
    def storable(self) -> bool:
        return 0 < self.cluster < 2**31 and 0 <= (self.proc or 0) < 2**31

    @property
    def constraint(self) -> str:
        return f"ClusterId == {self.cluster}" + ("" if self.proc is None else f" && ProcId == {self.proc}")


def id_of(ad: Ad) -> str:
    """Such as 123.4."""
    return f"{ad.integer('ClusterId')}.{ad.integer('ProcId')}"
