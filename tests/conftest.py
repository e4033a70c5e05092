import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.daemons", "tests.fake.site", "tests.fake.chat"]

# The same examples in every run, and no deadline, because the machine may be busy with daemons.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--real-slack", action="store_true", help="run tests/slack/test_contract.py in a real workspace")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"series", "browser", "fake_chat"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def _isolated_environment():
    """No test may see the developer's own pool, settings or proxy."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("POOLBOT_", "SLACK_", "_CONDOR_")) and not name.startswith("POOLBOT_SANDBOX_"):
                patch.delenv(name)
        patch.setenv("CONDOR_CONFIG", "ONLY_ENV")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("poolbot.settings_file.SYSTEM_FILE", "/nonexistent/poolbot.toml")
        yield
