"""The environment in which HTCondor's bindings run, which is how they get their client config."""

import os
from pathlib import Path

from poolbot.child_environment import without_secrets
from poolbot.condor.settings import PoolSettings

_BINDINGS_TIMEOUT = 20  # for a schedd's queue. They ignore Q_QUERY_TIMEOUT


def client_environment(settings: PoolSettings) -> dict[str, str]:
    environment = without_secrets(os.environ)  # out of reach of $ENV() in the client config
    if settings.timeout >= _BINDINGS_TIMEOUT:
        environment["_CONDOR_TIMEOUT_MULTIPLIER"] = str(int(settings.timeout // _BINDINGS_TIMEOUT) + 1)
    if settings.condor_config:
        environment["CONDOR_CONFIG"] = str(settings.condor_config)
    if settings.collector:
        environment["_CONDOR_COLLECTOR_HOST"] = settings.collector
        if not Path("/etc/condor/condor_config").exists():
            environment.setdefault("CONDOR_CONFIG", "ONLY_ENV")
    if settings.token_directory:
        environment["_CONDOR_SEC_TOKEN_DIRECTORY"] = str(settings.token_directory)
        # Otherwise a daemon on the same host identifies the bot by its Unix user, and refuses it.
        environment["_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS"] = "IDTOKENS"
    return environment
