"""Why a job is in its present state."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from poolbot.history.diagnosis import Certainty, Fault
from poolbot.reply import Step
from poolbot.reply.words import clip, listing

Preemption = Literal["off", "retirement", "same-user", "requirements", "rank", "fair-share", "pslot"]


@dataclass(frozen=True)
class Explanation:
    certainty: Certainty
    message: str  # completes "Job 1.0 is idle: ..."
    evidence: Sequence[str] = ()
    remedy: str = ""  # the smallest change that would help
    steps: Sequence[Step] = ()
    never: bool = False  # no node of this pool can run it until the job or the nodes are changed
    preemption: Preemption | None = None  # why it displaces nobody
    fault: Fault | None = None
    cause: str = ""
    others: Sequence[Explanation] = ()  # causes that hold too, and would end sooner

    def data(self) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "certainty": self.certainty,
            "message": self.message,
            "preemption": self.preemption,
            "never": self.never,
            "fault": self.fault,
            "remedy": self.remedy,
            "also": [other.cause for other in self.others],
        }


def unknown(message: str, remedy: str = "") -> Explanation:
    return Explanation("unknown", message, remedy=remedy, cause="unknown")


def amount(resource: str, number: float) -> str:
    """Such as "4 cores" or "1.5 GB of memory"."""
    if resource in ("Memory", "Disk"):
        megabytes = number / 1024 if resource == "Disk" else number
        size, unit = (megabytes / 1024, "GB") if megabytes >= 1024 else (megabytes, "MB")
        return f"{round(size, 2):,g} {unit} of {resource.lower()}"
    noun = {"Cpus": "core", "GPUs": "GPU"}.get(resource)
    return f"{number:,g} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,g} of {clip(resource, 40)}"


def amounts(resources: Iterable[str], numbers: Mapping[str, float]) -> str:
    return listing(amount(resource, numbers[resource]) for resource in resources)
