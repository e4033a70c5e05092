"""Each test that takes `driver` runs on the fake and on real daemons, for each release."""

from contextlib import ExitStack

import pytest

from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import find_release
from tests.contract.drivers import OPTIONS, FakeDriver, RealDriver

_VERSIONS = {"25": "25.14.1", "23.9": "23.9.6"}


def pytest_generate_tests(metafunc):
    if "driver" in metafunc.fixturenames:
        fakes = [pytest.param(("fake", series), id=f"fake-{series}") for series in _VERSIONS]
        real = [pytest.param(("real", series), id=series, marks=pytest.mark.slow) for series in _VERSIONS]
        metafunc.parametrize("driver", fakes + real, indirect=True)


@pytest.fixture(scope="session")
def _sandboxes():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def driver(request, _sandboxes):
    kind, series = request.param
    if kind == "fake":
        yield FakeDriver(_VERSIONS[series])
        return
    session, sandboxes = _sandboxes
    if series not in sandboxes:
        sandboxes[series] = session.enter_context(SandboxPool(find_release(series), **OPTIONS))
    with ExitStack() as stack:
        yield RealDriver(sandboxes[series], stack)


@pytest.fixture
def pool(driver):
    return driver.pool
