"""The [pool] settings."""

from poolbot.parsing.setting_types import Duration, Location, Section, setting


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
