"""Cron schedules. Across a clock change, each fires once."""

from datetime import datetime, tzinfo

from cronsim import CronSim

from poolbot.units import DAY


def latest_due(cron: str, zone: tzinfo, after: float, now: float) -> float | None:
    """The last time that it was due after `after`, so that missed times collapse into one."""
    latest = None
    for due in CronSim(cron, datetime.fromtimestamp(max(after, now - 32 * DAY), zone)):
        if due.timestamp() > now:
            break
        if due.timestamp() > after:
            latest = due.timestamp()
    return latest
