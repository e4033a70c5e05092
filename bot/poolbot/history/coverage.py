"""What has been recorded from each schedd, and the stretches that were not."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    schedd: str
    address: str = ""
    started: int = 0
    configured: int = 0  # when it last read its config
    queue_born: int = 0  # its ids began again then. A restart that keeps the queue does not change this
    ids_wrap: bool = False  # at SCHEDD_CLUSTER_MAXIMUM_VALUE
    wrap_checked: int = 0  # what `configured` was when that was read
    detailed_codes: bool = False
    polled: float = 0  # the last complete poll
    error: str = ""
    runs_cursor: int = 0  # the newest record's own time, so the bot's clock plays no part
    epochs_off: bool = False
    every_run_since: int = 0  # no run that ended later was left unread. 0 until its history has been read for those
    last_ending: str = ""  # the GlobalJobId of the newest history record
    endings_complete: bool = False  # a scan of its history would find no job that is not stored

    def may_reuse_id(self, ended: float) -> bool:
        """Whether a newer job can have the id of one that ended then."""
        return self.ids_wrap or self.wrap_checked < self.configured or (self.queue_born or self.started) >= ended


@dataclass(frozen=True)
class Gap:
    schedd: str
    start: float
    end: float
    why: str


@dataclass(frozen=True)
class HostNode:
    """A node that has lately run jobs from another pool."""

    node: str
    guests: list[str]  # their runs, as last listed
    changed: float  # when one of those last ended or began
    cursor: int  # by the node's clock
    read: float = 0
    unlisted_since: float = 0  # when the collector ceased to say what runs there, until the node is read again
