import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def _isolated_environment():
    """No test may see the developer's own pool, settings or proxy."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("POOLBOT_", "SLACK_", "_CONDOR_")) and not name.startswith("POOLBOT_SANDBOX_"):
                patch.delenv(name)
        patch.setenv("CONDOR_CONFIG", "ONLY_ENV")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("poolbot.settings.loading.SYSTEM_FILE", Path("/nonexistent/poolbot.toml"))
        yield
