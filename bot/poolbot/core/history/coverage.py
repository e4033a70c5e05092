"""What has been recorded from each schedd, and the stretches that were not."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    schedd: str
    address: str = ""
    started: int = 0
    detailed_codes: bool = False
    polled: float = 0  # the last complete poll
    error: str = ""
    runs_cursor: int = 0  # the newest record's own time, so the bot's clock plays no part
    epochs_off: bool = False
    last_ending: str = ""  # the GlobalJobId of the newest history record
    endings_complete: bool = False  # a scan of its history would find no job that is not stored


@dataclass(frozen=True)
class Gap:
    schedd: str
    start: float
    end: float
    why: str
