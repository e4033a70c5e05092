"""Every setting, with its default and its line in the manual."""

import contextlib
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, SecretStr
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from poolbot.core.errors import BadUsage
from poolbot.core.times import DAY, parse_duration
from poolbot.core.words import clip, span
from poolbot.core.words import did_you_mean as did_you_mean


def _seconds(value: Any, *, could_be_months: bool = False) -> float:
    try:
        return parse_duration(str(value), could_be_months=could_be_months)
    except BadUsage as error:
        raise ValueError(f"{error} {error.steps[0].text}") from None


def _at_least_a_day(value: Any) -> float:
    if (seconds := _seconds(value, could_be_months=True)) < DAY:
        raise ValueError(
            f'"{value}" is {span(seconds)}, and older records would be deleted. Give 1d or more, such as 90d'
        )
    return seconds


def _from_home(path: Path) -> Path:
    try:
        path = path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder for {clip(path.parts[0], 40)}. Write the whole path") from None
    if len(bytes(path)) > 4000 or any(len(os.fsencode(part)) > 255 for part in path.parts):
        raise ValueError("the path is too long")
    return path


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _zone_name(value: Any) -> Any:
    if not isinstance(value, str) or value == "UTC":  # listing the zones takes a while
        return value
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(value)
    return {name.lower(): name for name in available_timezones()}.get(value.lower(), value)


def _web_address(text: str) -> str:
    """Returned as it was written, since pydantic would add a slash."""
    try:
        HttpUrl(text)
    except ValueError:
        raise ValueError("it is not an http or https address") from None
    return text


Zone = Annotated[ZoneInfo, BeforeValidator(_zone_name)]
Duration = Annotated[float, BeforeValidator(_seconds)]
Count = Annotated[int, Field(lt=2**63)]  # also as a string or a variable, or it would overflow a float
UserId = Annotated[str, BeforeValidator(_upper), Field(pattern=r"^[UW][A-Z0-9]{2,}$")]
Location = Annotated[Path, AfterValidator(_from_home)]
TeamId = Annotated[str, BeforeValidator(_upper)]
ChannelId = Annotated[str, BeforeValidator(_upper), Field(pattern=r"^[CGD][A-Z0-9]{2,}$")]


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, validate_default=True, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PoolSettings(Section):
    condor_config: Location | None = setting(
        None, "HTCondor client config. Default: CONDOR_CONFIG, or the machine's own."
    )
    collector: str | None = setting(None, "The collector's host and port, in place of a client config.")
    token_directory: Location | None = setting(None, "A folder that holds the bot's IDTOKEN, with mode 0600.")
    condor_config_val: Location = setting(
        "condor_config_val", "The HTCondor program that makes a cordon or a pause last through a restart."
    )
    timeout: Duration = setting("7s", "How long a daemon may take to answer.")


class SlackSettings(Section):
    bot_token: SecretStr | None = setting(None, "The xoxb- token. Prefer POOLBOT_SLACK__BOT_TOKEN, or a file.")
    app_token: SecretStr | None = setting(None, "The xapp- token. Prefer POOLBOT_SLACK__APP_TOKEN, or a file.")
    bot_token_file: Location | None = setting(None, "A file that holds the xoxb- token, used if bot_token is not set.")
    app_token_file: Location | None = setting(None, "A file that holds the xapp- token, used if app_token is not set.")
    command: str = setting("/condor", "The slash command, as in the app's manifest.", pattern=r"^/[a-z0-9_-]{1,31}$")
    channel: ChannelId | None = setting(None, "Where to post what no Slack user asked for, such as terminal changes.")
    api_url: Annotated[str, AfterValidator(_web_address)] = setting("https://slack.com/api/", "Slack's Web API.")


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


class DrainSettings(Section):
    switch: str = setting("StartJobs", "The slot attribute that cordons a node.", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    budget_percent: float = setting(25, "The share of the pool's cores that may be closed at once.", ge=0, le=100)
    budget_nodes: int = setting(5, "This many nodes may always be closed, whatever their share.", ge=0)
    second_operator_above: float = setting(100, "Core-hours lost above which a second operator must confirm.", ge=0)
    reminder: Duration = setting("1h", "How long before a --by deadline to remind, at most.")


def _by_knob(limits: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    from poolbot.core.defrag.knobs import find_knob  # here, because it loads the ClassAd library

    for name, (low, high) in limits.items():
        if not low <= high:  # nan too
            raise ValueError(
                f"{name} = [{low:g}, {high:g}] allows no value. Put the lowest first, and inf for no limit"
            )
    try:
        return {find_knob(name).name: bounds for name, bounds in limits.items()}
    except BadUsage as error:
        raise ValueError(str(error)) from None


class DefragSettings(Section):
    limits: Annotated[dict[str, tuple[float, float]], AfterValidator(_by_knob)] = Field(
        {}, description="Narrower ranges for numeric knobs, such as `{ rate = [0, 60] }`."
    )
    grace: Duration = setting("30m", "A job counts as evicted by defrag if a drain would leave it no more than this.")


def _of_known_rules(reasons: dict[str, str]) -> dict[str, str]:
    for name in reasons:
        from poolbot.core.rules import rules  # here, because it loads the ClassAd library

        if name.lower().replace("_", "-").strip(".:[]") not in rules():
            raise ValueError(f'there is no rule "{clip(name, 60)}".{did_you_mean(name, rules())} `explain` lists them')
    return reasons


class CheckSettings(Section):
    silence: Annotated[dict[str, Annotated[str, Field(min_length=3)]], AfterValidator(_of_known_rules)] = setting(
        {}, "Rules that `check` leaves out, each with your reason."
    )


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


class MonitorSettings(Section):
    port: int | None = setting(None, "Serves /health and /metrics on this port. Default: off.", ge=1, le=65535)
    host: str = setting("127.0.0.1", "The address to serve them on. They ask for no password.")


class HookSettings(Section):
    command: list[str] = Field(min_length=1)
    timeout: Duration = setting("5m", "")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="POOLBOT_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    state_dir: Location = setting("~/.local/state/poolbot", "Where the database lives. One folder serves one pool.")
    poll_interval: Duration = setting("60s", "The pace of recording and of checking on drains and overrides.")
    keep: Annotated[float, BeforeValidator(_at_least_a_day)] = setting(
        "90d", "How long recorded evictions are kept: a day or more. The audit trail is kept for ever."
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


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """For a child process, which has no business with Slack's tokens."""
    return {name: value for name, value in environment.items() if not name.upper().startswith(("POOLBOT_", "SLACK_"))}
