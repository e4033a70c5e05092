"""The [alerts] and [digests] settings."""

from datetime import UTC, datetime
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field

from poolbot.parsing.setting_types import ChannelId, Count, Duration, Section, Zone, setting


def _cron(text: str) -> str:
    try:
        CronSim(text or "* * * * *", datetime.now(UTC))
        return text
    except CronSimError as error:
        raise ValueError(f'{error}. Write five fields, such as "0 8 * * 1-5"') from None


class DigestSettings(Section):
    cron: Annotated[str, AfterValidator(_cron)] = ""
    channel: ChannelId | None = None
    time_zone: Zone | None = None
    commands: list[str] = Field([], max_length=10)


class AlertSettings(Section):
    channel: ChannelId | None = setting(None, "Where alerts go, if not to slack.channel.")
    window: Duration = setting(
        "15m", "The time over which evictions are counted, and the quiet that resolves an alert."
    )
    storm: Count = setting(20, "Evictions in that time that make a storm, if also five times the usual.", ge=1)
    removed: Count = setting(1, "Evicted jobs removed for good in that time that raise an alert.", ge=1)
    holds: Count = setting(50, "Jobs held in that time, and not by a person, that raise an alert.", ge=2)
    stuck: Count = setting(20, "Jobs that are held, or that match no node, from which `status` names them.", ge=2)
