"""The [access] settings."""

from poolbot.parsing.setting_types import ChannelId, Count, Duration, Section, TeamId, UserId, setting


class AccessSettings(Section):
    admins: list[UserId] = setting([], "Slack user ids that may do everything.")
    operators: list[UserId] = setting([], "Slack user ids that may drain nodes and change defrag.")
    viewers: list[UserId] | None = setting(None, "If set, only these ids (and the two lists above) may read.")
    change_channels: list[ChannelId] = setting([], "If set, changes can be asked for and confirmed only here.")
    workspaces: list[TeamId] = setting(
        [], "On Enterprise Grid: your other workspaces' ids, and your organisation's own."
    )
    plan_lifetime: Duration = setting("10m", "How long a plan can be confirmed.")
    commands_per_minute: Count = setting(120, "Commands and clicks that one Slack user may send.", ge=1)
