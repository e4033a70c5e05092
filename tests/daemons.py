"""Each worker keeps one pool per HTCondor release. A test gets its own nodes in it, and its own state folder."""

import re
from contextlib import ExitStack

import pytest

from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import find_release
from tests.lab import Lab

# For tests whose subject does not depend on the release.
newest_only = pytest.mark.parametrize("series", ["25"], indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A daemon's crash shows only as some odd answer, and its logs go with the pool."""
    try:
        return (yield)
    except Exception as error:
        for host in item.funcargs["lab"].hosts if "lab" in item.funcargs else ():
            for death in re.findall(r".* died due to .*", host.log("MasterLog")):
                error.add_note(f"{host.name}: {death}")
        raise


@pytest.fixture(params=["25", "23.9"])
def series(request):
    return request.param


@pytest.fixture(scope="session")
def _shared_pools():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def lab(series, _shared_pools, tmp_path):
    session, pools = _shared_pools
    if series not in pools:
        pools[series] = session.enter_context(SandboxPool(find_release(series)))
    with ExitStack() as stack:
        stack.callback(pools[series].run, "condor_rm", "-all", check=False)
        yield Lab(pools[series], tmp_path, stack, shared=True)


@pytest.fixture
def own_lab(series, tmp_path):
    """Makes a Lab on a pool of its own, for a test that changes or breaks the central manager or the schedd."""
    with ExitStack() as stack:
        yield lambda **options: Lab(stack.enter_context(SandboxPool(find_release(series), **options)), tmp_path, stack)
