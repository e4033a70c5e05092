from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from poolbot_sandbox.release import cache_directory, find_release
from tests.site.hosts import Hosts
from tests.site.install import Installed
from tests.site.network import Network, why_no_namespaces


def build_site(stack, series):
    folder = stack.enter_context(TemporaryDirectory(prefix="site-", dir=cache_directory()))
    return Installed(Hosts(Network(Path(folder), stack), find_release(series)), stack)


@pytest.fixture
def bot(series):
    if reason := why_no_namespaces():
        pytest.skip(f"The site of several hosts was NOT tested: {reason}")
    with ExitStack() as stack:
        yield build_site(stack, series)
