"""What is stored about digests and alerts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DigestMark:
    due: float
    since: float = 0  # where the period of the last one began
    findings: tuple[str, ...] = ()  # those of `check` that it knew
    findings_before: tuple[str, ...] = ()  # for the next one to start from, if this one is never delivered
    last_run: int = 0  # for the report of late evictions: the newest stored run that it has judged


@dataclass(frozen=True)
class Incident:
    kind: str
    started: float
    answer: str = ""
    destroying: bool = False  # jobs have been removed for good
    nodes: tuple[str, ...] = ()  # that it has been about

    @property
    def message_key(self) -> str:
        return f"incident:{self.kind}:{self.started:.0f}"
