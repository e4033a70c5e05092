"""All the settings. A section is declared in the package that uses it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, HttpUrl, SecretStr
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from poolbot.access.settings import AccessSettings
from poolbot.condor.settings import PoolSettings
from poolbot.defrag.settings import DefragSettings
from poolbot.drain.settings import DrainSettings
from poolbot.history.settings import Intended
from poolbot.oncall.settings import AlertSettings, DigestSettings
from poolbot.parsing.setting_types import ChannelId, Duration, Location, Section, Zone, seconds_in, setting
from poolbot.policy.settings import CheckSettings
from poolbot.reply.words import span
from poolbot.runbooks.settings import HookSettings
from poolbot.units import DAY


def _at_least_a_day(value: Any) -> float:
    if (seconds := seconds_in(value, could_be_months=True)) < DAY:
        raise ValueError(
            f'"{value}" is {span(seconds)}, and older records would be deleted. Give 1d or more, such as 90d'
        )
    return seconds


def _web_address(text: str) -> str:
    """Returned as it was written, since pydantic would add a slash."""
    try:
        HttpUrl(text)
    except ValueError:
        raise ValueError("it is not an http or https address") from None
    return text


class SlackSettings(Section):
    bot_token: SecretStr | None = setting(None, "The xoxb- token. Prefer POOLBOT_SLACK__BOT_TOKEN, or a file.")
    app_token: SecretStr | None = setting(None, "The xapp- token. Prefer POOLBOT_SLACK__APP_TOKEN, or a file.")
    bot_token_file: Location | None = setting(None, "A file that holds the xoxb- token, used if bot_token is not set.")
    app_token_file: Location | None = setting(None, "A file that holds the xapp- token, used if app_token is not set.")
    command: str = setting("/condor", "The slash command, as in the app's manifest.", pattern=r"^/[a-z0-9_-]{1,31}$")
    channel: ChannelId | None = setting(None, "Where to post what no Slack user asked for, such as terminal changes.")
    api_url: Annotated[str, AfterValidator(_web_address)] = setting("https://slack.com/api/", "Slack's Web API.")


class MonitorSettings(Section):
    port: int | None = setting(None, "Serves /health and /metrics on this port. Default: off.", ge=1, le=65535)
    host: str = setting("127.0.0.1", "The address to serve them on. They ask for no password.")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="POOLBOT_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    state_dir: Location = setting("~/.local/state/poolbot", "Where the database lives. One folder serves one pool.")
    poll_interval: Duration = setting("60s", "The pace of recording and of checking on drains and overrides.")
    keep: Annotated[float, BeforeValidator(_at_least_a_day)] = setting(
        "90d", "How long recorded runs are kept: a day or more. The audit trail is kept for ever."
    )
    forget_nodes_after: Annotated[float, BeforeValidator(_at_least_a_day)] = setting(
        "14d", "How long a node that has left the pool is shown as missing: a day or more."
    )
    time_zone: Zone = setting("UTC", "For times that are shown or typed, such as Europe/Paris.")
    pool: PoolSettings = PoolSettings()
    slack: SlackSettings = SlackSettings()
    access: AccessSettings = AccessSettings()
    drain: DrainSettings = DrainSettings()
    defrag: DefragSettings = DefragSettings()
    check: CheckSettings = CheckSettings()
    alerts: AlertSettings = AlertSettings()
    monitor: MonitorSettings = MonitorSettings()
    digests: dict[str, DigestSettings] = setting(
        {}, "Schedules, and the site's own digests: see [On call](on-call.md)."
    )
    intended: list[Intended] = setting(
        [], "Evictions that the site means: see [What if](what-if.md#intended-evictions)."
    )
    runbook_dir: Location | None = setting(None, "A folder of the site's own runbooks.")
    hooks: dict[str, HookSettings] = setting({}, "Programs that runbooks may run: see [On call](on-call.md).")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings
