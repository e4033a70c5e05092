"""Which file has the settings. This loads no library, since every terminal command begins here."""

import os
from contextlib import suppress

SYSTEM_FILE = "/etc/poolbot/poolbot.toml"


def find_settings_file(named: str | None) -> str | None:
    if named := named or os.environ.get("POOLBOT_CONFIG"):
        return named
    try:
        with suppress(PermissionError):  # reading it will say so
            os.stat(SYSTEM_FILE)
    except FileNotFoundError, NotADirectoryError:
        return None
    return SYSTEM_FILE
